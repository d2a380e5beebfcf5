package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/data"
)

// maxRuns bounds the runs of one comparison, each of which keeps its model and its curve.
const maxRuns = 10_000

// An entry is a method with its settings: one of --methods, at one point of any sweep.
type entry struct {
	// name spells it out, and listed is what --methods had.
	name, listed string
	options      laconic.Options
	// swept has the value of each axis that the listed entry does not set itself.
	swept map[string]float64
	// runs has one for each seed.
	runs []laconic.Run
}

// entrySettings are what an entry can set, besides its codec and its method's parameters.
var entrySettings = []string{"bits", "step", "local-steps", "workers"}

// paramsOf lists the parameters of the method of an entry of --methods.
func paramsOf(listed string) []string {
	name, _, _ := strings.Cut(strings.TrimSpace(listed), ":")
	if slices.Contains(laconic.Methods(), name) && !slices.Contains(certify.Names(), name) {
		return nil
	}
	m, err := certify.Load(name)
	if err != nil {
		return nil // Validating the entry reports it.
	}
	return m.Params()
}

// declared reports whether any of the methods has the parameter.
func (c *comparison) declared(param string) bool {
	return slices.ContainsFunc(c.names, func(listed string) bool { return slices.Contains(paramsOf(listed), param) })
}

func (c *comparison) readSweeps() error {
	for _, sweep := range c.sweeps {
		axis, log, err := parseAxis(sweep)
		if err != nil {
			return err
		}
		_, set := c.options.Params[axis.Name]
		switch name := axis.Name; {
		case !slices.Contains(entrySettings, name) && !c.declared(name):
			return usagef("cannot sweep %q; choose %s or a parameter that a method declares", name, strings.Join(entrySettings, ", "))
		case set || c.cmd.Flags().Changed(name):
			return usagef("%s is both given and swept", name)
		case slices.ContainsFunc(c.axes, func(other certify.Axis) bool { return other.Name == name }):
			return usagef("%s is swept twice", name)
		case name == "workers":
			c.options.Workers = 1 // until each entry sets its own
		}
		c.axes, c.logAxes = append(c.axes, axis), append(c.logAxes, log)
	}
	return nil
}

// readEntries sets the entries: each of --methods at every point of the sweeps. The last axis varies fastest.
func (c *comparison) readEntries(shared laconic.Options) error {
	for _, listed := range c.names {
		listed = strings.TrimSpace(listed)
		params, points := paramsOf(listed), []*entry{{name: listed, listed: listed}}
		for _, axis := range c.axes {
			applies := slices.Contains(entrySettings, axis.Name) || slices.Contains(params, axis.Name)
			if !applies || slices.ContainsFunc(strings.Split(listed, ":")[1:], func(part string) bool { return settingOf(part) == axis.Name }) {
				continue
			}
			if (len(c.entries)+len(points)*len(axis.Values))*c.seeds > maxRuns {
				return usagef("that is over %d runs; sweep fewer values, or give fewer --seeds", maxRuns)
			}
			points = alongAxis(points, axis)
		}
		o := shared
		o.Params = maps.Clone(o.Params)
		maps.DeleteFunc(o.Params, func(name string, _ float64) bool { return !slices.Contains(params, name) && c.declared(name) })
		for _, e := range points {
			var err error
			if e.options, err = c.contender(o, e.name, params); err != nil {
				return usagef("--methods %s: %v", e.name, err)
			}
		}
		c.entries = append(c.entries, points...)
	}
	if len(c.entries)*c.seeds > maxRuns {
		return usagef("that is over %d runs; give fewer --seeds", maxRuns)
	}
	return nil
}

func alongAxis(points []*entry, axis certify.Axis) (more []*entry) {
	for _, e := range points {
		for _, x := range axis.Values {
			swept := map[string]float64{axis.Name: x}
			maps.Copy(swept, e.swept)
			more = append(more, &entry{name: e.name + ":" + axis.Name + "=" + spellSetting(x), listed: e.listed, swept: swept})
		}
	}
	return more
}

// spellSetting writes a number so that a flag for a count can read it, if it is whole.
func spellSetting(x float64) string { return strconv.FormatFloat(x, 'g', 15, 64) }

// settingOf returns what a part of an entry sets.
func settingOf(part string) string {
	if name, _, named := strings.Cut(part, "="); named {
		return name
	} else if parseNumber(part, new(float64)) == nil {
		return "bits"
	}
	return "codec"
}

// contender returns the options for one entry, whose parts are read as the flags would be.
func (c *comparison) contender(shared laconic.Options, name string, params []string) (laconic.Options, error) {
	own := newTraining(&cobra.Command{})
	own.addMethodFlags()
	own.addWorkerFlags()
	own.options = shared
	parts := strings.Split(name, ":")
	own.options.Method = parts[0]
	if parts[0] == "" {
		return own.options, errors.New("a method's name is missing")
	}
	for _, part := range parts[1:] {
		flag := settingOf(part)
		value := strings.TrimPrefix(part, flag+"=")
		if flag != "codec" && !slices.Contains(entrySettings, flag) {
			if !slices.Contains(params, flag) {
				return own.options, fmt.Errorf("%q is not one of %s", flag, strings.Join(slices.Concat([]string{"codec"}, entrySettings, params), ", "))
			}
			flag, value = "param", part
		}
		if err := own.cmd.Flags().Set(flag, value); err != nil {
			return own.options, err
		}
	}
	if err := own.loadMethod(); err != nil {
		return own.options, err
	}
	o := own.options
	c.descriptions = append(c.descriptions, own.descriptions...)
	if own.cmd.Flags().Changed("workers") && (o.Workers == 0 || !c.distributed()) {
		return o, errors.New("workers must be positive, and needs --workers for the other entries")
	}
	if o.Network.Graph != "" {
		o.MaxRounds = cmp.Or(o.MaxRounds, compareTicks)
	}
	o.MaxRounds = cmp.Or(o.MaxRounds, compareRounds)
	return o, o.Validate()
}

// race runs every entry with every seed. It keeps the entries whose runs have all ended.
func (c *comparison) race(rows *data.Dataset) (err error) {
	var contenders []laconic.Options
	for _, e := range c.entries {
		for seed := range uint64(c.seeds) {
			o := e.options
			o.Seed += seed
			contenders = append(contenders, o)
		}
	}
	c.Comparison, err = laconic.Compare(c.cmd.Context(), rows, contenders...)
	if c.Comparison != nil {
		c.entries = c.entries[:len(c.Runs)/c.seeds]
		for i, e := range c.entries {
			e.runs = c.Runs[i*c.seeds:][:c.seeds]
		}
	}
	return err
}
