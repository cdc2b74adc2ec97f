package tokenizer

import (
	"cmp"
	"strings"
	"unicode/utf8"
)

// A printTable holds the bytes that each token prints, end to end.
type printTable struct {
	text   string
	bounds []uint32         // token i is text[bounds[i]:bounds[i+1]]
	silent map[int32]string // the spellings of control tokens that print nothing
}

func (t *Tokenizer) newPrintTable(spellings []string, byteLevel bool) printTable {
	size := 0
	for _, spelling := range spellings {
		size += len(spelling)
	}
	text := make([]byte, 0, size)
	bounds, silent := make([]uint32, len(spellings)+1), map[int32]string{}
	for id, spelling := range spellings {
		switch class := t.model.classes[id]; {
		case class == control && t.partsReply(spelling):
			text = append(text, spelling...)
		case class == control:
			silent[int32(id)] = spelling
		case class == unused:
		case class == fallback:
			b, _ := fallbackByte(spelling)
			text = append(text, b)
		case !byteLevel:
			text = append(text, strings.ReplaceAll(spelling, spaceMark, " ")...)
		case class == literal:
			text = append(text, spelling...)
		default:
			text = appendUnspelled(text, spelling)
		}
		bounds[id+1] = uint32(len(text))
	}
	return printTable{string(text), bounds, silent}
}

func (p *printTable) of(id int32) string {
	if id < 0 || int(id) >= len(p.bounds)-1 {
		return ""
	}
	return p.text[p.bounds[id]:p.bounds[id+1]]
}

// Bytes returns what a token stands for, which may be part of a character. A control token gives its spelling.
func (t *Tokenizer) Bytes(id int32) string { return cmp.Or(t.printed.of(id), t.printed.silent[id]) }

// A Decoder turns a stream of ids into text. It is not safe for concurrent use.
//
// It treats the ids as the continuation of a text, so it keeps the space that a SentencePiece token starts with,
// even on the first.
type Decoder struct {
	table *printTable
	held  []byte // the start of a character
}

// NewDecoder returns a Decoder for one stream.
func (t *Tokenizer) NewDecoder() *Decoder { return &Decoder{table: &t.printed} }

// Next returns the text that id completes, which is always valid UTF-8: the bytes of a character are held back until it
// is whole, and a byte that can be part of none becomes U+FFFD. Ids outside the vocabulary give "", and so do
// control tokens, but for those that part a reply into reasoning, calls and answer.
func (d *Decoder) Next(id int32) string {
	piece := d.table.of(id)
	if len(d.held) == 0 && utf8.ValidString(piece) {
		return piece
	}
	d.held = append(d.held, piece...)
	var text strings.Builder
	rest := d.held
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		text.WriteRune(r)
		rest = rest[size:]
	}
	d.held = append(d.held[:0], rest...)
	return text.String()
}

// Flush ends the stream. It returns one U+FFFD for each byte of a character that was never finished.
func (d *Decoder) Flush() string {
	text := strings.Repeat(string(utf8.RuneError), len(d.held))
	d.held = d.held[:0]
	return text
}
