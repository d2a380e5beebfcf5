// Package codec compresses vectors of float32 or float64 to a budget of 0.1 to 16 bits a coordinate.
//
// [Encode] writes a message that describes itself and carries a checksum, and [Decode] reads it.
// The error is measured as NMSE, |x - decoded|^2 / |x|^2. At B bits no codec beats 4^-B on Gaussian
// input. The default codec comes within 12% of that on any long vector, and does far better on
// sparse and heavy-tailed ones. [Names] lists the other codecs, and [Register] adds one.
//
// For streams of messages, [Options.Soft] encodes in one pass, [Options.Bare] leaves out what both
// ends know, and [Quantize] rounds a vector once for receivers that each want a part of it.
// [AppendExact] and [AppendSet] are lossless.
//
// A message decodes to the same bits on every platform. Decoders return an error, and never panic,
// whatever they are given, and use memory in proportion to the length that the caller allows.
// All functions are safe for concurrent use.
package codec
