package jinja

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// compare applies one of == != < <= > >= in and not in.
func (r *renderer) compare(operator string, a, b Value) bool {
	switch operator {
	case "==":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "in":
		return r.contains(b, a)
	case "not in":
		return !r.contains(b, a)
	}
	order, ordered := r.order(a, b)
	if order == 0 {
		return ordered && len(operator) == 2
	}
	return order < 0 == (operator[0] == '<')
}

// order returns the sign of a - b, or false if one of them is NaN.
func (r *renderer) order(a, b Value) (int, bool) {
	switch a := a.(type) {
	case *Text:
		if b, ok := b.(*Text); ok {
			r.scan(min(len(a.s), len(b.s)))
			return strings.Compare(a.s, b.s), true
		}
	case *List:
		if b, ok := b.(*List); ok && !a.isView() && a.plainKind() == b.plainKind() {
			r.enter()
			defer r.leave()
			for i := range min(len(a.items), len(b.items)) {
				if r.step(1); !r.equal(a.items[i], b.items[i]) {
					return r.order(a.items[i], b.items[i])
				}
			}
			return cmp.Compare(len(a.items), len(b.items)), true
		}
	}
	if !isNumber(a) || !isNumber(b) {
		r.require(a, b)
		r.fail("cannot order %s and %s; compare values of one type", typeName(a), typeName(b))
	}
	return r.orderNumbers(numeric(a), numeric(b))
}

func (r *renderer) orderNumbers(a, b Value) (int, bool) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), true
		}
	}
	// An integer reads as 0 here, which is enough to compare it with an infinity.
	x, xFloat := a.(float64)
	y, yFloat := b.(float64)
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return 0, false
	case xFloat && yFloat || !isFinite(x) || !isFinite(y):
		return cmp.Compare(x, y), true
	}
	p, q := exact(a), exact(b)
	r.step(20 + (p.Num().BitLen()+q.Num().BitLen())/64)
	return p.Cmp(q), true
}

func (r *renderer) equal(a, b Value) bool {
	switch a := a.(type) {
	case *Text:
		b, ok := b.(*Text)
		if !ok || len(a.s) != len(b.s) {
			return false
		}
		r.scan(len(a.s))
		return a.s == b.s
	case *List:
		b, ok := b.(*List)
		return ok && (a == b || r.equalLists(a, b))
	case *Dict:
		b, ok := b.(*Dict)
		return ok && (a == b || r.equalDicts(a, b))
	case span:
		b, ok := b.(span)
		n := a.len()
		return ok && n == b.len() && (n == 0 || a.start == b.start && (n == 1 || a.step == b.step))
	case *undefined:
		return isUndefined(b)
	}
	if isNumber(a) && isNumber(b) {
		order, ordered := r.orderNumbers(numeric(a), numeric(b))
		return ordered && order == 0
	}
	return a == b
}

func (r *renderer) equalLists(a, b *List) bool {
	if a.plainKind() != b.plainKind() || a.kind == valuesOf || len(a.items) != len(b.items) {
		return false
	}
	r.enter()
	defer r.leave()
	if a.isView() { // keys and items are sets
		return !slices.ContainsFunc(a.items, func(item Value) bool { return !r.contains(b, item) })
	}
	r.step(len(a.items))
	return slices.EqualFunc(a.items, b.items, r.equal)
}

func (r *renderer) equalDicts(a, b *Dict) bool {
	if len(a.keys) != len(b.keys) {
		return false
	}
	r.enter()
	defer r.leave()
	for i, key := range a.keys {
		r.step(1)
		if other, ok := b.get(r.hashKey(key)); !ok || !r.equal(a.values[i], other) {
			return false
		}
	}
	return true
}

func (r *renderer) contains(container, item Value) bool {
	switch container := container.(type) {
	case *Text:
		return r.search(container.s, r.text(item, "`in` on a string").s, false) >= 0
	case *Dict:
		return container.Has(r.hashKey(item))
	case *List:
		if container.kind == keysOf {
			r.hashKey(item) // refuses what cannot be a key
		}
	}
	if !iterable(container) {
		r.wrongType(container, "`in`", "a list, a dict or a string")
	}
	next := r.iterate(container)
	for other, ok := next(); ok; other, ok = next() {
		if r.equal(other, item) {
			return true
		}
	}
	return false
}

// sorted returns items in the order of their keys. Equal items keep their order, also in reverse.
func (r *renderer) sorted(items []Value, key func(Value) Value, reverse bool) []Value {
	r.allocate(3 * slotSize * len(items))
	pairs := make([][2]Value, len(items))
	for i, item := range items {
		pairs[i] = [2]Value{key(item), item}
	}
	slices.SortStableFunc(pairs, func(a, b [2]Value) int {
		r.step(4)
		order, _ := r.order(a[0], b[0])
		if reverse {
			return -order
		}
		return order
	})
	result := make([]Value, len(items))
	for i, pair := range pairs {
		result[i] = pair[1]
	}
	return result
}
