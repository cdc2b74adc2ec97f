package jinja

import "strings"

// percentFormatter is the state of `format % values`.
type percentFormatter struct {
	r      *renderer
	format *Text
	at     int
	values []Value // not yet used
}

func (r *renderer) percent(format *Text, values Value) *Text {
	p := &percentFormatter{r: r, format: format, values: []Value{values}}
	list, isList := values.(*List)
	if isList && list.isTuple() {
		p.values = list.items
	}
	b := r.builder()
	for {
		n := r.search(format.s[p.at:], "%", false)
		if n < 0 {
			break
		}
		r.step(8)
		b.writePart(format, p.at, p.at+n)
		p.at += n + 1
		if p.accept('%') {
			b.writePart(format, p.at-1, p.at)
			continue
		}
		if p.accept('(') {
			p.values = []Value{p.lookUp(r.dict(values, "a format with %(name)"))}
		}
		b.write(p.convert(p.spec()))
	}
	b.writePart(format, p.at, len(format.s))
	// Python lets anything that takes a key go unused.
	keyed := is[*Dict](values) || isUndefined(values) || is[span](values) || isList && list.kind == listOf
	if len(p.values) > 0 && !keyed {
		r.fail("the format %s has fewer fields than values; remove the extra values", excerpt(format.s))
	}
	return b.done().withMarkup(format.markup)
}

func (p *percentFormatter) next() byte {
	if p.at == len(p.format.s) {
		p.r.fail("the format %s ends inside a field; write %%%% for a percent sign", excerpt(p.format.s))
	}
	p.r.step(1)
	p.at++
	return p.format.s[p.at-1]
}

func (p *percentFormatter) accept(c byte) bool {
	found := p.next() == c
	if !found {
		p.at--
	}
	return found
}

func (p *percentFormatter) value() Value {
	if len(p.values) == 0 {
		p.r.fail("the format %s has more fields than values; give one for each", excerpt(p.format.s))
	}
	v := p.values[0]
	p.values = p.values[1:]
	return v
}

func (p *percentFormatter) lookUp(d *Dict) Value {
	start := p.at
	for open := 1; open > 0; {
		switch p.next() {
		case '(':
			open++
		case ')':
			open--
		}
	}
	key := p.format.s[start : p.at-1]
	v, ok := d.get(key)
	if !ok {
		p.r.fail("the format needs the key %s; add it to the values", excerpt(key))
	}
	return v
}

func (p *percentFormatter) count() int {
	if p.accept('*') {
		return p.r.integer(p.value(), "the * of a format")
	}
	n, length := leadingNumber(p.format.s[p.at:])
	p.r.walk(length)
	p.at += length
	return n
}

func (p *percentFormatter) spec() spec {
	s, left := spec{precision: -1}, false
	for flags := true; flags; {
		switch {
		case p.accept('-'):
			left = true
		case p.accept('+'):
			s.sign = "+"
		case p.accept(' '):
			s.sign = choose(s.sign == "", " ", s.sign)
		case p.accept('#'):
			s.alternate = true
		case p.accept('0'):
			s.zero = true
		default:
			flags = false
		}
	}
	if s.width = p.count(); s.width < 0 || left {
		s.width, s.align, s.zero = max(s.width, -s.width), '<', false
	}
	if p.accept('.') {
		s.precision = max(p.count(), 0)
	}
	if s.kind = p.next(); strings.IndexByte("hlL", s.kind) >= 0 {
		s.kind = p.next()
	}
	return s
}

func (p *percentFormatter) convert(s spec) *Text {
	r, v := p.r, p.value()
	user := "the format %" + string(s.kind)
	var t *Text
	switch s.kind {
	case 's', 'r', 'a':
		t = r.convert(v, s.kind)
	case 'c':
		if t, _ = v.(*Text); t == nil || t.chars != 1 {
			t = r.character(v)
		}
		s.precision = -1
	case 'd', 'i', 'u':
		s.kind, s.minDigits = 'd', s.precision
		return r.formatNumber(r.toInteger(r.number(v, user)), s)
	case 'o', 'x', 'X':
		s.minDigits = s.precision
		return r.formatNumber(r.number(v, user), s)
	case 'e', 'E', 'f', 'F', 'g', 'G':
		return r.formatNumber(r.number(v, user), s)
	default:
		r.fail("the format %s has an unknown field; write %%%% for a percent sign", excerpt(p.format.s))
	}
	s.zero = false
	return r.formatText(r.escapeFor(p.format, t), s, '>')
}

// convert applies str, repr or ascii, named by its first letter.
func (r *renderer) convert(v Value, letter byte) *Text {
	switch letter {
	case 'r':
		return r.repr(v)
	case 'a':
		return r.ascii(v)
	}
	return r.str(v)
}
