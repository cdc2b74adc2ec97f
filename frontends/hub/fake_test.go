package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	testRepo  = "acme/model"
	testToken = "hf_secret"
)

var (
	plain   = Ref{Repo: testRepo}
	weights = strings.Repeat("0123456789", 100_000)
)

// A fakeHub serves one repository as the real hub does: the listing in pages, and large files by a redirect
// to a second server.
type fakeHub struct {
	t        *testing.T
	api, cdn *httptest.Server
	files    map[string]string
	pins     Pins // for its clients

	// intercept may answer a request to either server itself, and reports whether it did.
	intercept func(http.ResponseWriter, *http.Request) bool

	mu       sync.Mutex
	requests int
	ranges   map[string][]string // by file: the Range header of each download
}

// newHub also points the environment at the hub and at an empty cache.
func newHub(t *testing.T, files map[string]string) *fakeHub {
	h := &fakeHub{t: t, files: files, ranges: map[string][]string{}}
	api, cdn := http.NewServeMux(), http.NewServeMux()
	api.HandleFunc("/api/models/acme/model/revision/{revision}", h.serveRevision)
	api.HandleFunc("/api/models/acme/model/tree/{commit}", h.serveTree)
	api.HandleFunc("/acme/model/resolve/{commit}/{name...}", func(w http.ResponseWriter, r *http.Request) {
		if isLarge(r.PathValue("name")) {
			http.Redirect(w, r, h.cdn.URL+r.URL.EscapedPath()+"?signature=hidden", http.StatusFound)
			return
		}
		h.serveFile(w, r)
	})
	api.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusUnauthorized, "") })
	cdn.HandleFunc("/acme/model/resolve/{commit}/{name...}", h.serveFile)
	h.api, h.cdn = h.start(api, false), h.start(cdn, true)

	for _, name := range []string{"HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "HF_HUB_DOWNLOAD_TIMEOUT"} {
		t.Setenv(name, "")
	}
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_ENDPOINT", h.api.URL+"/")
	return h
}

func (h *fakeHub) start(mux *http.ServeMux, isCDN bool) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isCDN && r.Header.Get("Authorization") != "" {
			h.t.Error("the token went to another server")
		}
		h.mu.Lock()
		h.requests++
		if _, name, ok := strings.Cut(r.URL.Path, "/resolve/"+h.commit()+"/"); ok && isLarge(name) == isCDN {
			h.ranges[name] = append(h.ranges[name], r.Header.Get("Range"))
		}
		intercept := h.intercept
		h.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			mux.ServeHTTP(w, r)
		}
	}))
	h.t.Cleanup(server.Close)
	return server
}

func (h *fakeHub) setIntercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = intercept
}

// onDownloads lets each handler answer one download of a large file, in order. Later ones go as usual.
func (h *fakeHub) onDownloads(handlers ...http.HandlerFunc) {
	queue := make(chan http.HandlerFunc, len(handlers))
	for _, handler := range handlers {
		queue <- handler
	}
	close(queue)
	h.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !r.URL.Query().Has("signature") {
			return false
		}
		handler, ok := <-queue
		if ok {
			handler(w, r)
		}
		return ok
	})
}

func isLarge(name string) bool { return isGGUF(name) || strings.HasSuffix(name, ".safetensors") }

func (h *fakeHub) commit() string { return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, h.files))) }

func sha256Of(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Error-Code", code)
	w.WriteHeader(status)
}

func (h *fakeHub) serveRevision(w http.ResponseWriter, r *http.Request) {
	if !slices.Contains([]string{"main", "refs/pr/1", h.commit()}, r.PathValue("revision")) {
		refuse(w, http.StatusNotFound, "RevisionNotFound")
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]string{"sha": h.commit()})
}

func (h *fakeHub) serveTree(w http.ResponseWriter, r *http.Request) {
	const pageSize = 4
	start, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	names := slices.Sorted(maps.Keys(h.files))[start:]
	if len(names) > pageSize {
		names = names[:pageSize]
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?cursor=%d>; rel="next"`, h.api.URL, r.URL.Path, start+pageSize))
	}
	page := []map[string]any{{"type": "directory", "path": "folder.gguf"}}
	for _, name := range names {
		content := h.files[name]
		oid := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content))
		item := map[string]any{"type": "file", "path": name, "size": len(content), "oid": fmt.Sprintf("%x", oid)}
		if isLarge(name) {
			item["lfs"] = map[string]any{"oid": sha256Of(content), "size": len(content)}
		}
		page = append(page, item)
	}
	_ = json.NewEncoder(w).Encode(page)
}

func (h *fakeHub) serveFile(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(h.files[r.PathValue("name")]))
}

// client is FromEnv without the pauses between attempts.
func (h *fakeHub) client() *Client {
	c := FromEnv()
	c.remote.backoff, c.Pins = 0, h.pins
	return c
}

// pull must succeed, and Cached must agree with it.
func (h *fakeHub) pull(ref Ref) string {
	h.t.Helper()
	path, err := h.client().Pull(context.Background(), ref, nil)
	must(h.t, err)
	if cached, ok := h.client().Cached(ref); !ok || cached != path {
		h.t.Errorf("Pull gave %s, but Cached gives %q, %v", path, cached, ok)
	}
	return path
}

// fail pulls, and wants one line with the given words and no secret, and nothing that looks whole.
func (h *fakeHub) fail(ref Ref, want string) error {
	h.t.Helper()
	_, err := h.client().Pull(context.Background(), ref, nil)
	if err == nil || !strings.Contains(err.Error(), want) {
		h.t.Fatalf("got %v, want an error with %q", err, want)
	}
	for _, banned := range []string{"\n", testToken, "signature"} {
		if strings.Contains(err.Error(), banned) {
			h.t.Errorf("%q holds %q", err, banned)
		}
	}
	h.wantCached(ref, false)
	return err
}

func (h *fakeHub) wantCached(ref Ref, want bool) {
	h.t.Helper()
	if path, ok := h.client().Cached(ref); ok != want {
		h.t.Errorf("Cached(%s) = %q, %v", ref, path, ok)
	}
}

func (h *fakeHub) wantRanges(name string, want ...string) {
	h.t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if got := h.ranges[name]; !slices.Equal(got, want) {
		h.t.Errorf("%s was downloaded with ranges %q, want %q", name, got, want)
	}
}

// inCache returns a path in the repository's folder of the cache.
func (h *fakeHub) inCache(parts ...string) string {
	return filepath.Join(os.Getenv("HF_HOME"), "hub", "models--acme--model", filepath.Join(parts...))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(content), 0o666))
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %d bytes, %.40q (%v); want %d bytes, %.40q", path, len(got), got, err, len(want), want)
	}
}

func wantFolder(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

// named returns files that each hold their own name.
func named(names ...string) map[string]string {
	files := map[string]string{}
	for _, name := range names {
		files[name] = name
	}
	return files
}
