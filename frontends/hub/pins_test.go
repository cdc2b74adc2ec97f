package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func pinnedHub(t *testing.T) (*fakeHub, Ref) {
	h := newHub(t, named(configFile, "tokenizer.json", weightsFile, "chat_template.jinja", "m-Q4_K_M.gguf"))
	h.pins = Pins{}
	for _, name := range []string{configFile, "tokenizer.json", weightsFile} {
		h.pins[name] = sha256Of(name)
	}
	return h, Ref{Repo: testRepo, Revision: h.commit()}
}

func TestOnlyPinnedFilesAreDownloaded(t *testing.T) {
	h, ref := pinnedHub(t)
	wantFolder(t, h.pull(ref), configFile, weightsFile, "tokenizer.json")
}

func TestAHubWithOtherFilesIsRefusedBeforeAnyWeights(t *testing.T) {
	for name, want := range map[string]string{
		weightsFile:              "model.safetensors: the hub's copy does not have the pinned sha256",
		"tokenizer.json":         "the hub's copy does not have the pinned sha256",
		"generation_config.json": "the hub lacks the pinned file generation_config.json",
	} {
		h, ref := pinnedHub(t)
		h.pins[name] = sha256Of("other")
		_ = h.fail(ref, want)
		h.wantRanges(weightsFile)
		if _, err := os.Stat(h.inCache("snapshots", h.commit(), name)); err == nil {
			t.Errorf("%s got its name", name)
		}
	}
}

func TestAPinnedFileThatChangedOnDiskIsReplaced(t *testing.T) {
	for _, name := range []string{weightsFile, configFile} {
		h, ref := pinnedHub(t)
		path := filepath.Join(h.pull(ref), name)
		put(t, path, strings.ToUpper(name)) // of the same size
		h.wantCached(ref, false)
		t.Setenv("HF_HUB_OFFLINE", "1")
		_ = h.fail(ref, "is not whole")
		t.Setenv("HF_HUB_OFFLINE", "")
		h.pull(ref)
		wantContent(t, path, name)
	}
}
