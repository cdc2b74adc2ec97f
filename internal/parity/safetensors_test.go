package parity_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sinter/sinter/archs"
	"github.com/sinter/sinter/internal/testkit"
)

func folderNames(t *testing.T) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join("testdata", "folders"))
	testkit.Check(t, err)
	for _, e := range entries {
		names = append(names, strings.TrimSuffix(e.Name(), ".json"))
	}
	return names
}

// TestFoldersAgreeWithTransformers was recorded with from_pretrained(folder, dtype=float32) of the
// class that each config names.
func TestFoldersAgreeWithTransformers(t *testing.T) {
	library := testkit.Library(t, "")
	for _, name := range folderNames(t) {
		t.Run(name, func(t *testing.T) {
			dir := readFolder(t, name).write(t, library, filepath.Join(cmp.Or(*exchange, t.TempDir()), name))
			want, m := recorded(t, name, prompt), testkit.Open(t, library, dir)
			expectNear(t, "reference", compute(t, m, "reference", prompt[:42]), want, 2e-5) // slow, so only until past the windows
			expectNear(t, "cpu", compute(t, m, "cpu", prompt), want, 2e-3)                  // its keys and values are halves
		})
	}
}

// TestClassesWithoutAFolder shows each as a skipped test.
func TestClassesWithoutAFolder(t *testing.T) {
	covered := map[any]bool{}
	for _, name := range folderNames(t) {
		covered[readFolder(t, name).Config["architectures"].([]any)[0]] = true
	}
	files, err := fs.Glob(archs.Files, "*.arch")
	testkit.Check(t, err)
	claims, claimed := regexp.MustCompile(`(?m)^\s*from hf "([^{]*)" *\{`), 0
	for _, file := range files {
		text, err := fs.ReadFile(archs.Files, file)
		testkit.Check(t, err)
		for _, claim := range claims.FindAllStringSubmatch(string(text), -1) {
			for _, class := range regexp.MustCompile(`\w+`).FindAllString(claim[1], -1) {
				if claimed++; !covered[class] {
					t.Run(class, func(t *testing.T) {
						t.Skipf("%s claims it, and nothing compares it; record.py says how to describe a tiny one", file)
					})
				}
			}
		}
	}
	if claimed < len(covered) {
		t.Errorf("found %d classes in the definitions, but the folders have %d", claimed, len(covered))
	}
}
