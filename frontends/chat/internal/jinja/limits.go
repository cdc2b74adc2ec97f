package jinja

// Templates arrive inside downloaded files, so everything they can ask for is bounded.
const (
	maxSource  = 1 << 20  // bytes of a template
	maxNesting = 200      // of blocks and brackets in the source
	maxNamed   = 1000     // named arguments written in one call
	maxCalls   = 500      // macro calls and recursive loops in progress
	maxDepth   = 20_000   // of everything that recurses while rendering, values included
	maxText    = 64 << 20 // bytes of one string, the output included
	maxItems   = 4 << 20  // of one list
	maxRange   = 100_000  // items of a range, as in Jinja2's sandbox
	maxDigits  = 4300     // of an integer: Python prints none longer
	maxBits    = 14_284   // the same limit in bits

	stepsPerCheck = 1 << 14 // of the context: a millisecond or less

	baseSteps = 10_000_000
	baseBytes = 256 << 20

	// Real templates compare each message with all the others, so the budget grows with the square
	// of the longest list among the variables, up to this length.
	maxSquared = 10_000
)

// Rough sizes in memory, for the byte budget.
const (
	slotSize   = 16
	objectSize = 80
)

// budget is what a rendering may still spend. A step is about one node of the template evaluated.
type budget struct {
	steps, stepLimit int64
	nextCheck        int64 // at most stepLimit
	bytes, byteLimit int64
	depth, calls     int
}

// budgetFor grows the limits with the input: a runaway template is stopped soon on a short
// conversation, and a long conversation still renders.
func budgetFor(vars *Dict) budget {
	var longest int64
	for _, v := range vars.values {
		if list, ok := v.(*List); ok {
			longest = max(longest, int64(min(len(list.items), maxSquared)))
		}
	}
	size := min(sizeOf(vars), maxText)
	return budget{
		stepLimit: baseSteps + 16*size + 16*longest*longest,
		byteLimit: baseBytes + 64*size + 8*longest*longest,
	}
}

func sizeOf(v Value) int64 {
	size := int64(8)
	switch v := v.(type) {
	case *Text:
		size += int64(len(v.s))
	case *List:
		for _, item := range v.items {
			size += sizeOf(item)
		}
	case *Dict:
		for i, key := range v.keys {
			size += sizeOf(key) + sizeOf(v.values[i])
		}
	}
	return size
}

func (r *renderer) step(n int) {
	if r.steps += int64(n); r.steps > r.nextCheck {
		r.checkSteps()
	}
}

func (r *renderer) checkSteps() {
	if r.steps > r.stepLimit {
		r.fail("rendering went over the limit of %d steps; look for a runaway loop in the template", r.stepLimit)
	}
	if err := r.ctx.Err(); err != nil {
		panic(failure{err})
	}
	r.nextCheck = min(r.steps+stepsPerCheck, r.stepLimit)
}

// scan pays for searching or comparing n bytes.
func (r *renderer) scan(n int) { r.step(n / 64) }

// walk pays for looking at n bytes one character at a time.
func (r *renderer) walk(n int) { r.step(n / 2) }

// allocate pays for n bytes before they are made. Nothing is paid back.
func (r *renderer) allocate(n int) {
	if r.bytes += int64(n); r.bytes > r.byteLimit {
		r.fail("rendering went over the limit of %d bytes made; look for a value that grows without end in the template", r.byteLimit)
	}
}

func (r *renderer) checkText(size int) {
	if size > maxText {
		r.fail("a string grew over the limit of %d bytes; shorten the input, or look for runaway growth in the template", maxText)
	}
}

func (r *renderer) checkItems(count int) {
	if count > maxItems {
		r.fail("a list grew over the limit of %d items; look for runaway growth in the template", maxItems)
	}
}

// enter and leave surround every recursion, because Go cannot recover from a stack overflow.
func (r *renderer) enter() {
	r.depth++
	if r.steps++; r.steps > r.nextCheck || r.depth > maxDepth {
		r.overLimit()
	}
}

func (r *renderer) leave() { r.depth-- }

func (r *renderer) overLimit() {
	if r.depth > maxDepth {
		r.fail("evaluation is nested over the limit of %d levels; look for endless recursion in the template", maxDepth)
	}
	r.checkSteps()
}
