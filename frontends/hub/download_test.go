package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
)

func oneFileHub(t *testing.T) *fakeHub { return newHub(t, map[string]string{"m.gguf": weights}) }

func (h *fakeHub) partial() string { return h.inCache("blobs", sha256Of(weights)+".incomplete") }

func send(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

// dropAt promises the rest of weights, but ends the connection at an offset.
func dropAt(end int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var start int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &start)
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, len(weights)-1, len(weights)))
		w.Header().Set("Content-Length", strconv.Itoa(len(weights)-start))
		w.WriteHeader(http.StatusPartialContent)
		_, _ = io.WriteString(w, weights[start:end])
		_ = http.NewResponseController(w).Flush()
	}
}

// stallAt falls silent at an offset, until the client gives up.
func stallAt(end int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		dropAt(end)(w, r)
		<-r.Context().Done()
	}
}

func TestResumesAfterAStall(t *testing.T) {
	h := oneFileHub(t)
	h.onDownloads(stallAt(950_000))
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.5")
	wantContent(t, h.pull(plain), weights)
	// A slow machine may add attempts, so only the last is checked.
	if ranges := h.ranges["m.gguf"]; ranges[len(ranges)-1] == "" {
		t.Errorf("the download started over: ranges %q", ranges)
	}
}

func TestOutlastsDropsThatAdvance(t *testing.T) {
	h := oneFileHub(t)
	var drops []http.HandlerFunc
	ranges := []string{""}
	for i := range 2 * downloadAttempts {
		drops = append(drops, dropAt(1000*(i+1)))
		ranges = append(ranges, fmt.Sprintf("bytes=%d-", 1000*(i+1)))
	}
	h.onDownloads(drops...)
	var reports []int64
	path, err := h.client().Pull(t.Context(), plain, func(file string, done, total int64) {
		if reports = append(reports, done); file != "m.gguf" || total != int64(len(weights)) {
			t.Errorf("progress of %s, %d bytes", file, total)
		}
	})
	must(t, err)
	wantContent(t, path, weights)
	h.wantRanges("m.gguf", ranges...)
	if !slices.IsSorted(reports) || reports[0] != 0 || slices.Index(reports, int64(len(weights))) != len(reports)-1 {
		t.Errorf("progress went %v", reports)
	}
}

func TestGivesUpAndResumesLater(t *testing.T) {
	h := oneFileHub(t)
	h.onDownloads(slices.Repeat([]http.HandlerFunc{dropAt(950_000)}, downloadAttempts)...)
	_ = h.fail(plain, "acme/model: m.gguf at commit "+h.commit()[:7]+": the connection to")
	wantFolder(t, h.inCache("snapshots", h.commit()))
	wantContent(t, h.partial(), weights[:950_000])
	wantContent(t, h.pull(plain), weights)
	h.wantRanges("m.gguf", append([]string{""}, slices.Repeat([]string{"bytes=950000-"}, downloadAttempts)...)...)
}

func TestResumesAfterCancellation(t *testing.T) {
	h := oneFileHub(t)
	h.onDownloads(stallAt(400_000))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := h.client().Pull(ctx, plain, func(_ string, done, _ int64) {
		if done == 400_000 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	h.wantCached(Ref{Repo: testRepo, Revision: h.commit()}, false)
	wantContent(t, h.pull(plain), weights)
	h.wantRanges("m.gguf", "", "bytes=400000-")
}

func TestWrongByteIsDiscarded(t *testing.T) {
	h := oneFileHub(t)
	h.onDownloads(send(weights[:500] + "!" + weights[501:]))
	_ = h.fail(plain, "does not match its digest")
	wantFolder(t, h.inCache("blobs"))
	wantContent(t, h.pull(plain), weights)
}

func TestSmallFilesAreVerifiedToo(t *testing.T) {
	h := newHub(t, named("config.json", "model.safetensors"))
	h.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
		matches := r.URL.Path == "/acme/model/resolve/"+h.commit()+"/config.json"
		if matches {
			send("CONFIG.JSON")(w, r)
		}
		return matches
	})
	_ = h.fail(plain, "does not match its digest")
}

func TestKeptBytes(t *testing.T) {
	for name, c := range map[string]struct {
		kept     string
		handlers []http.HandlerFunc
		ranges   []string
	}{
		"all of them":       {weights, nil, nil},
		"too many":          {weights + "more", nil, []string{""}},
		"damaged":           {"\x00\x00\x00", nil, []string{"bytes=3-", ""}},
		"range ignored":     {"012", []http.HandlerFunc{send(weights)}, []string{"bytes=3-"}},
		"reply too long":    {"012", []http.HandlerFunc{send(weights + "more")}, []string{"bytes=3-"}},
		"reply too short":   {"012", []http.HandlerFunc{send("01"), send("01234")}, []string{"bytes=3-", "bytes=3-", "bytes=5-"}},
		"signature expired": {"012", []http.HandlerFunc{http.NotFound}, []string{"bytes=3-", "bytes=3-"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := oneFileHub(t)
			put(t, h.partial(), c.kept)
			h.onDownloads(c.handlers...)
			wantContent(t, h.pull(plain), weights)
			h.wantRanges("m.gguf", c.ranges...)
		})
	}
}

func TestTwoPullsShareOneDownload(t *testing.T) {
	h := oneFileHub(t)
	started, waiting := make(chan struct{}), make(chan struct{})
	h.onDownloads(func(w http.ResponseWriter, r *http.Request) {
		close(started)
		<-waiting
		send(weights)(w, r)
	})
	var first sync.WaitGroup
	first.Go(func() {
		if _, err := h.client().Pull(t.Context(), plain, nil); err != nil {
			t.Error(err)
		}
	})
	<-started
	release := sync.OnceFunc(func() { close(waiting) })
	path, err := h.client().Pull(t.Context(), plain, func(string, int64, int64) { release() })
	release()
	first.Wait()
	must(t, err)
	wantContent(t, path, weights)
	h.wantRanges("m.gguf", "")
}

func TestFullDisk(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/full")
	}
	h := oneFileHub(t)
	must(t, os.MkdirAll(h.inCache("blobs"), 0o777))
	must(t, os.Symlink("/dev/full", h.partial()))
	_ = h.fail(plain, "no space left on device; free some space")
	h.wantRanges("m.gguf", "")
}
