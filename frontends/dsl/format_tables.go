package dsl

import (
	"io/fs"
	"strings"
)

// table is a list of numbers, or a grid: a list of points whose coordinates are digits.
type table struct {
	numbers []int
	points  [][]uint8
	levels  int // one more than the greatest coordinate
}

// readTables evaluates what a format's file has outside the format.
func (d *declaration) readTables(files fs.FS) {
	for _, s := range d.file.statements {
		switch d.pos = s.Pos; {
		case s.Section != nil && s.Section.Kind == "format":
		case s.Assign != nil:
			d.table(s)
		case s.Directive != nil && s.Directive.Kind == "import":
			for _, e := range s.Directive.Args {
				d.importTables(files, e.word()+".fmt")
			}
		default:
			d.fail("beside its format, a file holds only `name = table` and import")
		}
	}
}

func (d *declaration) importTables(files fs.FS, name string) {
	file, err := parseFile(files, name)
	if err != nil {
		d.fail("cannot import it: %v", err)
	}
	other := &declaration{file: file, tables: d.tables}
	for _, s := range file.statements {
		if s.Assign != nil {
			other.table(s)
		}
	}
}

func (d *declaration) table(s *statement) {
	if d.pos = s.Pos; s.Assign.Op != "=" || len(s.Assign.Targets) != 1 {
		d.fail("a table is written `name = number, ...` or `name = \"point point ...\", ...`")
	}
	t := &table{}
	for _, e := range s.Assign.Values {
		if d.pos = e.Pos; e.word() == "" || e.First.String == nil {
			t.numbers = append(t.numbers, d.constant(e, nil))
			continue
		}
		for digits := range strings.FieldsSeq(e.word()) {
			d.point(t, digits)
		}
	}
	if (t.numbers == nil) == (t.points == nil) {
		d.fail("a table holds either numbers or points")
	}
	d.tables[s.Assign.Targets[0].Name] = t
}

func (d *declaration) point(t *table, digits string) {
	if strings.Trim(digits, "01234567") != "" || len(digits) != 4 && len(digits) != 8 || t.points != nil && len(digits) != len(t.points[0]) {
		d.fail("%s is not a point; each has 4 digits from 0 to 7, or each has 8", digits)
	}
	point := []uint8(digits)
	for i := range point {
		point[i] -= '0'
		t.levels = max(t.levels, int(point[i])+1)
	}
	t.points = append(t.points, point)
}

// lookUp is numbers(x), or grid(x, coordinate).
func (d *declaration) lookUp(t *table, args []*expr, at index) integer {
	if t.points != nil && len(args) == 2 {
		x, place := d.unsigned(args[0], at), d.constant(args[1], at)
		if len(t.points) != 1<<len(x.bits) || place < 0 || place >= len(t.points[0]) {
			d.fail("the grid has %d points of %d coordinates; give it a field that picks any point, and a coordinate", len(t.points), len(t.points[0]))
		}
		return integer{bits: x.bits, grid: t, place: place}
	}
	if t.numbers == nil || len(args) != 1 {
		d.fail("a table is read as numbers(index) or grid(index, coordinate)")
	}
	return d.mapped(d.integer(args[0], at), func(i int) int {
		if i < 0 || i >= len(t.numbers) {
			d.fail("the index can be %d, but the table has %d numbers", i, len(t.numbers))
		}
		return t.numbers[i]
	})
}
