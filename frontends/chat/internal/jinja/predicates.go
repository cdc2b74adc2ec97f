package jinja

import "math/big"

// tests holds what may follow `is`.
var tests map[string]function

func init() {
	tests = map[string]function{
		"boolean":     predicate(is[bool]),
		"callable":    predicate(isCallable),
		"defined":     predicate(func(v Value) bool { return !isUndefined(v) }),
		"divisibleby": func(r *renderer, v Value, c call) Value { return r.leaves(v, r.bind(c, 1, "num")[0], 0) },
		"escaped":     predicate(func(v Value) bool { return is[*Text](v) && v.(*Text).markup }),
		"even":        simple(func(r *renderer, v Value) bool { return r.leaves(v, 2, 0) }),
		"false":       predicate(func(v Value) bool { return v == false }),
		"filter":      simple(func(r *renderer, v Value) bool { return filters[r.hashKey(v)] != nil }),
		"float":       predicate(is[float64]),
		"integer":     predicate(isInteger),
		"iterable":    predicate(func(v Value) bool { return iterable(v) || is[*loop](v) }),
		"lower":       onText(allCased(isLower)),
		"mapping":     predicate(is[*Dict]),
		"none":        predicate(func(v Value) bool { return v == nil }),
		"number":      predicate(isNumber),
		"odd":         simple(func(r *renderer, v Value) bool { return r.leaves(v, 2, 1) }),
		"sameas":      sameAs,
		"sequence":    predicate(isSequence),
		"string":      predicate(is[*Text]),
		"test":        simple(func(r *renderer, v Value) bool { return tests[r.hashKey(v)] != nil }),
		"true":        predicate(func(v Value) bool { return v == true }),
		"undefined":   predicate(isUndefined),
		"upper":       onText(allCased(isUpper)),
	}
	for operator, aliases := range map[string][]string{
		"==": {"eq", "equalto"}, "!=": {"ne"}, "in": nil,
		"<": {"lt", "lessthan"}, "<=": {"le"}, ">": {"gt", "greaterthan"}, ">=": {"ge"},
	} {
		for _, name := range append(aliases, operator) {
			tests[name] = func(r *renderer, v Value, c call) Value {
				return r.compare(operator, v, r.bind(c, 1, choose(operator == "in", "seq", ""))[0])
			}
		}
	}
}

func predicate(test func(Value) bool) function {
	return simple(func(_ *renderer, v Value) bool { return test(v) })
}

func (r *renderer) leaves(v, divisor Value, rest int) bool {
	return r.equal(r.binary("%", v, divisor), rest)
}

func isCallable(v Value) bool {
	return is[*builtin](v) || is[*macro](v) || is[*loop](v) || isUndefined(v)
}

func isSequence(v Value) bool {
	list, isList := v.(*List)
	_, sized := size(v)
	return sized && (!isList || !list.isView())
}

// sameAs is Python's `is`. Where that depends on what Python happens to share, equal strings and
// equal numbers of one type count as the same.
func sameAs(r *renderer, v Value, c call) Value {
	other := r.bind(c, 1, "other")[0]
	switch v.(type) {
	case *Text, *big.Int:
		return typeName(v) == typeName(other) && r.equal(v, other)
	case *undefined:
		return false
	}
	return v == other
}
