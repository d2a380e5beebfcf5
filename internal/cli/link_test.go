package cli

import (
	"testing"
	"time"
)

func TestParseLink(t *testing.T) {
	for text, want := range map[string]float64{
		"10Mbit,50ms": 1e7, "10 Mbit/s, 0.05s": 1e7, "1.5gbps,50ms": 1.5e9, "9600bit,50ms": 9600, "2kB/s,50ms": 16000,
		"10,50ms": 0, "10M,50ms": 0, "Mbit,50ms": 0, "0bit,50ms": 0, "-1bit,50ms": 0, "10Mbit,50": 0, "10Mbit,-1s": 0, "": 0,
	} {
		bandwidth, roundTrip, err := parseLink(text)
		if bandwidth != want || (err == nil) != (want > 0) || err == nil && roundTrip != 50*time.Millisecond {
			t.Errorf("%q gave %v, %v, %v", text, bandwidth, roundTrip, err)
		}
	}
}
