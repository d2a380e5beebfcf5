package data

import (
	"fmt"

	"github.com/laconic-ml/laconic/internal/formula"
)

// resolve returns the table's spelling of a name in a formula.
func (p *planner) resolve(name string) (string, error) {
	if column, ok := p.index.find(name); ok {
		return p.all[column], nil
	}
	if near := formula.Nearest(name, p.all); near != "" && !p.unnamed {
		return "", fmt.Errorf("there is no column %s; did you mean %s?", quote(name), formula.Quote(near))
	}
	return "", fmt.Errorf("there is no column %s%s. The columns are %s", quote(name), p.hint(name), list(p.all))
}

// resolveFeature is resolve for the right side.
func (p *planner) resolveFeature(name string) (string, error) {
	switch column, ok := p.index.find(name); {
	case ok && p.choices[column].role == labelRole:
		return "", fmt.Errorf("the column %s is the label, and cannot predict itself", quote(name))
	case ok && p.choices[column].excluded:
		return "", fmt.Errorf("the column %s is needed here, but %s leaves it out", quote(name), p.choices[column].flag)
	}
	return p.resolve(name)
}

// A formulaPlanner adds the fields that a formula needs.
type formulaPlanner struct {
	*planner
	formula *formula.Formula
	// added gives the position of each feature's field, by name.
	added map[string]int
}

// planFormula takes the given columns for the dot.
func (p *planner) planFormula(f *formula.Formula, features []int) error {
	var dot []string
	for _, column := range features {
		dot = append(dot, p.all[column])
	}
	design, err := f.Expand(dot, p.resolveFeature)
	if err != nil {
		return err
	}
	out := &Formula{Text: f.Text, Terms: design.Terms}
	p.table.Formula, p.table.NoIntercept = out, design.NoIntercept
	if f.Response != nil {
		if !p.options.Regression {
			return f.Errorf(f.Label.At, "a calculation on the label needs a loss for numbers, such as --loss squared; "+
				"classes must be a column of the table")
		}
		out.Response, p.fields[p.find(labelRole)].check = f.Response.String(), nil
	}
	for _, v := range design.Variables {
		out.Variables = append(out.Variables, Variable{Name: v.Name})
	}
	fp := &formulaPlanner{p, f, map[string]int{}}
	// A column goes by its own name where it is used as it stands or in a calculation. So those come first,
	// and a category takes the name only if it is still free.
	texts := map[string]bool{}
	for _, v := range design.Variables {
		texts[v.Column] = texts[v.Column] || v.Kind == formula.Words
	}
	for i, v := range design.Variables {
		if v.Kind == formula.Plain && (!v.Implied || !texts[v.Column]) {
			out.Variables[i].Name = v.Column
			own := fp.field(v.Column)
			own.asked = own.asked || !v.Implied
			fp.add(own)
		} else if v.Expression != nil {
			if err := fp.addCalculated(v, &out.Variables[i]); err != nil {
				return err
			}
		}
	}
	for _, offset := range design.Offsets {
		out.Offsets = append(out.Offsets, offset.String())
		if err := fp.addNumbers(offset); err != nil {
			return err
		}
	}
	for i, v := range design.Variables {
		if v.Kind == formula.Category || v.Kind == formula.Words {
			if out.Variables[i].Name, err = fp.addLevels(v); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *formulaPlanner) field(name string) field {
	column, _ := p.index.find(name)
	return p.featureField(column)
}

func (p *formulaPlanner) add(f field) {
	if at, ok := p.added[f.name]; ok {
		p.fields[at].asked = true
		if f.kind != Empty {
			p.fields[at].kind = f.kind
		}
		return
	}
	p.added[f.name] = len(p.fields)
	p.addFeature(f)
}

func (p *formulaPlanner) addCalculated(v formula.Variable, out *Variable) error {
	if out.Expression = v.Expression.String(); v.Kind == formula.Spline {
		out.Spline = &Spline{Size: v.Size, Inner: v.Knots, Boundary: v.Boundary}
	}
	return p.addNumbers(v.Expression)
}

// addNumbers adds the columns of a calculation.
func (p *formulaPlanner) addNumbers(e *formula.Expression) error {
	for _, m := range e.Mentions() {
		f := p.field(m.Column)
		if f.kind != Numeric && f.kind != Empty {
			return p.formula.Errorf(m.At, "the column %s is %s, and a calculation needs numbers", quote(m.Column), describeKind(f.kind))
		}
		f.kind, f.asked = Numeric, true
		p.add(f)
	}
	return nil
}

func describeKind(kind Kind) string {
	if kind == Vector {
		return "a vector"
	}
	return "a category"
}

// addLevels adds the column of C() or words(), and returns its name in the schema.
func (p *formulaPlanner) addLevels(v formula.Variable) (string, error) {
	f := p.field(v.Column)
	if f.kind == Vector {
		return "", p.formula.Errorf(v.At, "the column %s is a vector, which has neither levels nor words", quote(v.Column))
	}
	f.kind, f.unit, f.asked, f.spelt = Categorical, "", true, true
	if v.Kind == formula.Words {
		f.name, f.kind, f.size = v.Name, Text, v.Size
	} else if _, taken := p.added[f.name]; taken {
		f.name = v.Name
	}
	p.add(f)
	return f.name, nil
}
