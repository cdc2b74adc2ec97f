package jinja

type statement interface {
	exec(r *renderer, f *frame) flow
}

// flow says how a statement ended. It is also the break or continue statement itself.
type flow uint8

const (
	proceed flow = iota
	breakLoop
	continueLoop
)

func (s flow) exec(*renderer, *frame) flow { return s }

// block is a body with a scope of its own.
type block struct {
	scope *scope
	body  []statement
}

func (r *renderer) exec(body []statement, f *frame) flow {
	for _, s := range body {
		r.enter()
		ended := s.exec(r, f)
		r.leave()
		if ended != proceed {
			return ended
		}
	}
	return proceed
}

// run runs b in f, whose parameters are set.
func (r *renderer) run(b block, f *frame) flow {
	r.reset(b.scope, f)
	return r.exec(b.body, f)
}

// capture runs b and returns what it printed.
func (r *renderer) capture(b block, f *frame) (printed *Text, ended flow) {
	printed = r.divert(func() { ended = r.run(b, f) })
	return printed, ended
}

func (r *renderer) divert(print func()) *Text {
	outer := r.out
	r.out = r.builder()
	print()
	printed := r.out.done()
	r.out = outer
	return printed
}

type dataStmt struct {
	line int
	text string
}

func (s *dataStmt) exec(r *renderer, _ *frame) flow {
	r.line = s.line
	r.out.trusted(s.text)
	return proceed
}

type printStmt struct {
	line  int
	value expr
}

func (s *printStmt) exec(r *renderer, f *frame) flow {
	v := r.eval(s.value, f)
	r.line = s.line
	r.out.write(r.str(v))
	return proceed
}

type branch struct {
	test expr
	body []statement
}

type ifStmt struct {
	branches  []branch
	otherwise []statement
}

func (s *ifStmt) exec(r *renderer, f *frame) flow {
	for _, b := range s.branches {
		if truth(r.eval(b.test, f)) {
			return r.exec(b.body, f)
		}
	}
	return r.exec(s.otherwise, f)
}

// target is the left side of an assignment: a name, a field of a namespace, or several targets.
type target struct {
	name  string
	slot  int
	owner *nameExpr
	field *Text
	parts []*target
}

func (r *renderer) assign(t *target, v Value, f *frame) {
	switch {
	case t.parts != nil:
		items := r.items(v)
		if len(items) != len(t.parts) {
			r.fail("cannot unpack %d values into %d names; the counts must agree", len(items), len(t.parts))
		}
		for i, part := range t.parts {
			r.assign(part, items[i], f)
		}
	case t.field != nil:
		ns, ok := t.owner.eval(r, f).(*namespace)
		if !ok {
			r.fail("cannot set a field of %s, which is not a namespace; make it with namespace()", excerpt(t.name))
		}
		r.store(&ns.fields, t.field, v)
	default:
		f.values[t.slot] = v
	}
}

type setStmt struct {
	line   int
	target *target
	value  expr
}

func (s *setStmt) exec(r *renderer, f *frame) flow {
	v := r.eval(s.value, f)
	r.line = s.line
	r.assign(s.target, v, f)
	return proceed
}

// captureStmt is a set block, or a filter block if it has no target.
type captureStmt struct {
	line    int
	target  *target
	filters []*filterExpr
	block   block
}

func (s *captureStmt) exec(r *renderer, f *frame) flow {
	inner := r.frame(s.block.scope, f)
	printed, ended := r.capture(s.block, inner)
	if ended != proceed {
		return ended
	}
	var v Value = printed
	for _, filter := range s.filters {
		v = filter.apply(r, v, inner)
	}
	r.line = s.line
	if s.target != nil {
		r.assign(s.target, v, f)
	} else {
		r.out.write(r.text(v, "a filter block"))
	}
	return proceed
}

type withStmt struct {
	line    int
	targets []*target
	values  []expr
	block   block
}

func (s *withStmt) exec(r *renderer, f *frame) flow {
	inner := r.frame(s.block.scope, f)
	for i, t := range s.targets {
		v := r.eval(s.values[i], f)
		r.line = s.line
		r.assign(t, v, inner)
	}
	return r.run(s.block, inner)
}
