package jinja

import (
	"slices"
	"strings"
)

func identity(v Value) Value { return v }

func lengthFilter(r *renderer, v Value) int {
	if l, ok := v.(*loop); ok {
		return l.len(r)
	}
	n, sized := size(v)
	if !sized {
		r.wrongType(v, "length", "a list, a dict or a string"+choose(is[*generator](v), "; add |list before it", ""))
	}
	return n
}

func listFilter(r *renderer, v Value) Value {
	if list, ok := v.(*List); ok && list.kind == listOf {
		return list
	}
	return &List{items: r.items(v)}
}

var noItem = &undefined{why: "the sequence is empty, so it has no such item; test it first"}

func firstFilter(r *renderer, v Value) Value {
	if item, ok := r.iterate(v)(); ok {
		return item
	}
	return noItem
}

func (r *renderer) reversed(v Value) *generator {
	n, sized := size(v)
	if !sized {
		r.wrongType(v, "going backwards", "a list, a dict or a string")
	}
	if d, ok := v.(*Dict); ok {
		v = &List{items: d.keys}
	} else if l, ok := v.(*List); ok {
		v = &List{items: l.items}
	}
	return r.generator(r.counted(n, func(i int) Value { return r.getItem(v, n-1-i) }))
}

func reverseFilter(r *renderer, v Value) Value {
	switch v.(type) {
	case *Text:
		return r.slice(v, nil, nil, -1)
	case *generator:
		return r.slice(listFilter(r, v), nil, nil, -1)
	}
	return r.reversed(v)
}

// lazy makes a generator that calls start only when it is first read, as Python's do. An error in
// its arguments shows only then.
func (r *renderer) lazy(start func() iterator) *generator {
	var next iterator
	return r.generator(func() (Value, bool) {
		if next == nil {
			next = start()
		}
		return next()
	})
}

func itemsFilter(r *renderer, v Value) Value {
	return r.lazy(func() iterator {
		if isUndefined(v) {
			return r.each(nil)
		}
		return r.each(r.pairs(r.dict(v, "items")))
	})
}

// getter reads the attribute argument of a filter: a key, or a path such as "function.name".
// What is undefined becomes fallback, if that is given.
func (r *renderer) getter(attribute, fallback Value) func(Value) Value {
	var path []Value
	if t, ok := attribute.(*Text); ok {
		r.walk(len(t.s))
		for part := range strings.SplitSeq(t.s, ".") {
			r.allocate(objectSize)
			path = r.push(path, pathKey(part))
		}
	} else if given(attribute) {
		path = []Value{attribute}
	}
	return func(v Value) Value {
		r.step(len(path))
		for _, key := range path {
			if v = r.getItem(v, key); given(fallback) && isUndefined(v) {
				v = fallback
			}
		}
		return v
	}
}

// sortKey is get, with strings in lower case unless caseSensitive is true.
func (r *renderer) sortKey(get func(Value) Value, caseSensitive Value) func(Value) Value {
	return func(v Value) Value {
		v = get(v)
		if t, ok := v.(*Text); ok && !flag(caseSensitive) {
			return toLower.of(r, t)
		}
		return v
	}
}

func joinFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "d", "attribute")
	get := r.getter(a[1], nil)
	return r.join(r.items(v), r.str(or(a[0], emptyText)), func(item Value) *Text { return r.str(get(item)) })
}

func sumFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "attribute", "start")
	get, total := r.getter(a[0], nil), or(a[1], 0)
	if is[*Text](total) {
		r.fail("sum cannot add strings; use join")
	}
	for _, item := range r.items(v) {
		total = r.binary("+", total, get(item))
	}
	return total
}

func extremeFilter(operator string) function {
	return func(r *renderer, v Value, c call) Value {
		a := r.bind(c, 0, "case_sensitive", "attribute")
		key := r.sortKey(r.getter(a[1], nil), a[0])
		var best, bestKey Value = noItem, nil
		for i, item := range r.items(v) {
			if k := key(item); i == 0 || r.compare(operator, k, bestKey) {
				best, bestKey = item, k
			}
		}
		return best
	}
}

func sortFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "reverse", "case_sensitive", "attribute")
	attributes := []Value{a[2]}
	if t, ok := a[2].(*Text); ok {
		attributes = r.split(t, ",", -1, false)
	}
	var keys []func(Value) Value
	for _, attribute := range attributes {
		keys = append(keys, r.sortKey(r.getter(attribute, nil), a[1]))
	}
	return &List{items: r.sorted(r.items(v), func(item Value) Value {
		values := make([]Value, len(keys))
		for i, key := range keys {
			values[i] = key(item)
		}
		return r.list(listOf, values...)
	}, flag(a[0]))}
}

func dictSortFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "case_sensitive", "by", "reverse")
	by := r.text(or(a[1], newText("key")), c.callee).s
	side := slices.Index([]string{"key", "value"}, by)
	if side < 0 {
		r.fail("dictsort got by=%s, but needs key or value", excerpt(by))
	}
	return &List{items: r.sorted(r.pairs(r.dict(v, c.callee)), r.sortKey(r.getter(side, nil), a[0]), flag(a[2]))}
}

func groupByFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 1, "attribute", "default", "case_sensitive")
	get := r.getter(a[0], a[1])
	key := r.sortKey(get, a[2])
	var groups []Value
	for items := r.sorted(r.items(v), key, false); len(items) > 0; {
		shared, n := key(items[0]), 1
		for n < len(items) && r.equal(shared, key(items[n])) {
			n++
		}
		groups = r.push(groups, r.list(groupOf, get(items[0]), r.list(listOf, items[:n]...)))
		items = items[n:]
	}
	return &List{items: groups}
}

// keeping yields the items of next that pass.
func keeping(next iterator, passes func(Value) bool) iterator {
	return func() (Value, bool) {
		for item, ok := next(); ok; item, ok = next() {
			if passes(item) {
				return item, true
			}
		}
		return nil, false
	}
}

func uniqueFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "case_sensitive", "attribute")
	return r.lazy(func() iterator {
		key, seen := r.sortKey(r.getter(a[1], nil), a[0]), &Dict{}
		return keeping(r.iterate(v), func(item Value) bool {
			before := len(seen.keys)
			r.store(seen, key(item), nil)
			return len(seen.keys) > before
		})
	})
}

// byName returns the filter or test that the first argument of c names, applied to the others.
func (r *renderer) byName(kind string, table map[string]function, c call) func(Value) Value {
	if len(c.positional) == 0 {
		r.fail("%s lacks the name of a %s; give one", c.callee, kind)
	}
	c.callee, c.positional = r.text(c.positional[0], c.callee).s, c.positional[1:]
	run := table[c.callee]
	if run == nil {
		run = unsupported("the " + kind + " " + excerpt(c.callee))
	}
	return func(v Value) Value {
		r.step(2)
		return run(r, v, c)
	}
}

func mapFilter(r *renderer, v Value, c call) Value {
	return r.lazy(func() iterator {
		if !truth(v) {
			return r.each(nil)
		}
		var apply func(Value) Value
		if len(c.positional) == 0 {
			a := r.bind(c, 1, "attribute", "default")
			apply = r.getter(a[0], a[1])
		} else {
			apply = r.byName("filter", filters, c)
		}
		next := r.iterate(v)
		return func() (Value, bool) {
			if item, ok := next(); ok {
				return apply(item), true
			}
			return nil, false
		}
	})
}

func selectFilter(keep, byAttribute bool) function {
	return func(r *renderer, v Value, c call) Value {
		return r.lazy(func() iterator {
			if !truth(v) {
				return r.each(nil)
			}
			get, test, rest := identity, identity, c
			if byAttribute {
				if len(c.positional) == 0 {
					r.fail("%s lacks the name of an attribute; give one", c.callee)
				}
				get, rest.positional = r.getter(c.positional[0], nil), c.positional[1:]
			}
			if len(rest.positional) > 0 {
				test = r.byName("test", tests, rest)
			}
			return keeping(r.iterate(v), func(item Value) bool { return truth(test(get(item))) == keep })
		})
	}
}

func (r *renderer) positive(v Value, c call) int {
	n := r.integer(v, c.callee)
	if n < 1 {
		r.fail("%s got the count %d, but needs at least 1", c.callee, n)
	}
	return n
}

func batchFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 1, "linecount", "fill_with")
	return r.lazy(func() iterator {
		var rows []Value
		n := r.positive(a[0], c)
		for row := range slices.Chunk(r.items(v), n) {
			for given(a[1]) && len(row) < n {
				row = r.push(row, a[1])
			}
			rows = r.push(rows, r.list(listOf, row...))
		}
		return r.each(rows)
	})
}

func sliceFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 1, "slices", "fill_with")
	return r.lazy(func() iterator {
		items, n := r.items(v), r.positive(a[0], c)
		each, longer := len(items)/n, len(items)%n
		return r.counted(n, func(i int) Value {
			column := slices.Clip(items[i*each+min(i, longer) : (i+1)*each+min(i+1, longer)])
			if given(a[1]) && i >= longer {
				column = append(column, a[1])
			}
			return r.list(listOf, column...)
		})
	})
}
