package jinja

// scope holds the variables of one block. Jinja2 decides where a name lives when it compiles, and so
// do we: a name that a block assigns has a slot there, which starts as the outer value.
type scope struct {
	parent   *scope
	slots    []slot
	slotOf   map[string]int
	mentions map[string]bool
	reads    []*nameExpr
	branches int // how many if statements the parser is inside of
}

type slot struct {
	name      string
	parameter bool      // set by whoever enters the block
	shadows   bool      // assigned for certain before this block reads it
	outer     *nameExpr // where the first value comes from, if not undefined
	unset     *undefined
}

// frame holds the values of a scope's slots.
type frame struct {
	values []Value
	parent *frame
}

func newScope(parent *scope) *scope {
	return &scope{parent: parent, slotOf: map[string]int{}, mentions: map[string]bool{}}
}

func (s *scope) read(name string) *nameExpr {
	e := &nameExpr{name: name, unset: &undefined{name: name}}
	s.reads = append(s.reads, e)
	s.mentions[name] = true
	return e
}

func (s *scope) assign(name string) int {
	i, ok := s.slotOf[name]
	if !ok {
		i = len(s.slots)
		s.slotOf[name] = i
		s.slots = append(s.slots, slot{name: name, shadows: !s.mentions[name] && s.branches == 0, unset: &undefined{name: name}})
		s.mentions[name] = true
	}
	return i
}

func (s *scope) parameter(name string) int {
	i := s.assign(name)
	s.slots[i].parameter = true
	return i
}

// link points each name at its slot. It runs when the whole template is parsed, because a macro
// sees variables that are assigned after its definition.
func (s *scope) link() {
	for _, e := range s.reads {
		s.locate(e)
	}
	for i := range s.slots {
		slot := &s.slots[i]
		// A variable of the caller is hidden from the whole of the block that surely assigns it,
		// even from inner blocks that run before the assignment.
		if !slot.parameter && (!slot.shadows || s.parent.sees(slot.name)) {
			slot.outer = &nameExpr{name: slot.name, unset: slot.unset}
			s.parent.locate(slot.outer)
		}
	}
}

func (s *scope) locate(e *nameExpr) {
	for ; s != nil; s = s.parent {
		if i, ok := s.slotOf[e.name]; ok {
			e.slot, e.local = i, true
			return
		}
		e.hops++
	}
}

func (s *scope) sees(name string) bool {
	return s != nil && (s.mentions[name] || s.parent.sees(name))
}

func newFrame(s *scope, parent *frame) *frame {
	return &frame{values: make([]Value, len(s.slots)), parent: parent}
}

// frame makes a frame for a block inside the template, and pays for it.
func (r *renderer) frame(s *scope, parent *frame) *frame {
	r.step(4 + len(s.slots))
	return newFrame(s, parent)
}

// reset gives each slot but the parameters its first value.
func (r *renderer) reset(s *scope, f *frame) {
	r.step(len(s.slots) / 4)
	for i := range s.slots {
		if slot := &s.slots[i]; slot.outer != nil {
			f.values[i] = slot.outer.eval(r, f.parent)
		} else if !slot.parameter {
			f.values[i] = slot.unset
		}
	}
}

type nameExpr struct {
	name       string
	local      bool
	hops, slot int
	unset      *undefined
}

func (e *nameExpr) eval(r *renderer, f *frame) Value {
	if e.local {
		r.step(e.hops / 8)
		for range e.hops {
			f = f.parent
		}
		return f.values[e.slot]
	}
	r.scan(len(e.name))
	if v, ok := r.vars.get(e.name); ok {
		return v
	}
	if global, ok := globals[e.name]; ok {
		return global
	}
	return e.unset
}
