package tokenizer

// A candidate is a merge that was possible when it was queued.
type candidate struct {
	rank float64
	left int32 // index of the left symbol
	end  int32 // where the right symbol ended
	id   int32 // of the result
}

func (c candidate) before(other candidate) bool {
	return c.rank < other.rank || c.rank == other.rank && c.left < other.left
}

// A queue is a binary heap that yields the lowest rank, leftmost first. container/heap would allocate for each entry.
type queue []candidate

func (q *queue) push(c candidate) {
	*q = append(*q, c)
	heap := *q
	for i := len(heap) - 1; i > 0; {
		parent := (i - 1) / 2
		if !heap[i].before(heap[parent]) {
			break
		}
		heap[i], heap[parent] = heap[parent], heap[i]
		i = parent
	}
}

func (q *queue) pop() candidate {
	heap := *q
	top, last := heap[0], len(heap)-1
	heap[0] = heap[last]
	*q = heap[:last]
	for i := 0; 2*i+1 < last; {
		child := 2*i + 1
		if child+1 < last && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[i]) {
			break
		}
		heap[i], heap[child] = heap[child], heap[i]
		i = child
	}
	return top
}
