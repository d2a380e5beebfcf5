package mesh

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/laconic-ml/laconic/comm/internal/party"
	"github.com/laconic-ml/laconic/internal/cursor"
)

// Each view of real peers opens with two steps. In the first, every peer sends its offer and a card of new
// keys. In the second, the meeting point sends the job and the roster of those cards.

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (s *Session) appendOffers(list []byte, children [][]byte) []byte {
	s.leaving("keys", len(s.card))
	s.leaving("offer", len(s.member.Offer()))
	list = append(binary.AppendUvarint(list, uint64(s.place.ID)), flag(s.party.Unmasked))
	list = cursor.AppendField(cursor.AppendField(list, s.card), s.member.Offer())
	for _, below := range children {
		list = append(list, below...)
	}
	return list
}

// decide returns the request with the job. It merges the offers in order of rank, so that the job does not
// depend on the routes. A job that could be masked is, unless every peer consents to go without.
func (s *Session) decide(list []byte) (request []byte, err error) {
	offers, cards, allConsent := make([][]byte, s.place.Peers), make([][]byte, s.place.Peers), true
	for c := (cursor.Cursor{Rest: list}); len(c.Rest) > 0; {
		rank, consents := c.Below(uint64(len(offers))), c.Below(2) == 1
		if cards[rank], offers[rank] = c.Field(), c.Field(); c.Err != nil {
			return nil, errMalformed
		}
		allConsent = allConsent && consents
	}
	s.digests = nil
	for _, offer := range offers {
		s.digests = append(s.digests, digest(offer)...)
	}
	merged := offers[0]
	for rank := 1; rank < len(offers); rank++ {
		if merged, err = s.member.Merge(merged, offers[rank]); err != nil {
			return nil, err
		}
	}
	job, err := s.member.Decide(merged, len(offers))
	if err != nil {
		return nil, err
	}
	request = binary.AppendUvarint([]byte{askJob, flag(party.Masked(s.member, job, allConsent))}, s.seed)
	return append(cursor.AppendField(request, slices.Concat(cards...)), job...), nil
}

func (s *Session) takeJob(request []byte) (err error) {
	c := cursor.Cursor{Rest: request}
	masked, seed, roster := c.Below(2) == 1, c.Uvarint(), c.Field()
	if s.job, s.worker, s.end = c.Rest, nil, nil; c.Err != nil {
		return errMalformed
	}
	if err := s.party.Accept(s.member, s.job, masked); err != nil {
		return err
	}
	// All take the meeting point's seed. Under different ones they would decode and rotate vectors differently.
	s.seed = seed
	terms := append(binary.AppendUvarint(nil, seed), s.job...)
	if s.masks, s.Private = s.party.Agree(roster, s.place.ID, terms, masked); s.Private != nil {
		return errors.New(party.Public(s.Private))
	}
	if s.worker, s.Private = s.trainer.Worker(s.job, s.place.ID); s.Private != nil {
		return errors.New("it has failed, and its own output says why")
	}
	return nil
}
