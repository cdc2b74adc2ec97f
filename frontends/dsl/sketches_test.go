package dsl_test

import (
	"path/filepath"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
)

// The sketches show that harder families fit the grammar as it is.
func TestSketchesParse(t *testing.T) {
	paths, err := filepath.Glob("../../docs/sketches/*.arch")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no sketches: %v", err)
	}
	for _, path := range paths {
		if builtIn := testkit.Library(t, "").Architectures(); len(testkit.Library(t, path).Architectures()) <= len(builtIn) {
			t.Errorf("%s adds no architecture; if it is built in now, remove the sketch", path)
		}
	}
}
