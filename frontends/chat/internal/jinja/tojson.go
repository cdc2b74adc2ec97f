package jinja

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"unicode"
	"unicode/utf16"
)

// jsonWriter is Python's json.dumps, which transformers puts in place of Jinja2's own tojson.
type jsonWriter struct {
	*builder
	asciiOnly, sortKeys bool
	indent              *Text // nil for one line
	comma, colon        *Text
}

func toJSON(r *renderer, v Value, c call) Value {
	a := r.bind(c, 0, "ensure_ascii", "indent", "separators", "sort_keys")
	w := jsonWriter{builder: r.builder(), asciiOnly: flag(a[0]), sortKeys: flag(a[3]), comma: newText(", "), colon: newText(": ")}
	if given(a[1]) {
		w.indent, w.comma = r.indentation(a[1]), newText(",")
	}
	if given(a[2]) {
		separators := r.items(a[2])
		if len(separators) != 2 {
			r.fail("tojson got %d separators, but needs 2", len(separators))
		}
		w.comma, w.colon = r.text(separators[0], "separators"), r.text(separators[1], "separators")
	}
	w.value(v, 0)
	return w.done()
}

// indentation reads an argument that is a string, or a number of spaces.
func (r *renderer) indentation(v Value) *Text {
	if t, ok := v.(*Text); ok {
		return t
	}
	b := r.builder()
	b.repeat(oneSpace, r.integer(v, "indent"))
	return b.done()
}

func (w jsonWriter) value(v Value, level int) {
	w.r.enter()
	defer w.r.leave()
	switch v := v.(type) {
	case *Text:
		w.quote(v)
		return
	case *Dict:
		keys := v.keys
		if w.sortKeys {
			keys = w.r.sorted(keys, identity, false)
		}
		w.container("{", "}", keys, level, func(key Value) {
			if t, ok := key.(*Text); ok {
				w.quote(t)
			} else {
				w.quote(newText(w.scalar(key)))
			}
			w.write(w.colon)
			value, _ := v.get(w.r.hashKey(key))
			w.value(value, level+1)
		})
		return
	case *List:
		if !v.isView() {
			w.container("[", "]", v.items, level, func(item Value) { w.value(item, level+1) })
			return
		}
	}
	w.trusted(w.scalar(v))
}

func (w jsonWriter) container(opener, closer string, items []Value, level int, write func(Value)) {
	w.trusted(opener)
	for i, item := range items {
		w.r.step(2)
		if i > 0 {
			w.write(w.comma)
		}
		w.newline(level + 1)
		write(item)
	}
	if len(items) > 0 {
		w.newline(level)
	}
	w.trusted(closer)
}

func (w jsonWriter) newline(level int) {
	if w.indent != nil {
		w.trusted("\n")
		w.repeat(w.indent, level)
	}
}

func (w jsonWriter) scalar(v Value) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool:
		return choose(v, "true", "false")
	case int, *big.Int:
		return w.r.repr(v).s
	case float64:
		if math.IsNaN(v) {
			return "NaN"
		}
		w.r.step(8)
		return strings.Replace(floatRepr(v), "inf", "Infinity", 1)
	}
	w.r.wrongType(v, "tojson", "a list, a dict, a string, a number, a boolean or none")
	return ""
}

func (w jsonWriter) quote(t *Text) {
	w.trusted(`"`)
	w.escaped(t, func(c rune) string {
		if c >= ' ' && c != '"' && c != '\\' && (c < unicode.MaxASCII || !w.asciiOnly) {
			return ""
		}
		if i := strings.IndexRune("\"\\\b\f\n\r\t", c); i >= 0 {
			return `\"\\\b\f\n\r\t`[2*i : 2*i+2]
		}
		if c > 0xffff {
			high, low := utf16.EncodeRune(c)
			return fmt.Sprintf(`\u%04x\u%04x`, high, low)
		}
		return fmt.Sprintf(`\u%04x`, c)
	})
	w.trusted(`"`)
}
