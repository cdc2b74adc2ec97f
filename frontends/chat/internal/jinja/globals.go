package jinja

var globals = map[string]*builtin{}

func init() {
	for name, run := range map[string]function{
		"cycler":          cyclerGlobal,
		"dict":            func(r *renderer, _ Value, c call) Value { return r.newDict(c) },
		"joiner":          joinerGlobal,
		"lipsum":          unsupported("the function lipsum"),
		"namespace":       func(r *renderer, _ Value, c call) Value { return &namespace{*r.newDict(c)} },
		"raise_exception": raiseGlobal,
		"range":           rangeGlobal,
		"strftime_now":    strftimeGlobal,
	} {
		globals[name] = &builtin{name: name, run: run}
	}
}

func raiseGlobal(r *renderer, _ Value, c call) Value {
	panic(failure{&Raised{r.str(r.bind(c, 1, "message")[0]).s}})
}

func rangeGlobal(r *renderer, _ Value, c call) Value {
	a := r.bind(c, 1, "", "", "")
	if is[absent](a[1]) {
		return r.span(0, a[0], 1)
	}
	return r.span(a[0], a[1], or(a[2], 1))
}

func (r *renderer) span(start, stop, step Value) span {
	bound := func(v Value) int {
		n := r.integer(v, "range")
		if numeric(v) != n {
			r.fail("range got a number of more than 60 bits; use smaller numbers")
		}
		return n
	}
	s := span{bound(start), bound(stop), bound(step)}
	if s.step == 0 {
		r.fail("the step of a range is 0; use another")
	}
	if s.len() > maxRange {
		r.fail("a range of %d items is over the limit of %d; use a shorter one", s.len(), maxRange)
	}
	return s
}

// newDict is Python's dict(source, name=value, ...).
func (r *renderer) newDict(c call) *Dict {
	r.allocate(objectSize)
	d := &Dict{}
	if source := r.bind(call{callee: c.callee, positional: c.positional}, 0, "")[0]; !is[absent](source) {
		r.require(source)
		for _, pair := range r.keyedPairs(source, c.callee) {
			r.store(d, pair[0], pair[1])
		}
	}
	for i, name := range c.names {
		r.store(d, name, c.named[i])
	}
	return d
}

func (r *renderer) namedArguments(c call) *Dict {
	return r.newDict(call{names: c.names, named: c.named})
}

// keyedPairs returns the entries of a dict, or the pairs in a sequence.
func (r *renderer) keyedPairs(v Value, user string) [][]Value {
	if d, ok := v.(*Dict); ok {
		v = &List{items: r.pairs(d)}
	}
	var pairs [][]Value
	for _, item := range r.items(v) {
		pair := r.items(item)
		if len(pair) != 2 {
			r.fail("%s got an item of %d values, but needs pairs", user, len(pair))
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

func joinerGlobal(r *renderer, _ Value, c call) Value {
	separator, used := or(r.bind(c, 0, "sep")[0], newText(", ")), false
	r.allocate(2 * objectSize)
	return r.method("joiner", nil, simple(func(*renderer, Value) Value {
		if used {
			return separator
		}
		used = true
		return emptyText
	}))
}

type cycler struct {
	items []Value
	at    int
}

func cyclerGlobal(r *renderer, _ Value, c call) Value {
	if len(c.positional) == 0 || len(c.names) > 0 {
		r.fail("cycler needs values, without names, to cycle through")
	}
	return &cycler{items: r.list(tupleOf, c.positional...).items}
}

func (c *cycler) attr(r *renderer, name string) (Value, bool) {
	switch name {
	case "current":
		return c.items[c.at], true
	case "items":
		return &List{items: c.items, kind: tupleOf}, true
	case "pos":
		return c.at, true
	case "next":
		return r.method(name, c, simple(func(*renderer, Value) Value {
			item := c.items[c.at]
			c.at = (c.at + 1) % len(c.items)
			return item
		})), true
	case "reset":
		return r.method(name, c, simple(func(*renderer, Value) Value {
			c.at = 0
			return nil
		})), true
	}
	return nil, false
}
