package chat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/sinter/sinter/frontends/chat/internal/jinja"
)

// maxNesting bounds the arrays and objects inside one another. Tool schemas reach about twenty.
const maxNesting = 256

// Vars holds the variables of a rendering, with the keys of every object in their given order.
// The zero value has none. Rendering does not change it.
type Vars struct{ dict jinja.Dict }

// Message is one turn of a conversation.
type Message struct{ Role, Content string }

// WithConversation returns a copy of the variables that has messages. With openReply it also asks for the next turn.
func (v *Vars) WithConversation(messages []Message, openReply bool) *Vars {
	list := make([]jinja.Value, len(messages))
	for i, m := range messages {
		message := &jinja.Dict{}
		message.Set(jinja.Quoted("role"), inRole.text(m.Role))
		message.Set(jinja.Quoted("content"), jinja.Quoted(m.Content))
		list[i] = message
	}
	vars := &Vars{*v.dict.Clone()}
	vars.dict.Set(jinja.Trusted("messages"), jinja.NewList(list...))
	vars.dict.Set(jinja.Trusted("add_generation_prompt"), openReply)
	return vars
}

// SetDefault gives name a value, such as the text of bos_token, unless it has one already.
// The value is trusted: it may become a control token.
func (v *Vars) SetDefault(name, value string) {
	if !v.dict.Has(name) {
		v.dict.Set(jinja.Trusted(name), jinja.Trusted(value))
	}
}

// ParseVars reads a JSON object as Python would: keys keep their order and 1.0 stays apart from 1.
func ParseVars(data []byte) (*Vars, error) {
	d := decoder{json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))}
	d.UseNumber()
	v, err := d.value(atTop, 0)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the JSON ends early")
	} else if err == nil {
		if _, rest := d.Token(); rest != io.EOF {
			err = errors.New("text follows the JSON")
		}
	}
	dict, isObject := v.(*jinja.Dict)
	if err == nil && !isObject {
		err = errors.New("the JSON is not an object")
	}
	if err != nil {
		return nil, fmt.Errorf(`template variables, byte %d: %w; expected one object such as {"messages": [...]}`, d.InputOffset(), err)
	}
	return &Vars{*dict}, nil
}

// place is where a value stands among the variables, which decides whether its text is trusted.
type place uint8

const (
	atTop      place = iota
	inSetting        // any variable but messages, tools and documents
	inMessages       // the list itself
	inMessage
	inRole
	inQuoted
)

// field returns the place of an object's value.
func (p place) field(key string) place {
	switch {
	case p == atTop && key == "messages":
		return inMessages
	case p == atTop && (key == "tools" || key == "documents"):
		return inQuoted
	case p == atTop || p == inSetting:
		return inSetting
	case p == inMessage && key == "role":
		return inRole
	}
	return inQuoted
}

// item returns the place of an array's item.
func (p place) item() place {
	switch p {
	case inSetting:
		return inSetting
	case inMessages:
		return inMessage
	}
	return inQuoted
}

var roleName = regexp.MustCompile(`^\w+$`)

func (p place) text(s string) *jinja.Text {
	if p == atTop || p == inSetting || p == inRole && roleName.MatchString(s) {
		return jinja.Trusted(s)
	}
	return jinja.Quoted(s)
}

type decoder struct{ *json.Decoder }

func (d decoder) value(p place, depth int) (jinja.Value, error) {
	token, err := d.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		return p.text(token), nil
	case json.Number:
		return jinja.Number(string(token))
	case json.Delim:
		if depth == maxNesting {
			return nil, fmt.Errorf("the JSON is nested over the limit of %d levels", maxNesting)
		}
		if token == '[' {
			return d.array(p, depth+1)
		}
		return d.object(p, depth+1)
	}
	return token, nil
}

func (d decoder) array(p place, depth int) (jinja.Value, error) {
	var items []jinja.Value
	for d.More() {
		item, err := d.value(p.item(), depth)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := d.Token()
	return jinja.NewList(items...), err
}

func (d decoder) object(p place, depth int) (jinja.Value, error) {
	dict := &jinja.Dict{}
	for d.More() {
		token, err := d.Token()
		if err != nil {
			return nil, err
		}
		key := token.(string) // the decoder yields nothing else here
		value, err := d.value(p.field(key), depth)
		if err != nil {
			return nil, err
		}
		dict.Set(p.text(key), value)
	}
	_, err := d.Token()
	return dict, err
}
