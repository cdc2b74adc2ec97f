package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
	"golang.org/x/text/unicode/norm"
)

// maxSteps bounds each of the four pipelines of a tokenizer.json. Real ones have up to seven steps.
const maxSteps = 64

// A component is a normalizer, pre-tokenizer, post-processor or decoder of tokenizer.json. Type says which fields count.
type component struct {
	Type string

	Normalizers, Pretokenizers, Processors, Decoders []component // Sequence

	Pattern          struct{ String, Regex string } // Replace, Split
	Content          string                         // Replace, Strip
	Prepend          string                         // Prepend
	Behavior         behavior                       // Split, Punctuation
	Invert           bool                           // Split
	IndividualDigits bool                           `json:"individual_digits"` // Digits
	AddPrefixSpace   *bool                          `json:"add_prefix_space"`  // ByteLevel, Metaspace
	UseRegex         *bool                          `json:"use_regex"`         // ByteLevel
	Replacement      string                         // Metaspace
	PrependScheme    string                         `json:"prepend_scheme"` // Metaspace
	Split            *bool                          // Metaspace
	Stop             int                            // Strip

	Single        []struct{ SpecialToken, Sequence *struct{ ID string } } // TemplateProcessing
	SpecialTokens map[string]struct{ IDs []int32 }                        `json:"special_tokens"`
}

// steps flattens nested sequences.
func (c *component) steps() []component {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []component{*c}
	}
	var steps []component
	for _, inner := range slices.Concat(c.Normalizers, c.Pretokenizers, c.Processors, c.Decoders) {
		steps = append(steps, inner.steps()...)
	}
	return steps
}

func trueIfAbsent(flag *bool) bool { return flag == nil || *flag }

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s is not supported; use a GGUF file of this model", fmt.Sprintf(format, args...))
}

// loadPipelines sets up all that surrounds the model, and reports whether the vocabulary is spelled in bytes.
func (t *Tokenizer) loadPipelines(file *tokenizerFile) (byteLevel bool, err error) {
	pre, decoders := file.PreTokenizer.steps(), file.Decoder.steps()
	isByteLevel := func(c component) bool { return c.Type == "ByteLevel" }
	spelling := slices.IndexFunc(pre, isByteLevel)
	byteLevel = spelling >= 0
	for _, pipeline := range []struct {
		steps []component
		add   func(component) error
	}{
		{file.Normalizer.steps(), t.addNormalizer},
		{pre, t.addSplitter},
		{file.PostProcessor.steps(), t.addPostProcessor},
		{decoders, checkDecoder},
	} {
		if len(pipeline.steps) > maxSteps {
			return false, unsupported("a sequence of more than %d steps", maxSteps)
		}
		for _, step := range pipeline.steps {
			if err := pipeline.add(step); err != nil {
				return false, err
			}
		}
	}
	if slices.ContainsFunc(pre[spelling+1:], isByteLevel) {
		return false, unsupported("a second ByteLevel pre-tokenizer")
	}
	if len(decoders) > 0 && slices.ContainsFunc(decoders, isByteLevel) != byteLevel {
		return false, unsupported("ByteLevel in only one of pre-tokenizer and decoder")
	}
	return byteLevel, nil
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func (t *Tokenizer) addNormalizer(c component) error {
	form, isForm := normalForms[c.Type]
	switch {
	case isForm:
		t.normalize = append(t.normalize, form.String)
	case c.Type == "Prepend":
		t.normalize = append(t.normalize, prepend(c.Prepend))
	case c.Type != "Replace":
		return unsupported("the normalizer %.40q", c.Type)
	case c.Pattern.String == "":
		return unsupported(`the normalizer "Replace" with a regular expression`)
	case utf8.RuneCountInString(c.Content) > utf8.RuneCountInString(c.Pattern.String):
		// A few of these in a row would blow a prompt up beyond all memory.
		return unsupported(`a normalizer "Replace" that lengthens the text`)
	default:
		t.normalize = append(t.normalize, func(text string) string { return strings.ReplaceAll(text, c.Pattern.String, c.Content) })
	}
	return nil
}

func prepend(prefix string) func(string) string {
	return func(text string) string {
		if text == "" {
			return ""
		}
		return prefix + text
	}
}

func (t *Tokenizer) addSplitter(c component) error {
	switch c.Type {
	case "ByteLevel":
		if trueIfAbsent(c.AddPrefixSpace) {
			t.split = append(t.split, prefixWith(" ", false))
		}
		if trueIfAbsent(c.UseRegex) {
			t.split = append(t.split, splitBy(builtin(gpt2Words), isolated, false))
		}
		t.split = append(t.split, spellBytes)
		return nil
	case "Digits":
		if c.IndividualDigits {
			return t.addSplitBy(builtin(`\p{N}`), isolated, false)
		}
		return t.addSplitBy(builtin(`\p{N}`), contiguous, false)
	case "Punctuation":
		return t.addSplitBy(builtin(`[\p{P}`+asciiMarks+`]`), cmp.Or(c.Behavior, isolated), false)
	case "Split":
		pattern := cmp.Or(c.Pattern.Regex, regexp2.Escape(c.Pattern.String))
		re, err := compileForeign(pattern)
		if err != nil {
			return unsupported("the pattern %.60q (%v)", pattern, err)
		}
		return t.addSplitBy(re, c.Behavior, c.Invert)
	case "Metaspace":
		return t.addMetaspace(c)
	}
	return unsupported("the pre-tokenizer %.40q", c.Type)
}

func (t *Tokenizer) addSplitBy(re *regexp2.Regexp, how behavior, invert bool) error {
	if !slices.Contains([]behavior{isolated, removed, contiguous, mergedWithPrevious, mergedWithNext}, how) {
		return unsupported("the split behavior %.40q", how)
	}
	t.split = append(t.split, splitBy(re, how, invert))
	return nil
}

func (t *Tokenizer) addMetaspace(c component) error {
	if c.Replacement != spaceMark {
		return unsupported("Metaspace with the replacement %.8q", c.Replacement)
	}
	t.split = append(t.split, markSpaces)
	switch scheme := cmp.Or(c.PrependScheme, "always"); {
	case scheme == "never" || !trueIfAbsent(c.AddPrefixSpace):
	case scheme == "always" || scheme == "first":
		t.split = append(t.split, prefixWith(spaceMark, scheme == "first"))
	default:
		return unsupported("the prepend_scheme %.40q", scheme)
	}
	if trueIfAbsent(c.Split) {
		return t.addSplitBy(builtin(spaceMark), mergedWithNext, false)
	}
	return nil
}

func (t *Tokenizer) addPostProcessor(c component) error {
	if c.Type == "ByteLevel" {
		return nil // it only moves offsets
	}
	if c.Type != "TemplateProcessing" {
		return unsupported("the post-processor %.40q", c.Type)
	}
	var leading []int32
	rest := c.Single
	for ; len(rest) > 0 && rest[0].SpecialToken != nil && !t.addBOS && len(leading) <= maxSteps; rest = rest[1:] {
		leading = append(leading, c.SpecialTokens[rest[0].SpecialToken.ID].IDs...)
	}
	if len(rest) != 1 || rest[0].Sequence == nil {
		return unsupported(`a post-processor "TemplateProcessing" that adds more than a few leading tokens`)
	}
	if len(leading) > 0 {
		t.bos, t.addBOS, t.afterBOS = leading[0], true, leading[1:]
	}
	return nil
}

// checkDecoder accepts the steps that a [Decoder] performs. Strip removes the space before a whole text,
// which a continuation must keep.
func checkDecoder(c component) error {
	switch {
	case c.Type == "ByteLevel", c.Type == "ByteFallback", c.Type == "Fuse",
		c.Type == "Metaspace" && c.Replacement == spaceMark,
		c.Type == "Replace" && c.Pattern.String == spaceMark && c.Content == " ",
		c.Type == "Strip" && c.Content == " " && c.Stop == 0:
		return nil
	}
	return unsupported("the decoder %.40q with these settings", c.Type)
}
