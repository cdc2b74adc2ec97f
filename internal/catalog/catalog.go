// Package catalog gives short names to well-known models on Hugging Face. The list is catalog.json.
package catalog

import (
	_ "embed"
	"encoding/json"
	"slices"
	"strings"
	"sync"
)

// An Entry is a name for a repository. One with a Revision is pinned; any other is a plain alias,
// which gives whatever the repository holds.
type Entry struct {
	Name         string
	Architecture string // as a GGUF file names it
	Repository   string
	Revision     string            // a commit
	SHA256       map[string]string // of each file, if it is pinned
}

//go:embed catalog.json
var source []byte

var entries = sync.OnceValue(func() (list []Entry) {
	if err := json.Unmarshal(source, &list); err != nil {
		panic(err)
	}
	return list
})

// Entries lists the catalog by name.
func Entries() []Entry { return slices.Clone(entries()) }

// Find looks a name up, in any case.
func Find(name string) (Entry, bool) {
	i := slices.IndexFunc(entries(), func(e Entry) bool { return strings.EqualFold(e.Name, name) })
	if i < 0 {
		return Entry{}, false
	}
	return entries()[i], true
}

// Suggest returns the name that was most likely meant, or "" if none is near.
func Suggest(name string) (best string) {
	name = bare(name)
	least := len(name)/3 + 1
	for _, e := range entries() {
		other := bare(e.Name)
		edits := distance(name, other)
		if len(name) >= 3 && strings.HasPrefix(other, name) || strings.HasPrefix(name, other) { // no size, or a further word
			edits = min(edits, 1)
		}
		if edits < least {
			best, least = e.Name, edits
		}
	}
	return best
}

// bare drops case and punctuation, on which no two publishers agree.
func bare(name string) string {
	return strings.NewReplacer("-", "", "_", "", ":", "", " ", "").Replace(strings.ToLower(name))
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
