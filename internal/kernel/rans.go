package kernel

import "encoding/binary"

// The integers of an interleaved trellis are coded by range asymmetric numeral systems (Duda, 2013), with a
// coder for each lane and one stream of 16-bit words for all (Giesen, 2014). A coder's state is from 2^16 to
// 2^32. The stream is the final states, and then the words in the order in which the decoder needs them.
const (
	// RANSPrecision is the logarithm of the number of slots. More would make coders of 32 bits wasteful.
	RANSPrecision = 14
	// RANSBuckets is the most buckets for each parity.
	RANSBuckets = 128

	ransSlots  = 1 << RANSPrecision
	ransLowest = 1 << 16
	// rowBytes is the most that a row adds to the stream: two words for each lane. The final states take as much.
	rowBytes = 4 * TrellisLanes
)

// RANSModel is the law of the integers. An integer 2m + parity is in bucket m>>LowBits + Half of its parity,
// and the LowBits low bits of m, at most 16, are sent as they are.
type RANSModel struct {
	LowBits, Half uint32
	// Slots has each bucket's first slot in its low 16 bits, and its number of slots in the high ones.
	// The buckets of each parity share all the slots, in order.
	Slots [2][RANSBuckets]uint32
}

// ransIndex gives the bucket of each slot, for each parity. The kernel reads up to three bytes past an entry.
type ransIndex [2*ransSlots + 3]uint8

// ransLanes is where the decoder stands in each lane.
type ransLanes struct{ coders, states laneWords }

// RANSRoom returns the most bytes that n integers can take.
func RANSRoom(n int) int { return 4*n + rowBytes }

// Encode codes whole rows of integers, all within the buckets. It writes at the end of room, which has
// [RANSRoom] bytes, and returns the part that it wrote.
func (m *RANSModel) Encode(room []byte, v []int32) []byte {
	var coders laneWords
	for lane := range coders {
		coders[lane] = ransLowest
	}
	at := ransEncode(room[:RANSRoom(len(v))], v, m, &coders) - rowBytes
	for lane, x := range coders {
		binary.LittleEndian.PutUint32(room[at+4*lane:], x)
	}
	return room[at:RANSRoom(len(v))]
}

// ransEncodePortable goes backwards through the integers and the room, and returns where its words start.
func ransEncodePortable(room []byte, v []int32, m *RANSModel, coders *laneWords) int {
	at := len(room)
	put := func(lane int, start, size, precision uint32) {
		x := coders[lane]
		if x>>(32-precision) >= size {
			at -= 2
			binary.LittleEndian.PutUint16(room[at:], uint16(x))
			x >>= 16
		}
		coders[lane] = x/size<<precision + x%size + start
	}
	for end := len(v); end > 0; end -= TrellisLanes {
		row := v[end-TrellisLanes : end]
		for lane := TrellisLanes - 1; lane >= 0 && m.LowBits > 0; lane-- {
			put(lane, uint32(row[lane]>>1)&(1<<m.LowBits-1), 1, m.LowBits)
		}
		for lane := TrellisLanes - 1; lane >= 0; lane-- {
			slots := m.Slots[row[lane]&1][row[lane]>>(1+m.LowBits)+int32(m.Half)]
			put(lane, slots&0xffff, slots>>16, RANSPrecision)
		}
	}
	return at
}

// Decode sets y to the first integers of a stream that has just enough rows for them. It reports whether the
// stream is one that Encode can write. Any bytes decode to some integers within the buckets.
func (m *RANSModel) Decode(y []float32, stream []byte) bool {
	if len(stream) < rowBytes {
		return false
	}
	var (
		index ransIndex
		lanes ransLanes
	)
	for parity := range m.Slots {
		for bucket, slots := range m.Slots[parity] {
			owned := index[parity*ransSlots+int(slots&0xffff):][:slots>>16]
			for i := range owned {
				owned[i] = uint8(bucket)
			}
		}
	}
	for lane := range lanes.coders {
		lanes.coders[lane] = binary.LittleEndian.Uint32(stream[4*lane:])
	}
	done, used := ransDecode(y, stream[rowBytes:], m, &index, &lanes)
	used += ransDecodePortable(y[done:], stream[rowBytes+used:], m, &index, &lanes)
	for _, x := range lanes.coders {
		if x != ransLowest {
			return false
		}
	}
	return rowBytes+used == len(stream)
}

// ransDecodePortable returns the number of bytes that it needed, which may be more than there are.
func ransDecodePortable(y []float32, words []byte, m *RANSModel, index *ransIndex, lanes *ransLanes) (used int) {
	refill := func(lane int, x uint32) {
		if x < ransLowest {
			if x <<= 16; used+2 <= len(words) {
				x |= uint32(binary.LittleEndian.Uint16(words[used:]))
			}
			used += 2
		}
		lanes.coders[lane] = x
	}
	for at := 0; at < len(y); at += TrellisLanes {
		var halves laneWords
		for lane, x := range &lanes.coders {
			parity, slot := lanes.states[lane]&1, x%ransSlots
			bucket := uint32(index[parity*ransSlots+slot])
			slots := m.Slots[parity][bucket]
			refill(lane, slots>>16*(x/ransSlots)+slot-slots&0xffff)
			halves[lane] = bucket - m.Half
		}
		for lane, half := range &halves {
			if x := lanes.coders[lane]; m.LowBits > 0 {
				half = half<<m.LowBits | x&(1<<m.LowBits-1)
				refill(lane, x>>m.LowBits)
			}
			v := 2*half + lanes.states[lane]&1
			if lanes.states[lane] = nextLaneState(lanes.states[lane], v); at+lane < len(y) {
				y[at+lane] = float32(int32(v))
			}
		}
	}
	return used
}
