// Package jinja runs templates as Jinja2 does when Hugging Face transformers sets it up: an immutable
// sandbox with trim_blocks, lstrip_blocks and loop controls, no autoescaping, and Python's values.
//
// Three things always hold. What is not supported is an error with its line, never other output.
// Every rendering ends within the limits of limits.go. Every string knows which of its bytes are
// quoted from the caller, whatever a template did to it.
//
// Rendering changes neither the Template nor its variables, so both may be shared between goroutines.
// Inside the package an error unwinds as a panic of type failure, which Parse and Render return.
package jinja

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Template is a parsed template.
type Template struct{ root block }

// Raised is the error of a template that called raise_exception.
type Raised struct{ Message string }

func (e *Raised) Error() string { return e.Message }

// Parse reads a template. A byte-order mark is dropped and line ends become "\n".
func Parse(source string) (t *Template, err error) {
	defer catch(&err)
	if len(source) > maxSource {
		return nil, fmt.Errorf("the source has %d bytes, over the limit of %d; check that this file is a template", len(source), maxSource)
	}
	if !utf8.ValidString(source) {
		return nil, fmt.Errorf("the source is not valid UTF-8; save it as UTF-8")
	}
	source = strings.TrimPrefix(source, "\ufeff")
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	return &Template{parse(lex(strings.TrimSuffix(source, "\n")))}, nil
}

// Render runs the template on vars, whose keys are strings. strftime_now formats now.
func (t *Template) Render(ctx context.Context, vars *Dict, now time.Time) (out *Text, err error) {
	defer catch(&err)
	r := &renderer{ctx: ctx, vars: vars, now: now, line: 1, budget: budgetFor(vars)}
	out, _ = r.capture(t.root, newFrame(t.root.scope, nil))
	return out, nil
}

// renderer is the state of one rendering.
type renderer struct {
	budget
	ctx  context.Context
	vars *Dict
	now  time.Time
	out  *builder
	line int // of the operation in progress
}

type failure struct{ err error }

func failAt(line int, format string, args ...any) {
	panic(failure{fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))})
}

func (r *renderer) fail(format string, args ...any) { failAt(r.line, format, args...) }

func (r *renderer) unsupported(what string) {
	r.fail("%s is not supported; rewrite the template without it", what)
}

// catch turns a failure into *err. Any other panic is a bug of ours and goes on.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = p.err
	default:
		panic(p)
	}
}

// excerpt quotes the start of s for an error, which must stay one short line.
func excerpt(s string) string {
	if utf8.RuneCountInString(s) > 40 {
		return fmt.Sprintf("%.40q...", s)
	}
	return fmt.Sprintf("%q", s)
}
