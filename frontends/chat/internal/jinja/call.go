package jinja

import "slices"

// function is a filter, test, method or global. self is the operand or receiver.
type function func(r *renderer, self Value, c call) Value

// call holds the arguments of one call.
type call struct {
	callee     string // for errors
	positional []Value
	names      []*Text
	named      []Value
}

// builtin is a function as a value.
type builtin struct {
	name string
	self Value
	run  function
}

func (r *renderer) method(name string, self Value, run function) *builtin {
	r.step(2)
	return &builtin{name, self, run}
}

func unsupported(what string) function {
	return func(r *renderer, _ Value, _ call) Value {
		r.unsupported(what)
		return nil
	}
}

// argumentList is the arguments as the source writes them.
type argumentList struct {
	positional      []expr
	names           []*Text
	named           []expr
	spread, mapping expr // after * and **
}

func (a *argumentList) eval(r *renderer, f *frame) call {
	c := call{positional: r.evalAll(a.positional, f), names: a.names}
	if a.spread != nil {
		c.positional = append(c.positional, r.items(r.eval(a.spread, f))...)
	}
	c.named = r.evalAll(a.named, f)
	if a.mapping != nil {
		d := r.dict(r.eval(a.mapping, f), "**")
		r.step(len(d.keys) + len(a.names))
		for _, name := range a.names {
			if d.Has(name.s) {
				r.fail("the argument %s is given twice; remove one", excerpt(name.s))
			}
		}
		c.names, c.named = slices.Clone(c.names), append(c.named, d.values...)
		for _, key := range d.keys {
			c.names = append(c.names, r.text(key, "the name of an argument"))
		}
	}
	return c
}

func (r *renderer) call(callee Value, c call) Value {
	switch callee := callee.(type) {
	case *builtin:
		c.callee = callee.name
		r.step(2)
		return callee.run(r, callee.self, c)
	case *macro:
		return callee.call(r, c)
	case *loop:
		c.callee = "loop"
		return callee.recurse(r, c)
	}
	r.require(callee)
	r.fail("cannot call %s; only macros, methods and functions take arguments", typeName(callee))
	return nil
}

// absent stands for an argument that was not given.
type absent struct{}

// or returns v, or fallback if v was not given.
func or(v, fallback Value) Value {
	if is[absent](v) {
		return fallback
	}
	return v
}

// given reports whether an argument that defaults to None has another value.
func given(v Value) bool { return or(v, nil) != nil }

// flag reads an argument that defaults to false.
func flag(v Value) bool { return truth(or(v, false)) }

// bind returns a value for each parameter, of which the first few are required.
// A parameter called "" cannot be given by name.
func (r *renderer) bind(c call, required int, parameters ...string) (values [5]Value) {
	if len(c.positional) > len(parameters) {
		r.fail("%s got %d arguments but takes at most %d", c.callee, len(c.positional), len(parameters))
	}
	for i := copy(values[:], c.positional); i < len(parameters); i++ {
		values[i] = absent{}
	}
	for j, name := range c.names {
		i := slices.Index(parameters, name.s)
		if i < 0 || !is[absent](values[i]) {
			r.fail("%s got an unknown or repeated argument %s; remove it", c.callee, excerpt(name.s))
		}
		values[i] = c.named[j]
	}
	for i := range required {
		if is[absent](values[i]) {
			r.fail("%s lacks argument %d; it needs %d", c.callee, i+1, required)
		}
	}
	return values
}

// simple makes a function that takes no arguments.
func simple[T any](run func(r *renderer, self Value) T) function {
	return func(r *renderer, self Value, c call) Value {
		r.bind(c, 0)
		return run(r, self)
	}
}

func (r *renderer) wrongType(v Value, user, wanted string) {
	r.require(v)
	r.fail("%s got %s, but needs %s", user, typeName(v), wanted)
}

func (r *renderer) text(v Value, user string) *Text {
	t, ok := v.(*Text)
	if !ok {
		r.wrongType(v, user, "a string")
	}
	return t
}

func (r *renderer) dict(v Value, user string) *Dict {
	d, ok := v.(*Dict)
	if !ok {
		r.wrongType(v, user, "a dict")
	}
	return d
}

// macroDef is a macro in the source. Its parameters are the first slots of its scope.
type macroDef struct {
	name      string
	arguments *List          // the names of the parameters
	defaults  []expr         // one for each parameter; nil where there is none
	special   map[string]int // the slots of caller, varargs and kwargs, if the body uses them
	block     block
}

type macro struct {
	*macroDef
	outer *frame
}

func (def *macroDef) eval(r *renderer, f *frame) Value {
	r.allocate(objectSize + slotSize*len(f.values)) // the macro keeps f alive
	return &macro{def, f}
}

func (m *macro) call(r *renderer, c call) Value {
	scope := m.block.scope
	f := r.frame(scope, m.outer)
	parameters := f.values[:len(m.defaults)]
	taken := copy(parameters, c.positional)
	for i := taken; i < len(parameters); i++ {
		parameters[i] = absent{}
	}
	if slot, ok := m.special["varargs"]; ok {
		f.values[slot] = r.list(tupleOf, c.positional[taken:]...)
	} else if taken < len(c.positional) {
		r.fail("the macro %s got %d arguments but takes at most %d", excerpt(m.name), len(c.positional), taken)
	}
	m.bindNamed(r, c, f, taken)

	var omitted []int
	for i, v := range parameters {
		if is[absent](v) {
			parameters[i], omitted = scope.slots[i].unset, append(omitted, i)
		}
	}
	return r.called(func() {
		r.reset(scope, f)
		for _, i := range omitted {
			if m.defaults[i] != nil {
				parameters[i] = r.eval(m.defaults[i], f)
			}
		}
		r.exec(m.block.body, f)
	})
}

var noCaller = &undefined{why: "there is no caller; use this macro in a {% call %} block"}

func (m *macro) bindNamed(r *renderer, c call, f *frame, taken int) {
	callerSlot, takesCaller := m.special["caller"]
	if takesCaller {
		f.values[callerSlot] = noCaller
	}
	var extra *Dict
	if slot, ok := m.special["kwargs"]; ok {
		extra = &Dict{}
		f.values[slot] = extra
	}
	for j, name := range c.names {
		r.scan(len(name.s))
		switch i, ok := m.block.scope.slotOf[name.s]; {
		case ok && taken <= i && i < len(m.defaults), name.s == "caller" && takesCaller:
			f.values[i] = c.named[j]
		case extra != nil:
			r.store(extra, name, c.named[j])
		default:
			r.fail("the macro %s got an unknown or repeated argument %s; remove it", excerpt(m.name), excerpt(name.s))
		}
	}
}

// called runs the body of a macro or recursive loop and returns what it printed.
func (r *renderer) called(body func()) *Text {
	if r.calls++; r.calls > maxCalls {
		r.fail("calls are nested over the limit of %d; look for endless recursion in the template", maxCalls)
	}
	line := r.line
	r.step(8)
	printed := r.divert(body)
	r.calls--
	r.line = line
	return printed
}

func (m *macro) attr(name string) (Value, bool) {
	uses := func(special string) (Value, bool) {
		_, ok := m.special[special]
		return ok, true
	}
	switch name {
	case "name":
		return newText(m.name), true
	case "arguments":
		return m.arguments, true
	case "caller":
		return uses("caller")
	case "catch_varargs":
		return uses("varargs")
	case "catch_kwargs":
		return uses("kwargs")
	}
	return nil, false
}
