package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"reflect"
	"slices"
)

// maxItems bounds a list of objects, each of which takes far more memory than its JSON.
const maxItems = 100_000

// object is a JSON object that is read field by field. Null counts as absent, and a field that is never
// asked for is ignored. The first thing wrong in the whole body is kept, so that readers need not check each step.
type object struct {
	path   string // such as "messages[2]."
	fields map[string]json.RawMessage
	first  *error
}

func parseObject(data []byte) (object, error) {
	o := object{first: new(error)}
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &o.fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return o, refuse(http.StatusBadRequest, "the body is not JSON (byte %d: %v); send one JSON object", syntax.Offset, err)
	}
	if err != nil || o.fields == nil {
		return o, refuse(http.StatusBadRequest, "the body is not an object; send one JSON object")
	}
	return o, nil
}

func (o object) err() error { return *o.first }

// refuse notes what is wrong with a field. The words follow its name.
func (o object) refuse(name, format string, args ...any) {
	if *o.first == nil {
		*o.first = &failure{status: http.StatusBadRequest, param: o.path + name, message: o.path + name + " " + fmt.Sprintf(format, args...)}
	}
}

func (o object) has(name string) bool {
	return o.fields[name] != nil && string(o.fields[name]) != "null"
}

func (o object) isList(name string) bool { return o.has(name) && o.fields[name][0] == '[' }

// try reads a field if it has the type of *into.
func (o object) try(name string, into any) bool {
	value := reflect.New(reflect.TypeOf(into).Elem()) // a failed attempt may leave half a value
	if !o.has(name) || json.Unmarshal(o.fields[name], value.Interface()) != nil {
		return false
	}
	reflect.ValueOf(into).Elem().Set(value.Elem())
	return true
}

// get reads a field that may be absent, and reports whether it did.
func (o object) get(name string, into any) bool {
	if o.try(name, into) {
		return true
	}
	if o.has(name) {
		o.refuse(name, "must be %s", describe(into))
	}
	return false
}

// need reads a field that must be there.
func (o object) need(name string, into any) {
	if !o.get(name, into) {
		o.refuse(name, "is missing; give %s", describe(into))
	}
}

func describe(into any) string {
	switch into.(type) {
	case *bool:
		return "true or false"
	case *int, *int64:
		return "a whole number"
	case *float64:
		return "a number"
	case *string:
		return "a string"
	case *[]int32:
		return "a list of token ids"
	}
	return "an object"
}

// within reads a number that has a range.
func within[T int | float64](o object, name string, into *T, least, most T) bool {
	given := o.get(name, into)
	if given && (*into < least || *into > most) {
		o.refuse(name, "is %v; use %v to %v", *into, least, most)
	}
	return given
}

// object returns a field's object, which is empty if the field is absent.
func (o object) object(name string) object {
	inner := object{path: o.path + name + ".", first: o.first}
	o.get(name, &inner.fields)
	return inner
}

// objects yields those of a list, until something is wrong.
func (o object) objects(name string) iter.Seq[object] {
	return func(yield func(object) bool) {
		if !o.isList(name) {
			o.refuse(name, "must be a list of objects")
			return
		}
		items := json.NewDecoder(bytes.NewReader(o.fields[name]))
		_, _ = items.Token() // the bracket, of JSON that has been checked
		for i := 0; items.More() && o.err() == nil; i++ {
			item := object{path: fmt.Sprintf("%s%s[%d].", o.path, name, i), first: o.first}
			switch {
			case i == maxItems:
				o.refuse(name, "has over %d items; send fewer", maxItems)
			case items.Decode(&item.fields) != nil:
				o.refuse(name, "must be a list of objects")
			case !yield(item):
				return
			}
		}
	}
}

// unsupported is a field that would change a reply, with the values of it that do not, as compact JSON.
type unsupported struct {
	name     string
	harmless []string
}

func (o object) refuseAny(list []unsupported) {
	for _, field := range list {
		if o.has(field.name) && !slices.Contains(field.harmless, canonical(o.fields[field.name])) {
			o.refuse(field.name, "is not supported yet; leave it out")
		}
	}
}

// canonical spells a short value in one way, so that 1.0 is 1.
func canonical(raw json.RawMessage) string {
	var value any
	if len(raw) > 256 || json.Unmarshal(raw, &value) != nil {
		return ""
	}
	return string(bytes.TrimSpace(encode(value)))
}
