package tokenizer

// A mergeTable lists, for each token, the cuts at which a merge joins it from two halves.
// Filing a merge under its result costs one lookup at load, where a table of pairs of ids would cost four.
type mergeTable struct {
	first   []int32 // by token, into entries
	entries []merge // entry 0 ends every list
}

type merge struct {
	cut  int32 // bytes in the left half
	rank int32 // the lowest merges first
	next int32
}

func newMergeTable(tokens, merges int) mergeTable {
	return mergeTable{make([]int32, tokens), make([]merge, 1, merges+1)}
}

func (t *mergeTable) find(id, cut int32) *merge {
	for i := t.first[id]; i != 0; i = t.entries[i].next {
		if t.entries[i].cut == cut {
			return &t.entries[i]
		}
	}
	return nil
}

func (t *mergeTable) set(id, cut, rank int32) {
	if same := t.find(id, cut); same != nil {
		same.rank = rank
		return
	}
	t.entries = append(t.entries, merge{cut, rank, t.first[id]})
	t.first[id] = int32(len(t.entries) - 1)
}
