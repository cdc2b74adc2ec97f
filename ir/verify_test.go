package ir_test

import (
	"strings"
	"testing"

	"github.com/sinter/sinter/internal/testkit"
	"github.com/sinter/sinter/ir"
)

// program puts lines, which may end in semicolons, into a sound main body.
func program(lines string) string {
	return strings.ReplaceAll(`sinter-ir 1;program p;axes d = 32, h = 16, v = 8, huge = 268435456, half = 134217728;body main() {
		%token: i32[T] = token;%x: f32[T d] = gather %token @embd:f32[v, d];`+lines+`;%out: f32[R d] = pick %x;yield %out;}`, ";", "\n")
}

const (
	histories = "%k: past<f32[T d]> = past %x;%v: past<f32[T d]> = past %x;"
	half      = "%p: f32[T h] = slice %x over d [0 + h];"
	layers    = "= layers %x {;schedule 0;body b(%x: f32[T d]) {;yield %x;};}"
)

func TestVerifierRefuses(t *testing.T) {
	format := testkit.Library(t, "").Format
	for _, c := range []struct{ lines, want string }{
		{"%y: f32[T d] = frobnicate %x", "there is no such op"},
		{"%y: f32[T d] = add %x", "it takes 2 operands"},
		{"%y: f32[T d] = add %x, %y", "%y is used before it is defined"},
		{"%y: f32[T d] = add %x, %z", "line 7: %z is not defined"},
		{"%x: f32[T d] = neg %x", "%x needs a name of its own"},
		{"%y: f32[T h] = neg %x", "the result lacks an axis of an operand"},
		{"%y: f32[T d h] = neg %x", "no operand has the axes h"},
		{"%y: f32[d] = neg %x", "should be f32[T d]"},
		{"%y: f32[T d d] = copy %x", "empty or repeated axis"},
		{"%y: f32[T huge d] = copy %x", "too large"},
		{"%y: f32[T] = copy %x", "it cannot drop an axis"},
		{"%y: f32[T] = neg %token", "it cannot take i32[T]"},
		{"%y: f32[T d] = pow %x, 2", "its operands must be fixed"},
		{"%y: f32[T d] = neg %x over h", "it cannot have the attributes"},
		{"%y: f32[T d] = neg %x inplace", "inside a scan, can be inplace"},
		{"%y: f32[T] = sum %x over h", `its operand has no axis "h"`},
		{"%r: f32[R d] = pick %x;%y: f32[T d] = add %x, %r", "different rows"},
		{"%y: f32[T h] = slice %x over d [17 + h]", "reaches past its axis"},
		{half + "%y: f32[T d] = join %p over d [0 + h]", "must cover d exactly once"},
		{half + "%y: f32[T d] = join %p, %p over d [0 + h] [15 + h]", "must cover d exactly once"},
		{half + "%y: f32[T d] = join %p, %p over d [0 + 2*h] [2 + 2*h]", "must cover d exactly once"},
		{half + "%y: f32[T d] = join %p, %p over d [0 + 0*h] [16 + h]", "must cover d exactly once"},
		{"%p: f32[half] = iota;%y: f32[huge] = join %p, %p over huge [0 + half] [1 + half]", "must cover huge exactly once"},
		{half + "%y: f32[T v] = matmul %p @w:f32[v, h]", "cannot contract"},
		{"%y: f32[T v] = matmul %x @w:q4_k[v, d]", "do not match"},
		{"%y: f32[T v] = matmul %x @w:q9[v, d]", `there is no format "q9"`},
		{"%y: f32[T h] = matmul %x @w:f32[v, d]", "result 1 should be f32[T v]"},
		{"%q: i8x32[T d] = quantize %x;%y: f32[T v] = matmul %q @w:f16[v, d]", "do not match"},
		{"%y: i8x256[T d] = quantize %x", "whole blocks"},
		{"%y: f32[T d] = gather %x @w:f32[v, d]", "it cannot take f32[T d]"},
		{"%y: log<f16[T d]> = past %x", "it cannot give log"},
		{histories + "%y: f32[T d] = neg %k", "it cannot take past"},
		{histories + "%y: f32[T d] = attend %x, %k, %k", "two histories"},
		{histories + "%q: f32[d] = iota;%y: f32[T d] = attend %q, %k, %v", "dense q"},
		{histories + "%r: ring<f16[T d]> = append %x;%y: f32[T d] = attend %x, %r, %v", "a ring needs a window"},
		{"%y: f32[T h d] = recent %x over h", "must be inside a scan"},
		{"scan -> {;%S: f32[T d] = state;}", "update it exactly once"},
		{"scan -> {;%S: f32[T d] = state;update %S, %x;update %S, %x;}", "update it exactly once"},
		{"scan -> {;%S: f32[T h] = state;update %S, %x;}", "a value of its type"},
		{"scan parallel(d) -> {;%y: f32[T] = sum %x over d;}", "not parallel along d"},
		{"scan -> {;%y: f32[T v] = matmul %x @w:f32[v, d];}", "cannot be inside a scan"},
		{"rows -> {;%y: f32[T d] = neg %x;};%z: f32[T d] = neg %y", "list exactly the values"},
		{"rows -> {;}", "must hold nodes"},
		{"%y: f32[T d] " + layers + ";%z: f32[T d] " + layers, "directly in the main body, once"},
		{"%y: f32[T h] " + layers, "the types of its operands"},
		{"%y: f32[T d] " + strings.Replace(layers, "0", "1", 1), "schedule must name its bodies"},
		{"%y: f32[T d] = layers %x {;schedule 0;body b(%k: past<f32[T]>, %v: past<f32[T]>) {;%y: f32[T d] = attend ^x, %k, %v;};}", "must take and yield"},
		{"yield %x;};body other() {", "follows the main body"},
	} {
		if _, err := ir.Parse(program(c.lines), format); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot %v, want %q", c.lines, err, c.want)
		}
	}
	for _, c := range []struct{ from, to, want string }{
		{"sinter-ir 1", "sinter-ir 2", `expected "sinter-ir 1"`},
		{"v = 8", "T = 8", `"T" cannot name an axis`},
		{"v = 8", "v = -8", "expected a whole number"},
		{"main()", "main(%k: past<f32[T]>)", "must take nothing"},
		{"yield %out", "yield %x", "one f32 value with R rows"},
		{"\n}", "", "the text ends early"},
	} {
		if _, err := ir.Parse(strings.Replace(program(""), c.from, c.to, 1), format); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.to, err, c.want)
		}
	}
}

func TestVerifierTakesALongJoinWithoutWalkingIt(t *testing.T) {
	format := testkit.Library(t, "").Format
	text := program("%p: f32[half] = iota;%y: f32[huge] = join %p, %p over huge [0 + 2*half] [1 + 2*half]")
	used := testkit.Allocated(func() {
		_, err := ir.Parse(text, format)
		testkit.Check(t, err)
	})
	if used > 1<<20 {
		t.Errorf("it allocated %d bytes", used)
	}
}
