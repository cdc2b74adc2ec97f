package hub

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestDownloadsAreListedByNamesThatFindThem(t *testing.T) {
	h := newHub(t, named("m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf", "m-F16-00001-of-00002.gguf", "m-F16-00002-of-00002.gguf"))
	if got := h.client().Downloads(); got != nil {
		t.Errorf("an empty cache holds %v", got)
	}
	old := h.commit()
	h.pull(plain)
	must(t, os.Remove(h.pull(Ref{Repo: testRepo, Tag: "F16"})))
	put(t, h.inCache("snapshots", old, "mmproj-BF16.gguf"), "")
	h.mu.Lock()
	h.files = named(configFile, weightsFile)
	h.mu.Unlock()
	h.pull(plain)

	var got []string
	for _, d := range h.client().Downloads() {
		got = append(got, fmt.Sprint(strings.Replace(d.Name, old, "OLD", 1), " ", d.Bytes))
		ref, _ := ParseRef(d.Name)
		if path, _ := h.client().Cached(ref); path != d.Path {
			t.Errorf("%s is at %s, but its name finds %q", d.Name, d.Path, path)
		}
	}
	if slices.Sort(got); !slices.Equal(got, []string{"acme/model 28", "hf.co/acme/model/tree/OLD:Q8_0 52"}) {
		t.Errorf("got %q", got)
	}
}
