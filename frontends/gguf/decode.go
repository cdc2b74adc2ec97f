package gguf

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
)

// The tags of metadata values.
const (
	tagU8 uint32 = iota
	tagI8
	tagU16
	tagI16
	tagU32
	tagI32
	tagF32
	tagBool
	tagString
	tagArray
	tagU64
	tagI64
	tagF64
)

// leastBytes is the size of a value by its tag. For a string it is that of the empty one.
var leastBytes = [...]int64{
	tagU8: 1, tagI8: 1, tagU16: 2, tagI16: 2, tagU32: 4, tagI32: 4, tagF32: 4,
	tagBool: 1, tagString: 8, tagArray: 12, tagU64: 8, tagI64: 8, tagF64: 8,
}

const bufferBytes = 1 << 16

// A decoder reads the values of a header in order. After the first error it yields zeros, so callers check err once.
type decoder struct {
	file     io.ReaderAt
	in       *bufio.Reader
	pos      int64
	size     int64
	elements int // of all arrays so far
	err      error
}

func newDecoder(file io.ReaderAt, size, pos int64) *decoder {
	d := &decoder{file: file, size: size, in: bufio.NewReaderSize(nil, bufferBytes)}
	d.seek(pos)
	return d
}

func (d *decoder) seek(pos int64) {
	d.pos = pos
	d.in.Reset(io.NewSectionReader(d.file, pos, d.size-pos))
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) damaged(format string, args ...any) {
	d.fail(fmt.Errorf("%s; %s", fmt.Sprintf(format, args...), cureDamaged))
}

// has reports whether n more bytes can be read, and sets err if not.
func (d *decoder) has(n int64) bool {
	switch end := d.pos + n; {
	case end > maxHeaderBytes:
		d.damaged("its header is longer than the limit of %d bytes", maxHeaderBytes)
	case end > d.size:
		d.fail(fmt.Errorf("is cut short inside its header, by at least %d bytes (it has %d); download it again", end-d.size, d.size))
	}
	return d.err == nil
}

// next returns n bytes, at most bufferBytes, that stay valid until the following read.
func (d *decoder) next(n int) []byte {
	if !d.has(int64(n)) {
		return make([]byte, n)
	}
	b, err := d.in.Peek(n)
	if err != nil {
		d.fail(fmt.Errorf("cannot read byte %d: %w", d.pos, err))
		return make([]byte, n)
	}
	_, _ = d.in.Discard(n) // cannot fail after Peek
	d.pos += int64(n)
	return b
}

func (d *decoder) u32() uint32 { return binary.LittleEndian.Uint32(d.next(4)) }
func (d *decoder) u64() uint64 { return binary.LittleEndian.Uint64(d.next(8)) }

// count reads how many things of at least each bytes follow, and checks that the file has room for them.
func (d *decoder) count(things string, each int64, limit int) int {
	n := d.u64()
	if n > uint64(limit) {
		d.damaged("declares %d %s at byte %d, more than the limit of %d", n, things, d.pos-8, limit)
	}
	if d.err != nil || !d.has(int64(n)*each) {
		return 0
	}
	return int(n)
}

func (d *decoder) string() string {
	n := d.count("bytes of text", 1, maxHeaderBytes)
	var text strings.Builder
	text.Grow(n)
	for ; n > 0 && d.err == nil; n -= bufferBytes {
		text.Write(d.next(min(n, bufferBytes)))
	}
	return text.String()
}

// eachString passes the bytes of count strings to visit, which must not keep them. It works on whole buffers,
// because a vocabulary is half a million strings of a few bytes each.
func (d *decoder) eachString(count int, visit func([]byte)) {
	for count > 0 && d.err == nil {
		buffered, _ := d.in.Peek(d.in.Buffered()) // cannot fail
		rest := buffered
		for ; count > 0 && len(rest) >= 8; count-- {
			n := binary.LittleEndian.Uint64(rest)
			if n > uint64(len(rest)-8) {
				break
			}
			visit(rest[8 : 8+n])
			rest = rest[8+n:]
		}
		d.next(len(buffered) - len(rest))
		if count > 0 { // the next string crosses the end of the buffer
			visit([]byte(d.string()))
			count--
		}
	}
}

// strings reads an array twice, first to measure it, so that a vocabulary is one allocation of the exact size.
func (d *decoder) strings(count int) []string {
	start, size := d.pos, 0
	d.eachString(count, func(b []byte) { size += len(b) })
	if d.err != nil {
		return nil
	}
	var text strings.Builder
	text.Grow(size)
	values := make([]string, 0, count)
	d.seek(start)
	d.eachString(count, func(b []byte) {
		text.Write(b)
		values = append(values, text.String()[text.Len()-len(b):])
	})
	return values
}

func (d *decoder) boolean() bool { return d.next(1)[0] != 0 }

func (d *decoder) float(tag uint32) float64 {
	if tag == tagF32 {
		return float64(math.Float32frombits(d.u32()))
	}
	return math.Float64frombits(d.u64())
}

func (d *decoder) integer(tag uint32) int64 {
	switch tag {
	case tagU8:
		return int64(d.next(1)[0])
	case tagI8:
		return int64(int8(d.next(1)[0]))
	case tagU16:
		return int64(binary.LittleEndian.Uint16(d.next(2)))
	case tagI16:
		return int64(int16(binary.LittleEndian.Uint16(d.next(2))))
	case tagU32:
		return int64(d.u32())
	case tagI32:
		return int64(int32(d.u32()))
	}
	return int64(d.u64()) // a u64 above the range of int64 keeps its bits
}

func (d *decoder) tag(key string) uint32 {
	tag := d.u32()
	if tag >= uint32(len(leastBytes)) {
		d.damaged("key %.80q has the unknown value type %d", key, tag)
		return tagU8
	}
	return tag
}

func (d *decoder) value(key string) any {
	switch tag := d.tag(key); tag {
	case tagArray:
		return d.array(key)
	case tagString:
		return d.string()
	case tagBool:
		return d.boolean()
	case tagF32, tagF64:
		return d.float(tag)
	default:
		return d.integer(tag)
	}
}

func (d *decoder) array(key string) any {
	tag := d.tag(key)
	count := d.count("array elements", leastBytes[tag], maxElements-d.elements)
	d.elements += count
	switch tag {
	case tagArray:
		d.fail(fmt.Errorf("key %.80q is an array of arrays, which is not supported; convert the model again without it", key))
		return nil
	case tagString:
		return d.strings(count)
	case tagBool:
		return repeat(count, d.boolean)
	case tagF32, tagF64:
		return repeat(count, func() float64 { return d.float(tag) })
	default:
		return repeat(count, func() int64 { return d.integer(tag) })
	}
}

func repeat[T any](count int, read func() T) []T {
	values := make([]T, count)
	for i := range values {
		values[i] = read()
	}
	return values
}
