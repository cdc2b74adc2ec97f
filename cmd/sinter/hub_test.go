package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// serveHub serves each folder root/OWNER/NAME as a repository, on loopback.
// Downloads from the owner "stalling" stop halfway, unless they resume.
func serveHub(root string) *httptest.Server {
	mux := http.NewServeMux()
	handle := func(pattern string, serve func(w http.ResponseWriter, r *http.Request, files map[string][]byte)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			paths, _ := filepath.Glob(filepath.Join(root, r.PathValue("owner"), r.PathValue("name"), "*"))
			files := map[string][]byte{}
			for _, path := range paths {
				files[filepath.Base(path)], _ = os.ReadFile(path)
			}
			if len(files) == 0 {
				w.Header().Set("X-Error-Code", "RepoNotFound")
				http.NotFound(w, r)
				return
			}
			serve(w, r, files)
		})
	}
	commit := strings.Repeat("c", 40)
	handle("/api/models/{owner}/{name}/revision/{revision}", func(w http.ResponseWriter, _ *http.Request, _ map[string][]byte) {
		_ = json.NewEncoder(w).Encode(map[string]string{"sha": commit})
	})
	handle("/api/models/{owner}/{name}/tree/"+commit, func(w http.ResponseWriter, _ *http.Request, files map[string][]byte) {
		var listing []map[string]any
		for name, data := range files {
			lfs := map[string]any{"oid": fmt.Sprintf("%x", sha256.Sum256(data)), "size": len(data)}
			listing = append(listing, map[string]any{"type": "file", "path": name, "size": len(data), "oid": commit, "lfs": lfs})
		}
		_ = json.NewEncoder(w).Encode(listing)
	})
	handle("/{owner}/{name}/resolve/"+commit+"/{file}", func(w http.ResponseWriter, r *http.Request, files map[string][]byte) {
		data := files[r.PathValue("file")]
		if r.PathValue("owner") == "stalling" && r.Header.Get("Range") == "" {
			_, _ = w.Write(data[:len(data)/2])
			<-r.Context().Done()
			return
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	})
	return httptest.NewServer(mux)
}
