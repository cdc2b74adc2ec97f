// Package device is what the rest of the runtime knows of a backend. It has no method for any op,
// so a new op, format or architecture never changes it.
package device

// Batch is one step: some tokens of each of some sequences.
type Batch struct {
	Tokens    []int32 // each sequence's, one sequence after another
	Sequences []Sequence
	Asked     []int // the tokens whose logits are wanted, as indexes into Tokens
}

// Sequence is one sequence's share of a step. Its memory is named by small numbers, which the
// caller hands out and the backend backs when it first meets them.
type Sequence struct {
	Count int   // of tokens
	Pos   int   // of the first; at 0 the slot's cells are cleared
	Slot  int   // holds its cells and rings
	Pages []int // hold its logs, ir.Segment positions each, up to its last token in this step
}

// Executable is a loaded program. Only one goroutine may use it at a time.
type Executable interface {
	// Run computes a step. A token's results depend on its own sequence alone.
	Run(b *Batch) error
	// Logits returns those of the last step's ith asked token. They are valid until the next step.
	Logits(i int) []float32
	// CopySlot copies the cells and rings of a sequence of that length.
	CopySlot(to, from, length int) error
	Close() error
}
