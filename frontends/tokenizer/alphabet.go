package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// spaceMark is how SentencePiece spells a space.
const spaceMark = "▁"

// alphabetEnd is one past the highest letter of the byte-level alphabet.
const alphabetEnd = 256 + 68

// Byte-level BPE spells each byte as a visible letter: itself in Latin-1 if that is visible, else the next from U+0100.
var letterOf, byteOf = func() (letters [256]rune, bytes [alphabetEnd]int16) {
	for r := range bytes {
		bytes[r] = -1
	}
	spare := rune(256)
	for b := range rune(256) {
		letters[b] = b
		if b <= ' ' || b >= 0x7F && b <= 0xA0 || b == 0xAD {
			letters[b] = spare
			spare++
		}
		bytes[letters[b]] = int16(b)
	}
	return letters, bytes
}()

// spellBytes is the splitter that rewrites each word in the byte-level alphabet.
func spellBytes(words []string, _ bool) []string {
	size := 0
	for _, word := range words {
		size += 2 * len(word)
	}
	var all strings.Builder
	all.Grow(size)
	for i, word := range words {
		start := all.Len()
		for _, b := range []byte(word) {
			all.WriteRune(letterOf[b])
		}
		words[i] = all.String()[start:]
	}
	return words
}

// appendUnspelled undoes spellBytes. A character from outside the alphabet stands for itself.
func appendUnspelled(out []byte, spelling string) []byte {
	for _, r := range spelling {
		if r < alphabetEnd && byteOf[r] >= 0 {
			out = append(out, byte(byteOf[r]))
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}
