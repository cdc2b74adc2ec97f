package jinja

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"
)

// str is Python's str(v), which is how {{ v }} prints.
func (r *renderer) str(v Value) *Text {
	switch v := v.(type) {
	case *Text:
		return v
	case *undefined:
		return emptyText
	}
	return r.repr(v)
}

func (r *renderer) repr(v Value) *Text {
	b := r.builder()
	b.repr(v)
	return b.done()
}

func (b *builder) repr(v Value) {
	b.r.enter()
	defer b.r.leave()
	b.r.step(4)
	switch v := v.(type) {
	case nil:
		b.trusted("None")
	case bool:
		b.trusted(choose(v, "True", "False"))
	case int:
		b.trusted(strconv.Itoa(v))
	case *big.Int:
		b.r.step(v.BitLen() / 4)
		b.trusted(v.String())
	case float64:
		b.trusted(floatRepr(v))
	case *undefined:
		b.trusted("Undefined")
	case *Text:
		b.trusted(choose(v.markup, "Markup(", ""))
		b.reprText(v)
		b.trusted(choose(v.markup, ")", ""))
	case *List:
		b.reprList(v)
	case *Dict:
		b.trusted("{")
		for i, key := range v.keys {
			b.trusted(choose(i > 0, ", ", ""))
			b.repr(key)
			b.trusted(": ")
			b.repr(v.values[i])
		}
		b.trusted("}")
	case span:
		b.trusted(fmt.Sprintf("range(%d, %d%s)", v.start, v.stop, choose(v.step != 1, ", "+strconv.Itoa(v.step), "")))
	case *namespace:
		b.trusted("<Namespace ")
		b.repr(&v.fields)
		b.trusted(">")
	case *macro:
		b.trusted("<Macro '" + v.name + "'>")
	case *loop:
		b.trusted(fmt.Sprintf("<LoopContext %d/%d>", v.index+1, v.len(b.r)))
	case *generator:
		b.r.fail("cannot print a generator, which Python shows as an address; add |list or |join")
	default:
		b.r.fail("cannot print a %s, which Python shows as an address; call it, or write x['key'] for a key", typeName(v))
	}
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func (b *builder) reprList(l *List) {
	opener, closer := "[", "]"
	if l.isTuple() {
		opener, closer = "(", choose(len(l.items) == 1, ",)", ")")
	} else if l.isView() {
		opener, closer = typeName(l)+"([", "])"
	}
	b.trusted(opener)
	for i, item := range l.items {
		b.trusted(choose(i > 0, ", ", ""))
		b.repr(item)
	}
	b.trusted(closer)
}

func (b *builder) reprText(t *Text) {
	quote := choose(strings.Contains(t.s, "'") && !strings.Contains(t.s, `"`), '"', '\'')
	b.trusted(string(quote))
	b.escaped(t, func(c rune) string {
		switch {
		case c == quote || c == '\\':
			return `\` + string(c)
		case c == '\n':
			return `\n`
		case c == '\r':
			return `\r`
		case c == '\t':
			return `\t`
		case !unicode.IsPrint(c):
			return `\` + hexEscape(c)
		}
		return ""
	})
	b.trusted(string(quote))
}

// hexEscape is Python's escape of c, less its backslash.
func hexEscape(c rune) string {
	switch {
	case c < 0x100:
		return fmt.Sprintf("x%02x", c)
	case c < 0x10000:
		return fmt.Sprintf("u%04x", c)
	}
	return fmt.Sprintf("U%08x", c)
}

// ascii is repr with every other character escaped.
func (r *renderer) ascii(v Value) *Text {
	b := r.builder()
	b.escaped(r.repr(v), func(c rune) string {
		if c > unicode.MaxASCII {
			return `\` + hexEscape(c)
		}
		return ""
	})
	return b.done()
}

var htmlEscapes = [...]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '\'': "&#39;", '"': "&#34;"}

// escape makes v safe for HTML, unless it is marked so already.
func (r *renderer) escape(v Value) *Text {
	t := r.str(v)
	if t.markup {
		return t
	}
	b := r.builder()
	b.escaped(t, func(c rune) string {
		if int(c) < len(htmlEscapes) {
			return htmlEscapes[c]
		}
		return ""
	})
	return b.done().withMarkup(true)
}

// escapeFor escapes v if it is to become part of markup.
func (r *renderer) escapeFor(host, v *Text) *Text {
	if host.markup {
		return r.escape(v)
	}
	return v
}
