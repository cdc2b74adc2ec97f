package jinja

import "slices"

// A method that is nil would change its receiver, which the sandbox forbids.
var dictMethods, listMethods, sequenceMethods map[string]function

func init() {
	same := simple(func(_ *renderer, self Value) Value { return self }) // nothing can change, so this is a copy
	dictMethods = map[string]function{
		"get":      getMethod,
		"keys":     simple(func(_ *renderer, d Value) Value { return &List{items: d.(*Dict).keys, kind: keysOf} }),
		"values":   simple(func(_ *renderer, d Value) Value { return &List{items: d.(*Dict).values, kind: valuesOf} }),
		"items":    simple(func(r *renderer, d Value) Value { return r.list(itemsOf, r.pairs(d.(*Dict))...) }),
		"copy":     same,
		"fromkeys": fromKeysMethod,
		"clear":    nil, "pop": nil, "popitem": nil, "setdefault": nil, "update": nil,
	}
	sequenceMethods = map[string]function{"index": indexMethod, "count": countItemsMethod}
	listMethods = map[string]function{
		"index": indexMethod, "count": countItemsMethod, "copy": same,
		"append": nil, "clear": nil, "extend": nil, "insert": nil, "pop": nil, "remove": nil, "reverse": nil, "sort": nil,
	}
}

func getMethod(r *renderer, self Value, c call) Value {
	a := r.bind(c, 1, "", "")
	if v, ok := self.(*Dict).get(r.hashKey(a[0])); ok {
		return v
	}
	return or(a[1], nil)
}

func (r *renderer) pairs(d *Dict) []Value {
	r.step(2 * len(d.keys))
	pairs := make([]Value, len(d.keys))
	for i, key := range d.keys {
		pairs[i] = r.list(tupleOf, key, d.values[i])
	}
	return pairs
}

func fromKeysMethod(r *renderer, _ Value, c call) Value {
	a, d := r.bind(c, 1, "", ""), &Dict{}
	for _, key := range r.items(a[0]) {
		r.store(d, key, or(a[1], nil))
	}
	return d
}

func indexMethod(r *renderer, self Value, c call) Value {
	a, items := r.bind(c, 1, "", "", ""), r.items(self)
	s := r.positions(len(items), or(a[1], nil), or(a[2], nil), nil)
	i := slices.IndexFunc(items[s.start:s.start+s.len()], func(item Value) bool { return r.equal(item, a[0]) })
	if i < 0 {
		r.fail("index did not find the value in the list; test with `in` first")
	}
	return s.start + i
}

func countItemsMethod(r *renderer, self Value, c call) Value {
	wanted, count := r.bind(c, 1, "")[0], 0
	for _, item := range r.items(self) {
		if r.equal(item, wanted) {
			count++
		}
	}
	return count
}
