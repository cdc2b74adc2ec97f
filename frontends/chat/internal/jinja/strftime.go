package jinja

import (
	"fmt"
	"strings"
	"time"
)

// timeLayouts holds the directives that Go can write itself. %z and %Z are empty because
// transformers formats a time without a zone.
var timeLayouts = map[byte]string{
	'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'p': "PM", 'P': "pm",
	'c': "Mon Jan _2 15:04:05 2006", 'D': "01/02/06", 'x': "01/02/06", 'F': "2006-01-02",
	'T': "15:04:05", 'X': "15:04:05", 'R': "15:04", 'r': "03:04:05 PM",
	'n': "\n", 't': "\t", '%': "%", 'z': "", 'Z': "",
}

// strftimeGlobal is strftime_now, in the C locale and with the padding flags of the GNU C library.
func strftimeGlobal(r *renderer, _ Value, c call) Value {
	format := r.text(r.bind(c, 1, "format")[0], c.callee)
	b, s := r.builder(), format.s
	r.step(8 * len(s))
	for i := 0; i < len(s); i++ {
		if s[i] != '%' || i+1 == len(s) {
			b.writePart(format, i, i+1)
			continue
		}
		start, modifier := i, byte(0)
		if i++; strings.IndexByte("-_0^", s[i]) >= 0 && i+1 < len(s) {
			modifier = s[i]
			i++
		}
		text, ok := timeField(r.now, s[i], modifier)
		if !ok {
			r.unsupported("the strftime directive " + excerpt(s[start:i+1]))
		}
		b.derived(text, format.quotedAt(i))
	}
	return b.done()
}

func timeField(t time.Time, directive, modifier byte) (string, bool) {
	if layout, ok := timeLayouts[directive]; ok {
		text := t.Format(layout)
		return choose(modifier == '^', strings.ToUpper(text), text), true
	}
	isoYear, isoWeek := t.ISOWeek()
	weekday, hour12 := int(t.Weekday()), (t.Hour()+11)%12+1
	sinceMonday := (weekday + 6) % 7
	field, ok := map[byte]struct{ value, width int }{
		'Y': {t.Year(), 1}, 'y': {t.Year() % 100, 2}, 'C': {t.Year() / 100, 2}, 'G': {isoYear, 1}, 'g': {isoYear % 100, 2},
		'm': {int(t.Month()), 2}, 'd': {t.Day(), 2}, 'e': {t.Day(), 2}, 'j': {t.YearDay(), 3},
		'w': {weekday, 1}, 'u': {sinceMonday + 1, 1}, 'V': {isoWeek, 2},
		'U': {(t.YearDay() + 6 - weekday) / 7, 2}, 'W': {(t.YearDay() + 6 - sinceMonday) / 7, 2},
		'H': {t.Hour(), 2}, 'k': {t.Hour(), 2}, 'I': {hour12, 2}, 'l': {hour12, 2},
		'M': {t.Minute(), 2}, 'S': {t.Second(), 2}, 'f': {t.Nanosecond() / 1000, 6}, 's': {int(t.Unix()), 1},
	}[directive]
	switch {
	case modifier == '-':
		return fmt.Sprint(field.value), ok
	case modifier == '_' || modifier != '0' && strings.IndexByte("ekl", directive) >= 0:
		return fmt.Sprintf("%*d", field.width, field.value), ok
	}
	return fmt.Sprintf("%0*d", field.width, field.value), ok
}
