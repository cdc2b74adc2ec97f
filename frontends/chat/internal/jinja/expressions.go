package jinja

type expr interface {
	eval(r *renderer, f *frame) Value
}

func (r *renderer) eval(e expr, f *frame) Value {
	r.enter()
	v := e.eval(r, f)
	r.leave()
	return v
}

func (r *renderer) evalAll(items []expr, f *frame) []Value {
	if len(items) == 0 {
		return nil
	}
	values := make([]Value, len(items))
	for i, item := range items {
		values[i] = r.eval(item, f)
	}
	return values
}

type constExpr struct{ value Value }

func (e *constExpr) eval(*renderer, *frame) Value { return e.value }

type listExpr struct {
	kind  listKind
	items []expr
}

func (e *listExpr) eval(r *renderer, f *frame) Value {
	return r.list(e.kind, r.evalAll(e.items, f)...)
}

type dictExpr struct {
	line         int
	keys, values []expr
}

func (e *dictExpr) eval(r *renderer, f *frame) Value {
	r.allocate(objectSize)
	d := &Dict{}
	for i := range e.keys {
		key, value := r.eval(e.keys[i], f), r.eval(e.values[i], f)
		r.line = e.line
		r.store(d, key, value)
	}
	return d
}

type condExpr struct{ test, then, otherwise expr }

func (e *condExpr) eval(r *renderer, f *frame) Value {
	if truth(r.eval(e.test, f)) {
		return r.eval(e.then, f)
	}
	return r.eval(e.otherwise, f)
}

// logicExpr is `or` when a true left side decides it, and `and` when a false one does.
type logicExpr struct {
	decisive    bool
	left, right expr
}

func (e *logicExpr) eval(r *renderer, f *frame) Value {
	if v := r.eval(e.left, f); truth(v) == e.decisive {
		return v
	}
	return r.eval(e.right, f)
}

type notExpr struct{ operand expr }

func (e *notExpr) eval(r *renderer, f *frame) Value { return !truth(r.eval(e.operand, f)) }

type compareExpr struct {
	line      int
	first     expr
	operators []string
	others    []expr
}

func (e *compareExpr) eval(r *renderer, f *frame) Value {
	left := r.eval(e.first, f)
	for i, operator := range e.operators {
		right := r.eval(e.others[i], f)
		r.line = e.line
		if !r.compare(operator, left, right) {
			return false
		}
		left = right
	}
	return true
}

type binaryExpr struct {
	line        int
	operator    string
	left, right expr
}

func (e *binaryExpr) eval(r *renderer, f *frame) Value {
	left, right := r.eval(e.left, f), r.eval(e.right, f)
	r.line = e.line
	return r.binary(e.operator, left, right)
}

type concatExpr struct {
	line  int
	parts []expr
}

func (e *concatExpr) eval(r *renderer, f *frame) Value {
	joined := emptyText
	for i, part := range e.parts {
		v := r.eval(part, f)
		r.line = e.line
		if i == 0 {
			joined = r.str(v)
		} else {
			joined = r.concat(joined, r.str(v))
		}
	}
	return joined
}

type signExpr struct {
	line    int
	sign    string
	operand expr
}

func (e *signExpr) eval(r *renderer, f *frame) Value {
	v := r.eval(e.operand, f)
	r.line = e.line
	if v = r.number(v, "the sign "+e.sign); e.sign == "-" {
		return r.binary("*", v, -1)
	}
	return v
}

type attrExpr struct {
	line  int
	owner expr
	name  *Text
}

func (e *attrExpr) eval(r *renderer, f *frame) Value {
	owner := r.eval(e.owner, f)
	r.line = e.line
	return r.getAttr(owner, e.name)
}

type itemExpr struct {
	line       int
	owner, key expr
}

func (e *itemExpr) eval(r *renderer, f *frame) Value {
	owner, key := r.eval(e.owner, f), r.eval(e.key, f)
	r.line = e.line
	return r.getItem(owner, key)
}

type sliceExpr struct {
	line   int
	owner  expr
	bounds [3]expr
}

func (e *sliceExpr) eval(r *renderer, f *frame) Value {
	owner := r.eval(e.owner, f)
	start, stop, step := r.eval(e.bounds[0], f), r.eval(e.bounds[1], f), r.eval(e.bounds[2], f)
	r.line = e.line
	return r.slice(owner, start, stop, step)
}

type callExpr struct {
	line   int
	callee expr
	args   argumentList
}

func (e *callExpr) eval(r *renderer, f *frame) Value {
	callee := r.eval(e.callee, f)
	c := e.args.eval(r, f)
	r.line = e.line
	return r.call(callee, c)
}

// filterExpr applies a filter or a test.
type filterExpr struct {
	line    int
	name    string
	run     function
	operand expr // nil in a block, whose text is the operand
	args    argumentList
}

func (e *filterExpr) eval(r *renderer, f *frame) Value { return e.apply(r, r.eval(e.operand, f), f) }

func (e *filterExpr) apply(r *renderer, operand Value, f *frame) Value {
	c := e.args.eval(r, f)
	c.callee, r.line = e.name, e.line
	r.step(1)
	return e.run(r, operand, c)
}
