package jinja

import (
	"slices"
	"strings"
)

var constants = map[string]Value{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

// binaryLevels lists the operators from the loosest to the tightest. Unlike Python's, ** groups
// from the left.
var binaryLevels = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

// commaSeparated calls item for each item before end, which it leaves unread.
func (p *parser) commaSeparated(end string, item func()) {
	for !p.peek().is(end) {
		if item(); !p.accept(",") {
			return
		}
	}
}

func (p *parser) expressions(end string) []expr {
	var items []expr
	p.commaSeparated(end, func() { items = append(items, p.expression()) })
	return items
}

// tuple parses one item, or a tuple if there is a comma.
func (p *parser) tuple(item func() expr, mayBeEmpty bool) expr {
	var items []expr
	for !p.peek().is("}}", "%}", ")") {
		items = append(items, item())
		if !p.accept(",") {
			if len(items) == 1 {
				return items[0]
			}
			break
		}
	}
	if len(items) == 0 && !mayBeEmpty {
		p.expected("an expression")
	}
	return listLiteral(tupleOf, items)
}

// listLiteral makes a list of constants once, instead of in each turn of a loop.
func listLiteral(kind listKind, items []expr) expr {
	list := &List{kind: kind}
	for _, item := range items {
		c, ok := item.(*constExpr)
		if !ok {
			return &listExpr{kind, items}
		}
		list.items = append(list.items, c.value)
	}
	return &constExpr{list}
}

func (p *parser) expression() expr {
	defer p.nest()()
	known := len(p.unknown)
	e := p.or()
	for p.accept("if") {
		c := &condExpr{then: e, test: p.or()}
		if p.accept("else") {
			c.otherwise = p.expression()
		} else {
			c.otherwise = &constExpr{&undefined{why: "an inline if was false and has no else; add one"}}
		}
		e, p.unknown = c, p.unknown[:known]
	}
	return e
}

func (p *parser) or() expr {
	e := p.and()
	for p.accept("or") {
		e = &logicExpr{true, e, p.and()}
	}
	return e
}

func (p *parser) and() expr {
	e := p.not()
	for p.accept("and") {
		e = &logicExpr{false, e, p.not()}
	}
	return e
}

func (p *parser) not() expr {
	if p.accept("not") {
		defer p.nest()()
		return &notExpr{p.not()}
	}
	return p.comparison()
}

func (p *parser) comparison() expr {
	e := &compareExpr{line: p.peek().line, first: p.binary(0)}
	for {
		switch {
		case p.peek().is("==", "!=", "<", "<=", ">", ">=", "in"):
			e.operators = append(e.operators, p.next().text)
		case p.peek().is("not") && p.second().is("in"):
			p.at += 2
			e.operators = append(e.operators, "not in")
		case e.operators == nil:
			return e.first
		default:
			return e
		}
		e.others = append(e.others, p.binary(0))
	}
}

func (p *parser) binary(level int) expr {
	if level == len(binaryLevels) {
		return p.filtered(p.unary())
	}
	e := p.binary(level + 1)
	for p.peek().is(binaryLevels[level]...) {
		if operator := p.next(); operator.text == "~" {
			e = &concatExpr{operator.line, []expr{e, p.binary(level + 1)}}
		} else {
			e = &binaryExpr{operator.line, operator.text, e, p.binary(level + 1)}
		}
	}
	return e
}

func (p *parser) unary() expr {
	if p.peek().is("-", "+") {
		defer p.nest()()
		sign := p.next()
		return p.postfix(&signExpr{sign.line, sign.text, p.unary()})
	}
	return p.postfix(p.primary())
}

func (p *parser) primary() expr {
	switch t := p.peek(); {
	case t.kind == nameToken:
		p.next()
		if value, ok := constants[t.text]; ok {
			return &constExpr{value}
		}
		return p.variable(t.text)
	case t.kind == stringToken:
		var joined strings.Builder
		for p.peek().kind == stringToken {
			joined.WriteString(p.next().text)
		}
		return &constExpr{newText(joined.String())}
	case t.kind == numberToken:
		return &constExpr{p.next().number}
	case p.accept("("):
		e := p.tuple(p.expression, true)
		p.expect(")")
		return e
	case p.accept("["):
		items := p.expressions("]")
		p.expect("]")
		return listLiteral(listOf, items)
	case p.accept("{"):
		e := &dictExpr{line: t.line}
		p.commaSeparated("}", func() {
			e.keys = append(e.keys, p.expression())
			p.expect(":")
			e.values = append(e.values, p.expression())
		})
		p.expect("}")
		return e
	}
	p.expected("an expression")
	return nil
}

func (p *parser) postfix(e expr) expr {
	for {
		switch line := p.peek().line; {
		case p.accept("."):
			if is[int](p.peek().number) {
				e = &itemExpr{line, e, &constExpr{p.next().number}}
			} else {
				e = &attrExpr{line, e, newText(p.name())}
			}
		case p.accept("["):
			e = p.subscript(line, e)
			p.expect("]")
		case p.peek().is("("):
			e = &callExpr{line, e, p.arguments()}
		default:
			return e
		}
	}
}

func (p *parser) subscript(line int, owner expr) expr {
	slice := &sliceExpr{line: line, owner: owner}
	for i := range slice.bounds {
		slice.bounds[i] = &constExpr{nil}
	}
	if !p.peek().is(":") {
		keys := p.expressions("]")
		if len(keys) != 1 {
			return &itemExpr{line, owner, listLiteral(tupleOf, keys)}
		}
		if !p.peek().is(":") {
			return &itemExpr{line, owner, keys[0]}
		}
		slice.bounds[0] = keys[0]
	}
	for i := 1; i < 3 && p.accept(":"); i++ {
		if !p.peek().is(":", "]") {
			slice.bounds[i] = p.expression()
		}
	}
	return slice
}

// filtered parses the filters, tests and calls that follow e.
func (p *parser) filtered(e expr) expr {
	for {
		switch line := p.peek().line; {
		case p.accept("|"):
			e = p.filter(e)
		case p.accept("is"):
			e = p.test(e)
		case p.peek().is("("):
			e = &callExpr{line, e, p.arguments()}
		default:
			return e
		}
	}
}

// lookUp parses the name of a filter or test.
func (p *parser) lookUp(kind string, table map[string]function, operand expr) *filterExpr {
	e := &filterExpr{line: p.peek().line, operand: operand}
	parts := []string{p.name()}
	for p.accept(".") {
		parts = append(parts, p.name())
	}
	e.name = strings.Join(parts, ".")
	if e.run = table[e.name]; e.run == nil {
		what := "the " + kind + " " + excerpt(e.name)
		p.unknown = append(p.unknown, unknownName{what, e.line})
		e.run = unsupported(what)
	}
	return e
}

func (p *parser) filter(operand expr) *filterExpr {
	e := p.lookUp("filter", filters, operand)
	if p.peek().is("(") {
		e.args = p.arguments()
	}
	return e
}

func (p *parser) test(operand expr) expr {
	negated := p.accept("not")
	e := p.lookUp("test", tests, operand)
	switch t := p.peek(); {
	case t.is("("):
		e.args = p.arguments()
	case t.is("else", "or", "and"):
	case t.is("is"):
		failAt(t.line, "tests cannot be chained; put the first one in parentheses")
	case t.kind == nameToken || t.kind == stringToken || t.kind == numberToken || t.is("[", "{"):
		e.args.positional = []expr{p.postfix(p.primary())}
	}
	if negated {
		return &notExpr{e}
	}
	return e
}

func (p *parser) arguments() argumentList {
	var a argumentList
	p.expect("(")
	p.commaSeparated(")", func() {
		switch {
		case a.mapping != nil:
			p.expected(`")" after the ** argument`)
		case p.accept("**"):
			a.mapping = p.expression()
		case a.spread == nil && p.accept("*"):
			a.spread = p.expression()
		case p.peek().kind == nameToken && p.second().is("="):
			if len(a.names) == maxNamed {
				failAt(p.peek().line, "this call is over the limit of %d named arguments; pass a dict", maxNamed)
			}
			if slices.ContainsFunc(a.names, func(name *Text) bool { return name.s == p.peek().text }) {
				p.expected("a name that this call has not used")
			}
			a.names = append(a.names, newText(p.name()))
			p.expect("=")
			a.named = append(a.named, p.expression())
		case a.spread != nil || a.names != nil:
			p.expected("a named argument")
		default:
			a.positional = append(a.positional, p.expression())
		}
	})
	p.expect(")")
	return a
}
