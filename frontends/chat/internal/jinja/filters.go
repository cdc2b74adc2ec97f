package jinja

import (
	"math"
	"strings"
)

var filters map[string]function

func init() {
	filters = map[string]function{
		"abs":            simple(absFilter),
		"attr":           attrFilter,
		"batch":          batchFilter,
		"capitalize":     onText(capitalize),
		"center":         centerFilter,
		"count":          simple(lengthFilter),
		"d":              defaultFilter,
		"default":        defaultFilter,
		"dictsort":       dictSortFilter,
		"e":              simple((*renderer).escape),
		"escape":         simple((*renderer).escape),
		"filesizeformat": fileSizeFilter,
		"first":          simple(firstFilter),
		"float":          floatFilter,
		"forceescape":    onText(func(r *renderer, t *Text) *Text { return r.escape(t.withMarkup(false)) }),
		"format":         formatFilter,
		"groupby":        groupByFilter,
		"indent":         indentFilter,
		"int":            intFilter,
		"items":          simple(itemsFilter),
		"join":           joinFilter,
		"last":           simple(func(r *renderer, v Value) Value { return firstFilter(r, r.reversed(v)) }),
		"length":         simple(lengthFilter),
		"list":           simple(listFilter),
		"lower":          onText(toLower.of),
		"map":            mapFilter,
		"max":            extremeFilter(">"),
		"min":            extremeFilter("<"),
		"reject":         selectFilter(false, false),
		"rejectattr":     selectFilter(false, true),
		"replace":        replaceFilter,
		"reverse":        simple(reverseFilter),
		"round":          roundFilter,
		"safe":           onText(func(_ *renderer, t *Text) *Text { return t.withMarkup(true) }),
		"select":         selectFilter(true, false),
		"selectattr":     selectFilter(true, true),
		"slice":          sliceFilter,
		"sort":           sortFilter,
		"string":         simple((*renderer).str),
		"sum":            sumFilter,
		"title":          onText(titleFilter),
		"tojson":         toJSON,
		"trim":           trimFilter,
		"truncate":       truncateFilter,
		"unique":         uniqueFilter,
		"upper":          onText(toUpper.of),
		"urlencode":      simple(urlEncodeFilter),
		"wordcount":      onText(wordCountFilter),
		"wordwrap":       wordWrapFilter,
	}
}

func defaultFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "default_value", "boolean")
	if isUndefined(v) || flag(a[1]) && !truth(v) {
		return or(a[0], emptyText)
	}
	return v
}

func attrFilter(r *renderer, v Value, c call) Value {
	name := r.text(r.bind(c, 1, "name")[0], c.callee)
	if found, ok := r.attr(v, name.s); ok {
		return found
	}
	return r.missing(v, name)
}

func absFilter(r *renderer, v Value) Value {
	if f, ok := v.(float64); ok {
		return math.Abs(f)
	}
	v = r.number(v, "abs")
	return r.binary("*", v, choose(r.compare("<", v, 0), -1, 1))
}

func intFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "default", "base")
	r.require(v)
	if t, ok := v.(*Text); ok {
		r.step(20 + 4*len(t.s))
		if n, ok := parseInt(t.s, r.integer(or(a[1], 10), c.callee)); ok {
			return n
		}
		if f, ok := parseFloat(t.s); ok && isFinite(f) {
			v = f
		}
	}
	if f, _ := v.(float64); !isNumber(v) || math.IsNaN(f) {
		return or(a[0], 0)
	}
	return r.toInteger(v)
}

func floatFilter(r *renderer, v Value, c call) Value {
	fallback := or(r.bind(c, 0, "default")[0], 0.0)
	if f, ok := r.asFloat(v); ok {
		return f
	}
	return fallback
}

// asFloat is Python's float(v).
func (r *renderer) asFloat(v Value) (float64, bool) {
	r.require(v)
	if t, ok := v.(*Text); ok {
		r.step(20 + 4*len(t.s))
		return parseFloat(t.s)
	}
	if isNumber(v) {
		return r.toFloat(v), true
	}
	return 0, false
}

func roundFilter(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "precision", "method")
	v = r.number(v, c.callee)
	method := r.text(or(a[1], newText("common")), c.callee).s
	switch {
	case method == "common" && a[0] == nil:
		return r.toInteger(r.round(v, 0))
	case method == "common":
		return r.round(v, r.integer(or(a[0], 0), c.callee))
	case method != "ceil" && method != "floor":
		r.fail("round got the method %s, but needs common, ceil or floor", excerpt(method))
	}
	scale := r.binary("**", 10, or(a[0], 0))
	scaled := r.binary("*", v, scale)
	if f, ok := scaled.(float64); ok {
		scaled = r.toInteger(choose(method == "ceil", math.Ceil, math.Floor)(f))
	}
	return r.binary("/", scaled, scale)
}

func fileSizeFilter(r *renderer, v Value, c call) Value {
	binary := flag(r.bind(c, 0, "binary")[0])
	bytes, ok := r.asFloat(v)
	if !ok {
		r.wrongType(v, c.callee, "a number")
	}
	base := choose(binary, 1024.0, 1000.0)
	if bytes < base {
		return r.concat(r.str(r.toInteger(bytes)), newText(choose(bytes == 1, " Byte", " Bytes")))
	}
	units := strings.Fields(choose(binary, "KiB MiB GiB TiB PiB EiB ZiB YiB", "kB MB GB TB PB EB ZB YB"))
	next := base * base
	for ; bytes >= next && len(units) > 1; next *= base {
		units = units[1:]
	}
	return r.percent(newText("%.1f "+units[0]), base*bytes/next)
}
