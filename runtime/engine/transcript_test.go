package engine

import (
	"slices"
	"testing"

	"github.com/sinter/sinter/frontends/tokenizer"
	"github.com/sinter/sinter/internal/testkit"
)

func TestTextIsHeldBackOnlyWhileItMayBeAStopString(t *testing.T) {
	vocabulary, err := tokenizer.FromGGUF(tokenizer.Synthetic(300))
	testkit.Check(t, err)
	for _, c := range []struct {
		text        string
		stops, want []string
		match       string
	}{
		{"6 7 8 9 10", []string{"7 8 9"}, []string{"6", " "}, "7 8 9"},
		{"Ann! Ann:", []string{"Ann:"}, []string{"Ann!", " "}, "Ann:"},
		{"1112", []string{"112"}, []string{"1"}, "112"},
		{"123", []string{"23", "123"}, nil, "123"},
		{"1 An", []string{"Ann:", ""}, []string{"1", " ", "An"}, ""},
		{"😀你好", nil, []string{"😀", "你", "好"}, ""},
		{"你你好", []string{"你好"}, []string{"你"}, "你好"},
	} {
		var got []string
		text := newTranscript(vocabulary, c.stops)
		for _, id := range vocabulary.Encode(c.text, false) {
			got = append(got, text.add(id))
		}
		got = slices.DeleteFunc(append(got, text.flush()), func(piece string) bool { return piece == "" })
		if !slices.Equal(got, c.want) || text.match != c.match {
			t.Errorf("%q with the stops %q gave %q and matched %q, want %q and %q", c.text, c.stops, got, text.match, c.want, c.match)
		}
	}
}
