package jinja

type forStmt struct {
	line      int
	target    *target
	source    expr
	test      expr
	testScope *scope
	recursive bool
	loopSlot  int
	block     block
	otherwise block
	stop      *stopFlag
}

// stopFlag is how templates written without break leave a loop: the whole body is skipped once a
// field of a namespace flips. Nothing can flip it back, so the remaining turns need not run. That
// makes such a search from each message linear instead of quadratic.
type stopFlag struct {
	owner *nameExpr
	field *Text
	when  bool
}

// findStopFlag recognises the bodies `if ns.flag ... endif` and `if ns.flag elif ... endif`,
// also with `not`, in a loop whose turns do nothing else.
func (s *forStmt) findStopFlag() *stopFlag {
	if len(s.block.body) != 1 || s.test != nil || s.target.parts != nil {
		return nil
	}
	only, ok := s.block.body[0].(*ifStmt)
	if !ok {
		return nil
	}
	test, when := only.branches[0].test, len(only.branches[0].body) == 0
	if !when && (len(only.branches) > 1 || only.otherwise != nil) {
		return nil
	}
	if not, ok := test.(*notExpr); ok {
		test, when = not.operand, !when
	}
	if attr, ok := test.(*attrExpr); ok {
		if owner, ok := attr.owner.(*nameExpr); ok {
			if _, changesEachTurn := s.block.scope.slotOf[owner.name]; !changesEachTurn {
				return &stopFlag{owner, attr.name, when}
			}
		}
	}
	return nil
}

func (s *stopFlag) isSet(r *renderer, f *frame) bool {
	ns, ok := s.owner.eval(r, f).(*namespace)
	return ok && truth(r.getAttr(ns, s.field)) == s.when
}

// loop is the value of the variable loop. It reads ahead only when asked about the future, because
// the loop's condition may depend on a namespace that the body changes.
type loop struct {
	stmt  *forStmt
	outer *frame
	depth int

	next          iterator
	ahead         []Value
	index         int
	length        int // -1 until known
	previous, now Value
	changedFrom   Value
}

func (s *forStmt) exec(r *renderer, f *frame) flow { return s.run(r, r.eval(s.source, f), f, 0) }

func (s *forStmt) run(r *renderer, source Value, f *frame, depth int) flow {
	r.line = s.line
	r.step(8)
	l := &loop{stmt: s, outer: f, depth: depth, next: r.iterate(source), index: -1, length: -1}
	if s.test != nil {
		l.next = s.passing(r, l.next, f)
	} else if n, sized := size(source); sized {
		l.length = n
	}
	inner := r.frame(s.block.scope, f)
	finishedTurn := false
	for r.line = s.line; l.advance(); r.line = s.line {
		if s.stop != nil && l.length >= 0 && s.stop.isSet(r, inner) { // a generator must still be read
			return proceed
		}
		r.assign(s.target, l.now, inner)
		inner.values[s.loopSlot] = l
		ended := r.run(s.block, inner)
		if ended == breakLoop {
			break
		}
		finishedTurn = finishedTurn || ended == proceed
	}
	// Jinja2 also runs the else block when every turn ended in break or continue.
	if !finishedTurn && s.otherwise.scope != nil {
		return r.run(s.otherwise, r.frame(s.otherwise.scope, f))
	}
	return proceed
}

// passing yields the items that pass the loop's condition.
func (s *forStmt) passing(r *renderer, next iterator, f *frame) iterator {
	inner := r.frame(s.testScope, f)
	return keeping(next, func(item Value) bool {
		r.assign(s.target, item, inner)
		return truth(r.eval(s.test, inner))
	})
}

func (l *loop) peek() (Value, bool) {
	if len(l.ahead) > 0 {
		return l.ahead[0], true
	}
	item, ok := l.next()
	if ok {
		l.ahead = append(l.ahead, item)
	}
	return item, ok
}

func (l *loop) advance() bool {
	var item Value
	var ok bool
	if len(l.ahead) > 0 {
		item, l.ahead = l.ahead[0], l.ahead[1:]
	} else if item, ok = l.next(); !ok {
		return false
	}
	l.index++
	l.previous, l.now = l.now, item
	return true
}

func (l *loop) len(r *renderer) int {
	if l.length < 0 {
		l.ahead = append(l.ahead, r.drain(l.next)...)
		l.length = l.index + 1 + len(l.ahead)
	}
	return l.length
}

func (l *loop) attr(r *renderer, name string) (Value, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "revindex":
		return l.len(r) - l.index, true
	case "revindex0":
		return l.len(r) - l.index - 1, true
	case "length":
		return l.len(r), true
	case "depth":
		return l.depth + 1, true
	case "depth0":
		return l.depth, true
	case "first":
		return l.index == 0, true
	case "last":
		_, more := l.peek()
		return !more, true
	case "previtem":
		return l.previous, l.index > 0
	case "nextitem":
		return l.peek()
	case "cycle":
		return r.method(name, l, loopCycle), true
	case "changed":
		return r.method(name, l, loopChanged), true
	}
	return nil, false
}

func loopCycle(r *renderer, self Value, c call) Value {
	if len(c.positional) == 0 {
		r.fail("loop.cycle has nothing to cycle through; give it values")
	}
	return c.positional[self.(*loop).index%len(c.positional)]
}

func loopChanged(r *renderer, self Value, c call) Value {
	l, values := self.(*loop), r.list(tupleOf, c.positional...)
	changed := !r.equal(l.changedFrom, values)
	l.changedFrom = values
	return changed
}

// recurse runs the loop on other items and returns what it printed.
func (l *loop) recurse(r *renderer, c call) Value {
	if !l.stmt.recursive {
		r.fail("this loop cannot be called; add `recursive` to its for tag")
	}
	source := r.bind(c, 1, "iterable")[0]
	return r.called(func() { l.stmt.run(r, source, l.outer, l.depth+1) })
}
