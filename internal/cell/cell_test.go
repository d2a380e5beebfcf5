package cell

import "testing"

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "age": "age", "-1": "-1", "+1.5e3": "+1.5e3", "-": "-", "<=50K": "<=50K",
		"=1+1": "'=1+1", "@sum": "'@sum", "-a": "'-a", "+1+1": "'+1+1", "\t=A1": "'\t=A1", "-inf": "'-inf",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestPrintable(t *testing.T) {
	if got := Printable("größe"); got != "größe" {
		t.Errorf("got %s", got)
	}
	if got := Printable("a\x1b[2J"); got != `"a\x1b[2J"` {
		t.Errorf("got %s", got)
	}
}
