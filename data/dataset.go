// Package data reads training data and holds it in memory.
package data

// Dataset is a matrix with what belongs to its rows and columns.
type Dataset struct {
	X *Matrix
	// Y holds a regression's targets, or each row's class as a position in Schema.Classes.
	Y []float64
	// Weight holds the rows' weights, or is nil if all are 1.
	Weight []float64
	// Offset holds a fixed amount added to each row's score, or is nil.
	Offset []float64
	Schema Schema
	// FileRows counts the rows that came from each file, in order.
	FileRows []int
}

// Schema names a matrix's columns and classes.
type Schema struct {
	// Classes lists the labels in sorted order. It is empty for regression.
	Classes []string
	// Index gives each column's LIBSVM index, rising.
	Index []uint32
}
