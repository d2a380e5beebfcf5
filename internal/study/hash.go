package study

import "hash/fnv"

// Mix is the finaliser of SplitMix64 (Steele, Lea and Flood, 2014). It keeps nothing secret.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// HashText returns a hash that is the same in every process.
func HashText(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return Mix(h.Sum64())
}
