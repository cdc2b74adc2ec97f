package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endOfSource tokenKind = iota
	dataToken
	nameToken
	stringToken
	numberToken
	symbolToken // an operator, a bracket, or one of {{ }} {% %}
)

type token struct {
	kind   tokenKind
	text   string
	number Value
	line   int
}

const space = `[\s\v\x1c-\x1f\x85\p{Z}]*`

var (
	rawStart     = regexp.MustCompile(`^` + space + `raw` + space + `(-?)%}`)
	rawEnd       = regexp.MustCompile(`\{%([-+]?)` + space + `endraw` + space + `([-+]?)%}`)
	floatSyntax  = regexp.MustCompile(`^\d+(_\d+)*((\.\d+(_\d+)*)?[eE][-+]?\d+(_\d+)*|\.\d+(_\d+)*)`)
	intSyntax    = regexp.MustCompile(`^(?i:0b(_?[01])+|0o(_?[0-7])+|0x(_?[\da-f])+|[1-9](_?\d)*|0(_?0)*)`)
	longSymbols  = []string{"//", "**", "==", "!=", ">=", "<="}
	shortSymbols = "+-/*%~[](){}><=.:|,;"
)

type lexer struct {
	source string
	at     int
	line   int
	tokens []token
}

// lex splits source into tokens, dropping comments and the white space that tags ask to drop.
func lex(source string) []token {
	l := &lexer{source: source, line: 1}
	for {
		start := findTag(l.rest())
		if start < 0 {
			l.data(len(l.rest()), "+")
			return append(l.tokens, token{line: l.line})
		}
		opener := l.rest()[start : start+2]
		sign := leadingSign(l.rest()[start+2:])
		if opener == "{{" && sign == "" {
			l.data(start, "+")
		} else {
			l.data(start, sign)
		}
		l.skip(2 + len(sign))
		switch {
		case opener == "{#":
			l.comment()
		case opener == "{{":
			l.tag(opener, "}}")
		case !l.raw():
			l.tag(opener, "%}")
		}
	}
}

func findTag(s string) int {
	for i := 0; i+1 < len(s); i++ {
		if s[i] == '{' && strings.IndexByte("{%#", s[i+1]) >= 0 {
			return i
		}
	}
	return -1
}

func leadingSign(s string) string {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[:1]
	}
	return ""
}

func (l *lexer) rest() string { return l.source[l.at:] }

func (l *lexer) skip(n int) {
	l.line += strings.Count(l.rest()[:n], "\n")
	l.at += n
}

func (l *lexer) skipSpace() { l.skip(len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), isSpace))) }

func (l *lexer) emit(kind tokenKind, text string) {
	l.tokens = append(l.tokens, token{kind: kind, text: text, line: l.line})
}

// data emits the n bytes before a tag. The tag's "-" drops all white space before it, "+" drops none,
// and no sign drops the indentation of a tag that starts its line.
func (l *lexer) data(n int, sign string) {
	text := l.rest()[:n]
	switch sign {
	case "-":
		text = strings.TrimRightFunc(text, isSpace)
	case "":
		lineStart := strings.LastIndexByte(text, '\n') + 1
		startsLine := lineStart > 0 || l.at == 0 || l.source[l.at-1] == '\n'
		if startsLine && strings.TrimLeftFunc(text[lineStart:], isSpace) == "" {
			text = text[:lineStart]
		}
	}
	if text != "" {
		l.emit(dataToken, text)
	}
	l.skip(n)
}

// trimAfter does the same behind a tag, where no sign drops one newline.
func (l *lexer) trimAfter(sign string) {
	if sign == "-" {
		l.skipSpace()
	} else if sign == "" && strings.HasPrefix(l.rest(), "\n") {
		l.skip(1)
	}
}

func (l *lexer) comment() {
	end := strings.Index(l.rest(), "#}")
	if end < 0 {
		failAt(l.line, "this comment never ends; close it with #}")
	}
	sign := leadingSign(l.rest()[max(end-1, 0):end])
	l.skip(end + 2)
	l.trimAfter(sign)
}

// raw reads a raw block, if one starts here.
func (l *lexer) raw() bool {
	start := rawStart.FindStringSubmatch(l.rest())
	if start == nil {
		return false
	}
	l.skip(len(start[0]))
	if start[1] == "-" {
		l.skipSpace()
	}
	body := l.rest()
	end := rawEnd.FindStringSubmatchIndex(body)
	if end == nil {
		failAt(l.line, "this raw block never ends; close it with {%% endraw %%}")
	}
	l.data(end[0], body[end[2]:end[3]])
	l.skip(end[1] - end[0])
	l.trimAfter(body[end[4]:end[5]])
	return true
}

func (l *lexer) tag(opener, closer string) {
	line := l.line
	l.emit(symbolToken, opener)
	braces := 0 // inside a dict, }} does not close the tag
	for {
		l.skipSpace()
		rest := l.rest()
		if rest == "" {
			failAt(line, "this %s never ends; close it with %s", opener, closer)
		}
		sign := leadingSign(rest)
		if braces <= 0 && strings.HasPrefix(rest[len(sign):], closer) && (sign != "+" || closer == "%}") {
			l.emit(symbolToken, closer)
			l.skip(len(sign) + 2)
			if closer == "%}" || sign == "-" {
				l.trimAfter(sign)
			}
			return
		}
		switch rest[0] {
		case '{':
			braces++
		case '}':
			braces--
		}
		l.skip(l.token(rest))
	}
}

// token emits the token that rest starts with and returns its length.
func (l *lexer) token(rest string) int {
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case '0' <= first && first <= '9':
		return l.number(rest)
	case first == '"' || first == '\'':
		return l.quoted(rest)
	case first == '_' || unicode.IsLetter(first):
		n := len(rest) - len(strings.TrimLeftFunc(rest, func(c rune) bool { return isWord(c) || unicode.IsMark(c) }))
		l.emit(nameToken, rest[:n])
		return n
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(rest, symbol) {
			l.emit(symbolToken, symbol)
			return len(symbol)
		}
	}
	if !strings.ContainsRune(shortSymbols, first) {
		failAt(l.line, "unexpected character %q; remove it or put it inside a string", first)
	}
	l.emit(symbolToken, rest[:1])
	return 1
}

func (l *lexer) number(rest string) int {
	var value Value
	var ok bool
	text := floatSyntax.FindString(rest)
	if text != "" && l.source[l.at-1] != '.' { // a.0.1 is two lookups
		value, ok = parseFloat(text)
	} else {
		text = intSyntax.FindString(rest)
		value, ok = parseInt(text, 0)
	}
	if !ok {
		failAt(l.line, "this number is over the limit of %d digits; write it as a string", maxDigits)
	}
	l.tokens = append(l.tokens, token{kind: numberToken, text: text, number: value, line: l.line})
	return len(text)
}

func (l *lexer) quoted(rest string) int {
	var text strings.Builder
	for i := 1; i < len(rest); {
		switch {
		case rest[i] == rest[0]:
			l.emit(stringToken, text.String())
			return i + 1
		case rest[i] == '\\' && i+1 < len(rest):
			decoded, n := l.escape(rest[i:])
			text.WriteString(decoded)
			i += n
		default:
			text.WriteByte(rest[i])
			i++
		}
	}
	failAt(l.line, "this string never ends; close it with %c", rest[0])
	return 0
}

// escape decodes the backslash escape that s starts with, and returns its length.
func (l *lexer) escape(s string) (string, int) {
	c, width := utf8.DecodeRuneInString(s[1:])
	if i := strings.IndexRune(`abfnrtv\'"`, c); i >= 0 {
		return "\a\b\f\n\r\t\v\\'\""[i : i+1], 2
	}
	switch {
	case c == '\n':
		return "", 2
	case '0' <= c && c <= '7':
		code, n := rune(0), 1
		for ; n < min(len(s), 4) && '0' <= s[n] && s[n] <= '7'; n++ {
			code = code*8 + rune(s[n]-'0')
		}
		return string(code), n
	case c == 'x' || c == 'u' || c == 'U':
		code, _, tail, err := strconv.UnquoteChar(s, 0)
		if err != nil {
			failAt(l.line, `this \%c escape is cut short or names no character; write the character itself`, c)
		}
		return string(code), len(s) - len(tail)
	case c == 'N':
		failAt(l.line, `the escape \N{name} is not supported; write the character itself`)
	case c >= utf8.RuneSelf:
		// Jinja2 spells such a character as an escape first, and this backslash then disarms it.
		return `\` + hexEscape(c), 1 + width
	}
	return s[:2], 2
}
