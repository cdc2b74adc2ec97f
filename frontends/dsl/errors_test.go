package dsl_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/sinter/sinter/frontends/dsl"
	"github.com/sinter/sinter/internal/testkit"
)

var updateMessages = flag.Bool("update", false, "rewrite the messages in testdata")

// lowerText lowers the shape called trial of a user's file.
func lowerText(t testing.TB, text string) (*dsl.Shape, error) {
	t.Helper()
	library := testkit.Library(t, "")
	if err := library.Override("my.arch", text); err != nil {
		return nil, err
	}
	return library.LowerShape("trial", "f32")
}

// inArch gives statements an x before them and a head after. They start on line 4.
func inArch(statements string) string {
	return "import \"lib\"\narch trial {\nx = @token_embd[vocab=token, d]\n" + statements + "\nlogits = head(x)\nshape \"trial\" { use tiny }\n}\n"
}

var located = regexp.MustCompile(`^my\.(arch|fmt):\d+:\d+: .+\n  .*\n +\^|^lib\.arch:\d+:\d+: .+\n  .*\n +\^\n  from my\.arch`)

// checkMessages compares the error for each file of an archive with what follows its "=>" line.
func checkMessages(t *testing.T, path string, try func(text string) error) {
	archive, err := txtar.ParseFile(path)
	testkit.Check(t, err)
	for i, f := range archive.Files {
		text, want, _ := strings.Cut(string(f.Data), "=>\n")
		got := fmt.Sprintln(try(strings.TrimSuffix(text, "\n")))
		if !located.MatchString(got) {
			t.Errorf("%s: want a place, a message and the source line, got %s", f.Name, got)
		}
		if diff := cmp.Diff(want, got); diff != "" && !*updateMessages {
			t.Errorf("%s (-want +got):\n%s", f.Name, diff)
		}
		archive.Files[i].Data = []byte(text + "=>\n" + got)
	}
	if *updateMessages {
		testkit.Check(t, os.WriteFile(path, txtar.Format(archive), 0o600))
	}
}

func TestBadDefinitions(t *testing.T) {
	checkMessages(t, "testdata/bad_definitions.txtar", func(text string) error {
		if !strings.Contains(text, "arch ") {
			text = inArch(text)
		}
		_, err := lowerText(t, text)
		return err
	})
}

func TestBadFormats(t *testing.T) {
	checkMessages(t, "testdata/bad_formats.txtar", func(text string) error {
		inside, tables, _ := strings.Cut(text, "\n\n")
		_, err := dsl.ParseFormats(fstest.MapFS{"my.fmt": {Data: []byte("format my = 99 {\naxis j = 32, h = 2\n" + inside + "\n}\n" + tables)}}, "my.fmt")
		return err
	})
}
