package hub

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Cached returns the path that Pull last gave for ref, if that model is whole on disk, whichever tool put it
// there. It does not use the network.
func (c *Client) Cached(ref Ref) (path string, ok bool) {
	if !ref.valid() {
		return "", false
	}
	store := c.store(ref)
	commit, ok := store.commit(ref.revision())
	if !ok {
		return "", false
	}
	s := snapshot{store, commit, store.savedListing(commit)}
	listed := s.files != nil
	if !listed {
		s.files = s.scan()
	}
	names := s.files.names()
	model, err := choose(names, ref)
	// Without a listing, a file that is missing may or may not be on the hub. If that could change the answer,
	// one Pull settles it; offline, what is here has to do.
	if err != nil || !listed && !c.offline && !s.isCertain(model, ref) {
		return "", false
	}
	path, needed := s.path(""), model.gguf
	if model.gguf != nil {
		path = s.path(model.gguf[0])
	} else if needed, err = weightsOf(names, s.path(indexFile)); err != nil {
		return "", false
	}
	if !s.holds(needed...) || !s.holds(model.companions...) {
		return "", false
	}
	return path, true
}

// scan lists the files that are in the snapshot.
func (s snapshot) scan() listing {
	files := listing{}
	folder := os.DirFS(s.path(""))
	_ = fs.WalkDir(folder, ".", func(name string, _ fs.DirEntry, _ error) error { // what cannot be read is not cached
		if info, err := fs.Stat(folder, name); err == nil && info.Mode().IsRegular() {
			files[name] = entry{Size: info.Size()}
		}
		return nil
	})
	return files
}

// isCertain reports whether a choice among the scanned files is also the choice among the hub's.
func (s snapshot) isCertain(model choice, ref Ref) bool {
	if model.gguf != nil {
		return isGGUF(ref.Path) || strings.EqualFold(tagOf(model.gguf[0]), cmp.Or(ref.Tag, defaultTags[0]))
	}
	present := func(name string) bool { return slices.Contains(model.companions, name) }
	// transformers leaves a marker for each file that it asked for in vain.
	settled := func(name string) bool {
		return present(name) || hasSize(filepath.Join(s.dir, ".no_exist", s.commit, name), 0)
	}
	return slices.ContainsFunc([]string{"tokenizer.json", "tokenizer.model", "merges.txt"}, present) &&
		settled("tokenizer_config.json") && settled("generation_config.json")
}
