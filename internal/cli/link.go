package cli

import (
	"errors"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"
)

// addLinkFlag adds --link, whose help starts with its purpose in this command.
func (t *training) addLinkFlag(purpose string) {
	flagGroup(t.cmd, workerFlags, func(f *pflag.FlagSet) {
		f.Func("link", purpose+": `SPEED,DELAY` is its bandwidth and round trip, such as 10Mbit,50ms", func(s string) (err error) {
			t.options.Bandwidth, t.options.RoundTrip, err = parseLink(s)
			return err
		})
	})
}

// parseLink reads a bandwidth, which it returns in bits a second, and an optional round trip.
func parseLink(text string) (bandwidth float64, roundTrip time.Duration, err error) {
	speed, delay, hasDelay := strings.Cut(strings.ReplaceAll(text, " ", ""), ",")
	if hasDelay {
		if roundTrip, err = time.ParseDuration(delay); err != nil || roundTrip < 0 {
			return 0, 0, errors.New("give the round trip with its unit, as in 10Mbit,50ms")
		}
	}
	speed = strings.TrimSuffix(speed, "/s")
	digits := strings.TrimRightFunc(speed, unicode.IsLetter)
	unit, scale := speed[len(digits):], 1.0
	if unit != "" {
		if power := strings.IndexByte("kmgt", strings.ToLower(unit)[0]); power >= 0 {
			unit, scale = unit[1:], math.Pow(1000, float64(power+1))
		}
	}
	switch {
	case unit == "B" || unit == "Bps":
		scale *= 8
	case !strings.EqualFold(unit, "bit") && !strings.EqualFold(unit, "bits") && unit != "bps" && unit != "b":
		scale = 0
	}
	if parseNumber(digits, &bandwidth) != nil || !(bandwidth*scale > 0) {
		return 0, 0, errors.New("give a positive bandwidth in bit, kbit, Mbit or Gbit a second, as in 10Mbit,50ms")
	}
	return bandwidth * scale, roundTrip, nil
}
