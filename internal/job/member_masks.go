package job

import (
	"github.com/laconic-ml/laconic/internal/method/averaging"
)

// WhyUnmasked implements [comm.Maskable].
func (m *Member) WhyUnmasked(encoded []byte) string {
	t, err := decodeJob(encoded)
	if err != nil {
		return "" // Worker reports it.
	}
	switch codec := t.Spec.Codec; {
	case averaging.Has(t.Spec.Method):
		return "under --method " + t.Spec.Method + ", each peer sends its own vectors to its neighbours"
	case codec != "" && codec != Auto && codec != "none":
		return "the messages of --codec " + codec + " cannot be added up under masks"
	}
	return ""
}

// SetMasked implements [comm.Maskable].
func (m *Member) SetMasked(masked bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if masked != m.masked {
		m.masked, m.job = masked, nil
	}
}

// allFeatures reports whether the worker takes part for features that it never sees, too. Under masks it
// must, or the length of its messages would tell which it has.
func (m *Member) allFeatures() bool { return m.own.Peer || m.masked }
