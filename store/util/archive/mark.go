package archive

import (
	"io"
	"slices"

	"filippo.io/age"
)

// markType is that of a stanza in age's header. age passes over a type that it does not know.
const markType = "dodo-series"

const markSound, markDamaged = "sound", "damaged"

// mark is what a server must know of an archive to rotate it, though it has no key to it.
type mark struct {
	series  string
	damaged bool
}

// InSeries returns recipients that also write, in the clear, which series an archive belongs to.
func InSeries(recipients []age.Recipient, series string, m Manifest) []age.Recipient {
	state := markSound
	if len(m.Damaged) > 0 {
		state = markDamaged
	}
	// As a recipient of its own, the mark could not be mixed with post-quantum ones.
	first := marking{recipients[0], &age.Stanza{Type: markType, Args: []string{series, state}}}
	return slices.Concat([]age.Recipient{first}, recipients[1:])
}

type marking struct {
	age.Recipient
	stanza *age.Stanza
}

// WrapWithLabels implements age.RecipientWithLabels, which age prefers to Wrap.
func (m marking) WrapWithLabels(fileKey []byte) (stanzas []*age.Stanza, labels []string, err error) {
	if labelled, ok := m.Recipient.(age.RecipientWithLabels); ok {
		stanzas, labels, err = labelled.WrapWithLabels(fileKey)
	} else {
		stanzas, err = m.Wrap(fileKey)
	}
	return append(stanzas, m.stanza), labels, err
}

// readMark returns an empty mark for an archive that has none, or cannot be read.
func readMark(from io.Reader) (m mark) {
	_, _ = age.Decrypt(from, &m) // it fails, after showing m the header
	return m
}

// Unwrap implements age.Identity.
func (m *mark) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	for _, stanza := range stanzas {
		if stanza.Type == markType && len(stanza.Args) >= 2 {
			m.series, m.damaged = stanza.Args[0], stanza.Args[1] == markDamaged
		}
	}
	return nil, age.ErrIncorrectIdentity
}
