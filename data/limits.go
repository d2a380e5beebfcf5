package data

// Input past these limits is refused.
const (
	// MaxIndex is the largest LIBSVM index.
	MaxIndex = 1<<32 - 2
	// MaxFeatures limits the features that occur, whatever their indices.
	MaxFeatures = 1 << 26
	// MaxClasses limits the distinct labels of a classifier.
	MaxClasses = 1 << 14
	// MaxColumns limits a table's columns, before categories are spread out.
	MaxColumns = 1 << 18
	// MaxInteractions limits the features that a formula's interactions give, in all.
	MaxInteractions = 1 << 20
	// MaxLine limits the bytes in a line, or in a table's row.
	MaxLine = 64 << 20
	// MaxExpansion limits how many times larger than itself a compressed file may unpack, once it has
	// given freeExpansion bytes.
	MaxExpansion  = 500
	freeExpansion = 32 << 20
	// maxWindow limits the memory that a compressed file may ask of its decoder.
	maxWindow = 256 << 20
)
