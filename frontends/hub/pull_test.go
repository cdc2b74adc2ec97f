package hub

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func shardedModel() map[string]string {
	files := named("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja",
		"a.safetensors", "b.safetensors", "consolidated.safetensors", "pytorch_model.bin", "onnx/config.json", "README.md")
	files[indexFile] = `{"weight_map": {"x": "a.safetensors", "y": "b.safetensors", "z": "a.safetensors"}}`
	return files
}

func TestPullSafetensors(t *testing.T) {
	h := newHub(t, shardedModel())
	h.wantCached(plain, false)
	dir := h.pull(plain)
	if want := h.inCache("snapshots", h.commit()); dir != want {
		t.Errorf("got %s, want %s", dir, want)
	}
	wantFolder(t, dir, "a.safetensors", "b.safetensors", "chat_template.jinja", "config.json", "generation_config.json",
		indexFile, "tokenizer.json", "tokenizer_config.json")
	wantContent(t, filepath.Join(dir, "b.safetensors"), "b.safetensors")
	wantContent(t, h.inCache("refs", "main"), h.commit())

	h.pull(plain)
	h.wantRanges("a.safetensors", "")
	h.wantRanges("config.json", "")
}

func TestPullSplitGGUF(t *testing.T) {
	h := newHub(t, named("Q8 #1/m-Q8_0-00001-of-00002.gguf", "Q8 #1/m-Q8_0-00002-of-00002.gguf", "m-F16.gguf", "config.json"))
	ref := Ref{Repo: testRepo, Revision: "refs/pr/1"}
	first := h.pull(ref)
	wantContent(t, first, "Q8 #1/m-Q8_0-00001-of-00002.gguf")
	wantFolder(t, filepath.Dir(first), "m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf")
	h.wantCached(Ref{Repo: testRepo, Revision: h.commit(), Tag: "q8_0"}, true)
	h.wantCached(Ref{Repo: testRepo, Revision: h.commit(), Tag: "F16"}, false)
	h.wantCached(plain, false)

	must(t, os.Remove(strings.Replace(first, "00001-of", "00002-of", 1)))
	h.wantCached(ref, false)
	h.pull(ref)
}

func TestAnotherTagIsNotTheDefault(t *testing.T) {
	h := newHub(t, named("m-Q4_K_M.gguf", "m-Q8_0.gguf"))
	h.pull(Ref{Repo: testRepo, Tag: "Q8_0"})
	h.wantCached(plain, false)
}

func TestDeletedBlobIsDownloadedAgain(t *testing.T) {
	h := newHub(t, named("m.gguf"))
	blob, err := filepath.EvalSymlinks(h.pull(plain))
	must(t, err)
	must(t, os.Remove(blob))
	h.wantCached(plain, false)
	wantContent(t, h.pull(plain), "m.gguf")
}

func TestFailedUpdateKeepsTheOldModel(t *testing.T) {
	h := newHub(t, shardedModel())
	old := h.pull(plain)
	h.mu.Lock()
	h.files["b.safetensors"] = "newer"
	h.mu.Unlock()
	h.onDownloads(send("wrong"))
	if _, err := h.client().Pull(t.Context(), plain, nil); !errors.Is(err, errDigest) {
		t.Fatalf("got %v", err)
	}
	if path, _ := h.client().Cached(plain); path != old {
		t.Errorf("Cached gives %q, want %s", path, old)
	}
	wantContent(t, filepath.Join(h.pull(plain), "b.safetensors"), "newer")
}

func TestCheckComesBeforeWeights(t *testing.T) {
	h := newHub(t, shardedModel())
	unknown := errors.New("unknown architecture")
	c := h.client()
	c.Check = func(dir string) error {
		wantContent(t, filepath.Join(dir, "config.json"), "config.json")
		wantContent(t, filepath.Join(dir, "tokenizer.json"), "tokenizer.json")
		return unknown
	}
	if _, err := c.Pull(t.Context(), plain, nil); !errors.Is(err, unknown) {
		t.Errorf("got %v", err)
	}
	h.wantRanges("a.safetensors")
	h.wantCached(Ref{Repo: testRepo, Revision: h.commit()}, false)
}

// huggingface_hub keeps no listing when it downloads file by file.
func TestCachedWithoutAListing(t *testing.T) {
	h := newHub(t, shardedModel())
	put(t, h.inCache("refs", "main"), h.commit())
	for _, name := range []string{"config.json", indexFile, "a.safetensors", "b.safetensors", "tokenizer.json", "tokenizer_config.json"} {
		put(t, h.inCache("snapshots", h.commit(), name), h.files[name])
		h.wantCached(plain, false)
	}
	put(t, h.inCache(".no_exist", h.commit(), "generation_config.json"), "")
	h.wantCached(plain, true)
	must(t, os.Remove(h.inCache("snapshots", h.commit(), "b.safetensors")))
	h.wantCached(plain, false)

	put(t, h.inCache("snapshots", h.commit(), "m-Q8_0.gguf"), "weights")
	h.wantCached(Ref{Repo: testRepo, Tag: "Q8_0"}, true)
	h.wantCached(plain, false) // the hub may have a Q4_K_M
	t.Setenv("HF_HUB_OFFLINE", "1")
	h.wantCached(plain, true)
	if h.requests != 0 {
		t.Errorf("Cached made %d requests", h.requests)
	}
}

func TestOffline(t *testing.T) {
	h := newHub(t, named("m-Q8_0.gguf", "m-F16.gguf"))
	path := h.pull(plain)
	before := h.requests
	t.Setenv("HF_HUB_OFFLINE", "true")
	if got := h.pull(plain); got != path {
		t.Errorf("got %s, want %s", got, path)
	}
	_ = h.fail(Ref{Repo: testRepo, Tag: "F16"}, "HF_HUB_OFFLINE is set; unset it")
	if h.requests != before {
		t.Errorf("made %d requests", h.requests-before)
	}
}

func TestUnknownNames(t *testing.T) {
	h := newHub(t, named("m-Q8_0.gguf", "m-F16.gguf"))
	for ref, want := range map[Ref]string{
		{Repo: "acme/typo"}:                 "acme/typo: there is no such repository, or it is private; check the name, or set HF_TOKEN",
		{Repo: testRepo, Tag: "Q5_K"}:       "acme/model:Q5_K: there is no such tag; use one of F16, Q8_0",
		{Repo: testRepo, Revision: "v9"}:    "acme/model at v9: there is no such revision",
		{Repo: testRepo, Revision: "../up"}: "is not a Hugging Face model",
	} {
		if err := h.fail(ref, want); !errors.Is(err, ErrNotFound) {
			t.Errorf("%v is not ErrNotFound", err)
		}
	}
	wantFolder(t, os.Getenv("HF_HOME"))
}

func TestPrivateRepository(t *testing.T) {
	h := newHub(t, shardedModel())
	h.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
		denied := !r.URL.Query().Has("signature") && r.Header.Get("Authorization") != "Bearer "+testToken
		if denied {
			refuse(w, http.StatusUnauthorized, "")
		}
		return denied
	})
	_ = h.fail(plain, "or it is private")
	put(t, filepath.Join(os.Getenv("HF_HOME"), "token"), testToken+"\n")
	t.Setenv("HF_TOKEN", testToken+"_expired")
	_ = h.fail(plain, "the hub rejects the token")
	t.Setenv("HF_TOKEN", testToken+"\nmore")
	_ = h.fail(plain, "more than one line")
	t.Setenv("HF_TOKEN", "")
	h.pull(plain)
}

func TestBadReplies(t *testing.T) {
	status := func(status int, code string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { refuse(w, status, code) }
	}
	tree := func(path, oid string) http.HandlerFunc {
		return send(`[{"type": "file", "size": 1, "path": "` + path + `", "lfs": {"oid": "` + oid + `"}}]`)
	}
	for _, c := range []struct {
		route string
		reply http.HandlerFunc
		want  string
	}{
		{"/resolve/", status(http.StatusUnauthorized, "GatedRepo"), "gated; ask for access"},
		{"/resolve/", status(http.StatusForbidden, "GatedRepo"), "gated; ask for access"},
		{"/tree/", tree("m.gguf", strings.Repeat("*", 64)), "gated; ask for access"},
		{"/resolve/", status(http.StatusNotFound, "EntryNotFound"), "does not serve it"},
		{"/revision/", status(http.StatusForbidden, ""), "403 Forbidden; set HF_TOKEN"},
		{"/revision/", status(http.StatusTooManyRequests, ""), "wait a few minutes"},
		{"/revision/", status(http.StatusBadGateway, ""), "502 Bad Gateway; try again later"},
		{"/revision/", send("<html>Log in to this network</html>"), "does not answer as a Hugging Face hub does"},
		{"/revision/", send(`{"sha": "../../../outside"}`), "names no commit"},
		{"/tree/", tree("m.gguf", "../../../outside"), "no valid size and digest"},
		{"/tree/", tree("../../../../outside.gguf", sha256Of("x")), "has neither"},
		{"/tree/", tree(`..\\outside.gguf`, sha256Of("x")), "has neither"},
		{"/tree/", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Link", `<`+r.URL.Path+`>; rel="next"`)
			_, _ = io.WriteString(w, "[]")
		}, "runs over 200 pages"},
	} {
		t.Run(c.want, func(t *testing.T) {
			h := newHub(t, named("m.gguf"))
			h.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
				matches := strings.Contains(r.URL.Path, c.route)
				if matches {
					c.reply(w, r)
				}
				return matches
			})
			if err := h.fail(plain, c.want); errors.Is(err, ErrNotFound) {
				t.Errorf("%v is ErrNotFound", err)
			}
		})
	}
}

func TestBadIndex(t *testing.T) {
	for index, want := range map[string]string{
		`{"weight_map": {"x": "../a.safetensors"}}`:  `names "../a.safetensors", which is not among`,
		`{"weight_map": {"x": "pytorch_model.bin"}}`: `names "pytorch_model.bin", which is not among`,
		`{"weight_map": `: "has no valid weight_map",
	} {
		files := shardedModel()
		files[indexFile] = index
		_ = newHub(t, files).fail(plain, want)
	}
}

func TestBadEndpoint(t *testing.T) {
	h := newHub(t, nil)
	t.Setenv("HF_ENDPOINT", "no-scheme")
	_ = h.fail(plain, "HF_ENDPOINT is not an http or https URL")
}

func TestCacheDir(t *testing.T) {
	newHub(t, nil)
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("HF_HOME", "")
	for _, c := range [][3]string{ // each variable beats those before it
		{"XDG_CACHE_HOME", "", ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", "~/xdg", "xdg/huggingface/hub"},
		{"HF_HOME", "~/hf", "hf/hub"},
		{"HF_HUB_CACHE", filepath.Join(home, "models"), "models"},
	} {
		t.Setenv(c[0], c[1])
		if got, want := FromEnv().CacheDir(), filepath.Join(home, c[2]); got != want {
			t.Errorf("with %s=%s: got %s, want %s", c[0], c[1], got, want)
		}
	}
}
