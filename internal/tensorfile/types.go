package tensorfile

import (
	"slices"
	"strings"
)

// Type is the type of a tensor's values.
type Type struct {
	// Name is NumPy's name for a type in the table below, and the file's own spelling for any other.
	Name string
	// bits is the width of a value, or 0 if it is not known.
	bits int
	// These spell the type in each format, NumPy's without the byte order. They are empty if it has no such type.
	safetensors, numpy string
}

// The types whose values the codecs take.
var (
	Float16  = Type{"float16", 16, "F16", "f2"}
	BFloat16 = Type{"bfloat16", 16, "BF16", ""}
	Float32  = Type{"float32", 32, "F32", "f4"}
	Float64  = Type{"float64", 64, "F64", "f8"}
)

var types = []Type{
	Float16, BFloat16, Float32, Float64,
	{"bool", 8, "BOOL", "b1"}, {"complex64", 64, "C64", "c8"}, {"complex128", 128, "", "c16"},
	{"int8", 8, "I8", "i1"}, {"int16", 16, "I16", "i2"}, {"int32", 32, "I32", "i4"}, {"int64", 64, "I64", "i8"},
	{"uint8", 8, "U8", "u1"}, {"uint16", 16, "U16", "u2"}, {"uint32", 32, "U32", "u4"}, {"uint64", 64, "U64", "u8"},
	{"F8_E5M2", 8, "F8_E5M2", ""}, {"F8_E4M3", 8, "F8_E4M3", ""}, {"F8_E8M0", 8, "F8_E8M0", ""},
	{"F8_E5M2FNUZ", 8, "F8_E5M2FNUZ", ""}, {"F8_E4M3FNUZ", 8, "F8_E4M3FNUZ", ""},
	{"F6_E2M3", 6, "F6_E2M3", ""}, {"F6_E3M2", 6, "F6_E3M2", ""}, {"F4", 4, "F4", ""},
}

// IsFloat reports whether the type is one of the four that the codecs take.
func (t Type) IsFloat() bool { return t == Float16 || t == BFloat16 || t == Float32 || t == Float64 }

// Bytes returns the width of a value of a type for which [Type.IsFloat] holds.
func (t Type) Bytes() int { return t.bits / 8 }

// numpyType returns the type that a .npy header's descr stands for, without its quotes.
func numpyType(descr string) Type {
	// NumPy has no bfloat16, and saves that of ml_dtypes as two bytes with a byte order. Plain bytes have none.
	if descr == "<V2" {
		return BFloat16
	}
	code := strings.TrimLeft(descr, "<>|=")
	if i := slices.IndexFunc(types, func(t Type) bool { return t.numpy == code }); i >= 0 && code != "" {
		return types[i]
	}
	if strings.HasPrefix(descr, "[") {
		return Type{Name: "record"}
	}
	return Type{Name: descr}
}
