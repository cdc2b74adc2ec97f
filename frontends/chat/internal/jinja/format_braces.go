package jinja

import (
	"regexp"
	"strings"
)

var (
	fieldSyntax = regexp.MustCompile(`(?s)^([^.\[!:{]*)((?:\.[^.\[!:{]+|\[[^\]]+\])*)(?:!([sra]))?(?::(.*))?$`)
	pathSyntax  = regexp.MustCompile(`\.[^.\[]+|\[[^\]]+\]`)
	specSyntax  = regexp.MustCompile(`(?s)^(?:(.)?([<>^=]))?([-+ ]?)(#?)(0?)(\d*)([,_]?)(?:\.(\d+))?([a-zA-Z%]?)$`)
)

// braceFormatter is the state of str.format.
type braceFormatter struct {
	r                   *renderer
	positional          []Value
	named               *Dict
	automatic, numbered int // how many fields were {} and how many like {0}
}

func formatMethod(r *renderer, self Value, c call) Value {
	f := &braceFormatter{r: r, positional: c.positional, named: r.namedArguments(c)}
	return f.format(self.(*Text), 0)
}

func formatMapMethod(r *renderer, self Value, c call) Value {
	f := &braceFormatter{r: r, named: r.dict(r.bind(c, 1, "")[0], c.callee)}
	return f.format(self.(*Text), 0)
}

func (f *braceFormatter) format(format *Text, depth int) *Text {
	r, s := f.r, format.s
	r.walk(len(s))
	b := r.builder()
	for at := 0; at < len(s); {
		n := strings.IndexAny(s[at:], "{}")
		if n < 0 {
			b.writePart(format, at, len(s))
			break
		}
		brace := at + n
		if brace+1 < len(s) && s[brace+1] == s[brace] {
			b.writePart(format, at, brace+1)
			at = brace + 2
			continue
		}
		end := closingBrace(s, brace)
		if end < 0 || depth > 1 {
			r.fail("the format %s has a brace out of place; double it to print it", excerpt(s))
		}
		b.writePart(format, at, brace)
		b.write(r.escapeFor(format, f.field(r.cut(format, brace+1, end).withMarkup(false), depth)))
		at = end + 1
	}
	return b.done().withMarkup(format.markup)
}

func closingBrace(s string, start int) int {
	open := 0
	for i := start; i < len(s) && s[start] == '{'; i++ {
		switch s[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}

func (f *braceFormatter) field(field *Text, depth int) *Text {
	r := f.r
	r.step(30 + 4*len(field.s))
	parts := fieldSyntax.FindStringSubmatch(field.s)
	if parts == nil {
		r.fail("cannot read the format field %s; write {name!r:spec} or a part of that", excerpt(field.s))
	}
	v := f.argument(parts[1])
	for _, part := range pathSyntax.FindAllString(parts[2], -1) {
		if part[0] == '.' {
			v = r.getAttr(v, newText(part[1:]))
		} else {
			v = r.getItem(v, pathKey(part[1:len(part)-1]))
		}
	}
	if parts[3] != "" {
		v = r.convert(v, parts[3][0])
	}
	return r.formatValue(v, f.format(r.cut(field, len(field.s)-len(parts[4]), len(field.s)), depth+1))
}

// pathKey reads a part of a path, where digits are an index.
func pathKey(part string) Value {
	if n, length := leadingNumber(part); length > 0 && length == len(part) {
		return n
	}
	return newText(part)
}

func (f *braceFormatter) argument(name string) Value {
	i, isIndex := pathKey(name).(int)
	if name == "" {
		i, isIndex = f.automatic, true
		f.automatic++
	} else if isIndex {
		f.numbered++
	}
	if f.automatic > 0 && f.numbered > 0 {
		f.r.fail("a format mixes {} with numbered fields; use one kind")
	}
	if isIndex && i < len(f.positional) {
		return f.positional[i]
	}
	v, ok := f.named.get(name)
	if isIndex || !ok {
		f.r.fail("the format field %s has no value; give format one", excerpt("{"+name+"}"))
	}
	return v
}

// formatValue is Python's format(v, text).
func (r *renderer) formatValue(v Value, text *Text) *Text {
	if text.s == "" {
		return r.str(v)
	}
	r.step(4 * len(text.s))
	s, ok := r.parseSpec(text)
	t, isText := v.(*Text)
	v = numeric(v)
	switch {
	case !ok:
	case isText:
		if (s.kind == 0 || s.kind == 's') && s.sign == "" && !s.alternate && s.separator == "" && s.align != '=' {
			return r.formatText(t, s, '<')
		}
	case isInteger(v) && s.precision >= 0 && !strings.Contains("eEfFgG%", string(s.kind)):
	case s.separator != "" && strings.Contains(choose(s.separator == ",", "boxXcn", "cn"), string(s.kind)):
	case s.kind == 'c':
		return r.pad("", r.character(v), s, '>')
	case isNumber(v):
		return r.formatNumber(v, s)
	}
	r.fail("the format %s does not suit %s; correct it, or convert the value", excerpt(text.s), typeName(v))
	return nil
}

func (r *renderer) parseSpec(text *Text) (spec, bool) {
	m := specSyntax.FindStringSubmatch(text.s)
	if m == nil {
		return spec{}, false
	}
	s := spec{sign: m[3], alternate: m[4] != "", zero: m[5] != "", separator: m[7], precision: -1}
	s.align, s.kind = (m[2] + "\x00")[0], (m[9] + "\x00")[0]
	if m[1] != "" {
		s.fill = r.cut(text, 0, len(m[1]))
	}
	s.width, _ = leadingNumber(m[6])
	if m[8] != "" {
		s.precision, _ = leadingNumber(m[8])
	}
	return s, true
}
