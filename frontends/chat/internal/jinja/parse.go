package jinja

import (
	"slices"
	"strings"
)

type parser struct {
	tokens []token
	at     int
	depth  int

	scope    *scope
	scopes   []*scope
	macros   []*macroDef // being parsed, outermost first
	inLoop   bool
	loopUses int // of the variable loop, so far
	unknown  []unknownName
}

// unknownName is a filter or test that we lack. Jinja2 refuses one at once, unless a condition
// guards it: then only when it runs.
type unknownName struct {
	what string
	line int
}

func parse(tokens []token) block {
	p := &parser{tokens: tokens}
	root := block{scope: p.open()}
	root.body, _ = p.body()
	for _, name := range p.unknown {
		failAt(name.line, "%s is not supported; rewrite the template without it", name.what)
	}
	for _, s := range p.scopes {
		s.link()
	}
	return root
}

func (p *parser) peek() token { return p.tokens[p.at] }

func (p *parser) second() token { return p.tokens[min(p.at+1, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != endOfSource {
		p.at++
	}
	return t
}

// is reports whether t is one of these symbols or keywords.
func (t token) is(texts ...string) bool {
	return (t.kind == symbolToken || t.kind == nameToken) && slices.Contains(texts, t.text)
}

func (p *parser) accept(text string) bool {
	found := p.peek().is(text)
	if found {
		p.at++
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.expected(excerpt(text))
	}
}

func (p *parser) expected(what string) {
	found := excerpt(p.peek().text)
	if p.peek().kind == endOfSource {
		found = "the end of the template"
	}
	failAt(p.peek().line, "found %s, expected %s", found, what)
}

func (p *parser) name() string {
	if p.peek().kind != nameToken {
		p.expected("a name")
	}
	return p.next().text
}

// nest counts a level of nesting until the function it returns is called.
func (p *parser) nest() func() {
	if p.depth++; p.depth > maxNesting {
		failAt(p.peek().line, "the source is nested over the limit of %d levels; flatten the template", maxNesting)
	}
	return func() { p.depth-- }
}

func (p *parser) open() *scope {
	p.scope = newScope(p.scope)
	p.scopes = append(p.scopes, p.scope)
	return p.scope
}

// close parses the rest of the scope that open began.
func (p *parser) close(ends ...string) (block, string) {
	b := block{scope: p.scope}
	var end string
	b.body, end = p.inner(ends...)
	p.scope = p.scope.parent
	return b, end
}

// inner parses from the end of an opening tag to the name of a closing one.
func (p *parser) inner(ends ...string) ([]statement, string) {
	p.accept(":")
	p.expect("%}")
	return p.body(ends...)
}

func (p *parser) body(ends ...string) ([]statement, string) {
	defer p.nest()()
	var body []statement
	for {
		switch t := p.next(); {
		case t.kind == endOfSource:
			if len(ends) > 0 {
				p.expected("{% " + ends[len(ends)-1] + " %}")
			}
			return body, ""
		case t.kind == dataToken:
			body = append(body, &dataStmt{t.line, t.text})
		case t.is("{{"):
			body = append(body, &printStmt{t.line, p.tuple(p.expression, false)})
			p.expect("}}")
		case p.peek().is(ends...):
			return body, p.next().text
		default:
			body = append(body, p.statement(ends))
			p.expect("%}")
		}
	}
}

func (p *parser) statement(ends []string) statement {
	line := p.peek().line
	switch name := p.name(); name {
	case "if":
		return p.ifStatement()
	case "for":
		return p.forStatement(line)
	case "set":
		return p.setStatement(line)
	case "with":
		return p.withStatement(line)
	case "macro":
		name := p.name()
		return &setStmt{line, p.bind(&target{name: name}, p.scope.assign), p.macro(name, true, nil, "endmacro")}
	case "call":
		return p.callStatement(line)
	case "generation":
		// transformers runs the body as a call block, so it is a macro with a scope of its own.
		return &printStmt{line, &callExpr{line: line, callee: p.macro(name, false, nil, "endgeneration")}}
	case "filter":
		s := &captureStmt{line: line}
		p.open()
		s.filters = p.moreFilters([]*filterExpr{p.filter(nil)})
		s.block, _ = p.close("endfilter")
		return s
	case "print":
		return &printStmt{line, &concatExpr{line, p.expressions("%}")}}
	case "break", "continue":
		if !p.inLoop {
			failAt(line, "%s is outside a loop; move it inside a for block", name)
		}
		if name == "break" {
			return breakLoop
		}
		return continueLoop
	default:
		if !strings.HasPrefix(name, "end") && name != "else" && name != "elif" {
			failAt(line, "the tag %s is not supported; rewrite the template without it", excerpt(name))
		}
		if len(ends) == 0 {
			failAt(line, "%s belongs to no open block; remove it", excerpt(name))
		}
		failAt(line, "found %s, expected {%% %s %%}", excerpt(name), ends[len(ends)-1])
		return nil
	}
}

func (p *parser) ifStatement() statement {
	s, known := &ifStmt{}, len(p.unknown)
	end := "elif"
	for end == "elif" {
		b := branch{test: p.tuple(p.or, false)}
		p.scope.branches++
		b.body, end = p.inner("elif", "else", "endif")
		p.scope.branches--
		s.branches = append(s.branches, b)
	}
	if end == "else" {
		p.scope.branches++
		s.otherwise, _ = p.inner("endif")
		p.scope.branches--
	}
	p.unknown = p.unknown[:known]
	return s
}

func (p *parser) forStatement(line int) statement {
	s := &forStmt{line: line, target: p.targets(false)}
	p.expect("in")
	s.source = p.tuple(p.or, false)
	// The target comes first in both scopes, so it has the same slots in each.
	if p.accept("if") {
		s.testScope = p.open()
		p.bind(s.target, p.scope.parameter)
		s.test = p.expression()
		p.scope = p.scope.parent
	}
	s.recursive = p.accept("recursive")
	p.bind(s.target, p.open().parameter)
	if p.scope.mentions["loop"] {
		failAt(line, "a loop variable cannot be called loop; rename it")
	}
	s.loopSlot = p.scope.parameter("loop")

	outer, loopUses := p.inLoop, p.loopUses
	p.inLoop = true
	var end string
	s.block, end = p.close("else", "endfor")
	if p.loopUses == loopUses { // else the body could keep loop, and see later where it stopped
		s.stop = s.findStopFlag()
	}
	p.inLoop = outer && !s.recursive
	if end == "else" {
		p.open()
		s.otherwise, _ = p.close("endfor")
	}
	p.inLoop = outer
	return s
}

func (p *parser) setStatement(line int) statement {
	to := p.targets(true)
	if p.accept("=") {
		value := p.tuple(p.expression, false)
		return &setStmt{line, p.bind(to, p.scope.assign), value}
	}
	s := &captureStmt{line: line, target: p.bind(to, p.scope.assign)}
	p.open()
	s.filters = p.moreFilters(nil)
	s.block, _ = p.close("endset")
	return s
}

func (p *parser) moreFilters(filters []*filterExpr) []*filterExpr {
	for p.accept("|") {
		filters = append(filters, p.filter(nil))
	}
	return filters
}

func (p *parser) withStatement(line int) statement {
	s := &withStmt{line: line}
	for !p.peek().is("%}") {
		if len(s.targets) > 0 {
			p.expect(",")
		}
		s.targets = append(s.targets, p.targets(false))
		p.expect("=")
		s.values = append(s.values, p.expression())
	}
	p.open()
	for _, to := range s.targets {
		p.bind(to, p.scope.parameter)
	}
	s.block, _ = p.close("endwith")
	return s
}

func (p *parser) callStatement(line int) statement {
	var call *callExpr
	caller := p.macro("caller", p.peek().is("("), func() {
		var ok bool
		if call, ok = p.expression().(*callExpr); !ok {
			failAt(line, "a call block needs a call; write {%% call name(arguments) %%}")
		}
	}, "endcall")
	call.args.names, call.args.named = append(call.args.names, newText("caller")), append(call.args.named, caller)
	return &printStmt{line, call}
}

// macro parses parameters and a body. between, if given, parses what stands between them, which
// belongs to the outer scope.
func (p *parser) macro(name string, hasParameters bool, between func(), end string) *macroDef {
	def, inner := &macroDef{name: name, arguments: &List{kind: tupleOf}, special: map[string]int{}}, p.open()
	if hasParameters {
		p.expect("(")
		p.commaSeparated(")", func() { p.parameter(def) })
		p.expect(")")
	}
	if between != nil {
		p.scope = inner.parent
		between()
		p.scope = inner
	}
	outer := p.inLoop
	p.inLoop, p.macros = false, append(p.macros, def)
	def.block.scope = inner // variable needs it while the body is parsed
	def.block, _ = p.close(end)
	p.inLoop, p.macros = outer, p.macros[:len(p.macros)-1]
	return def
}

func (p *parser) parameter(def *macroDef) {
	line, name := p.peek().line, p.name()
	if _, taken := p.scope.slotOf[name]; taken {
		failAt(line, "there are two parameters called %s; rename one", excerpt(name))
	}
	p.scope.parameter(name)
	var fallback expr
	if p.accept("=") {
		fallback = p.expression()
	} else if n := len(def.defaults); n > 0 && def.defaults[n-1] != nil {
		failAt(line, "the parameter %s follows one with a default; give it a default too", excerpt(name))
	}
	def.defaults = append(def.defaults, fallback)
	def.arguments.items = append(def.arguments.items, newText(name))
}

// variable parses the use of a name. A macro takes a caller or extra arguments only if it uses them.
func (p *parser) variable(name string) expr {
	if name == "caller" || name == "varargs" || name == "kwargs" {
		for _, def := range p.macros {
			if _, taken := def.block.scope.slotOf[name]; !taken {
				def.special[name] = def.block.scope.parameter(name)
			}
		}
	}
	if name == "loop" {
		p.loopUses++
	}
	return p.scope.read(name)
}

// targets parses the left side of an assignment.
func (p *parser) targets(withFields bool) *target {
	defer p.nest()()
	var parts []*target
	for {
		part := &target{}
		if p.accept("(") {
			part = p.targets(false)
			p.expect(")")
		} else {
			if _, reserved := constants[p.peek().text]; reserved {
				p.expected("a name that is not a constant")
			}
			if part.name = p.name(); withFields && p.accept(".") {
				part.field = newText(p.name())
			}
		}
		parts = append(parts, part)
		if !p.accept(",") {
			if len(parts) == 1 {
				return part
			}
			return &target{parts: parts}
		}
		if p.peek().is(")", "%}") {
			return &target{parts: parts}
		}
	}
}

// bind gives the names in t their slots.
func (p *parser) bind(t *target, declare func(name string) int) *target {
	switch {
	case t.parts != nil:
		for _, part := range t.parts {
			p.bind(part, declare)
		}
	case t.field != nil:
		t.owner = p.scope.read(t.name)
	default:
		t.slot = declare(t.name)
	}
	return t
}
