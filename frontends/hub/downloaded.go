package hub

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Download is a model that is whole in the cache.
type Download struct {
	Name         string // that ParseRef takes for it
	Repo, Commit string
	Path         string
	Bytes        int64
}

// Downloads lists the models in the cache, whichever tool put them there. It reads no weights.
func (c *Client) Downloads() (all []Download) {
	for _, folder := range entries(c.cacheDir) {
		name, isModel := strings.CutPrefix(folder, "models--")
		repo := Ref{Repo: strings.Replace(name, "--", "/", 1)}
		if !isModel || !repo.valid() {
			continue
		}
		store := c.store(repo)
		main, _ := store.commit("main")
		for _, commit := range entries(filepath.Join(store.dir, "snapshots")) {
			d := Download{Name: repo.Repo, Repo: repo.Repo, Commit: commit}
			if commit != main {
				d.Name = "hf.co/" + repo.Repo + "/tree/" + commit
			}
			all = append(all, snapshot{store: store, commit: commit}.downloads(d)...)
		}
	}
	return all
}

// entries returns the sorted names in a folder. What cannot be read is not cached.
func entries(dir string) (names []string) {
	list, _ := os.ReadDir(dir)
	for _, entry := range list {
		names = append(names, entry.Name())
	}
	return names
}

// downloads completes base for each model in the snapshot.
func (s snapshot) downloads(base Download) (found []Download) {
	s.files = s.scan()
	names := s.files.names()
	ggufs := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isModelGGUF(name) })
	add := func(model choice, suffix string) {
		path, needed, ok := s.whole(model, names)
		if !ok {
			return
		}
		d := base
		d.Name, d.Path = d.Name+suffix, path
		for _, name := range needed {
			d.Bytes += s.files[name].Size
		}
		found = append(found, d)
	}
	if companions := companionsOf(names); companions != nil {
		add(choice{companions: companions}, "")
	}
	for _, tag := range tagsOf(ggufs) {
		if model, err := choose(names, Ref{Tag: tag}); err == nil {
			add(model, ":"+tag)
		}
	}
	return found
}
