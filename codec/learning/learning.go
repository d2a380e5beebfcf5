// Package learning estimates a linear regression model and sends it in a few bits a parameter. It
// holds the learning codes and the minimax bound of Saha, Pilanci and Goldsmith, "Minimax optimal
// quantization of linear models: information-theoretic limits and efficient algorithms" (2022).
//
// The sender observes W theta plus Gaussian noise, for a model theta of d parameters whose mean square
// is c^2 at most. The risk is the mean of |estimate - theta|^2 / d at the receiver.
package learning

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/codec/internal/coder"
)

// Code is a way to estimate and send a model. The first three send the length and the direction of
// the least-squares estimate, and differ in how they quantize the direction.
type Code uint8

const (
	// Spherical picks the nearest of 2^(dB) random directions. As d grows it meets the bound, if all
	// singular values are equal, but it is practical only up to [MaxSphericalBits] in all.
	Spherical Code = iota
	// Democratic rounds a Kashin representation of the direction.
	Democratic
	// NearDemocratic rounds a random rotation of the direction.
	NearDemocratic
	// RidgeTrellis sends a ridge estimate with the trellis codec. Unless d is tiny, it has the least risk.
	RidgeTrellis
)

var names = [...]string{"spherical", "democratic", "near-democratic", "ridge + trellis"}

func (c Code) String() string {
	if int(c) < len(names) {
		return names[c]
	}
	return fmt.Sprintf("Code(%d)", c)
}

// Problem is what sender and receiver both know. Goroutines may share it.
type Problem struct {
	// The design is u diag(singular) v', with the singular values falling.
	u, v     mat.Dense
	singular []float64
	// noise is the variance of an observation's noise, and power is c^2.
	noise, power float64
}

// NewProblem takes a design W of full column rank, the variance of the noise, and c.
func NewProblem(design mat.Matrix, noiseVariance, c float64) (*Problem, error) {
	if !(noiseVariance >= 0 && c > 0) || math.IsInf(noiseVariance+c*c, 0) {
		return nil, fmt.Errorf("the noise variance, %g, must be at least 0 and c, %g, above 0", noiseVariance, c)
	}
	rows, d := design.Dims()
	if sum := mat.Sum(design); sum-sum != 0 {
		return nil, errors.New("the design has a value that is not finite")
	}
	var svd mat.SVD
	if rows < d || !svd.Factorize(design, mat.SVDThin) || svd.Rank(1e-12) < d {
		return nil, fmt.Errorf("the design's %d columns are not linearly independent", d)
	}
	p := &Problem{singular: svd.Values(nil), noise: noiseVariance, power: c * c}
	svd.UTo(&p.u)
	svd.VTo(&p.v)
	return p, nil
}

// unlearnable returns the risk that is left, with unlimited bits, in a direction of singular value s.
// The rest of the model's power is learnt, and has to be quantized.
func (p *Problem) unlearnable(s float64) float64 { return p.power * p.noise / (p.noise + p.power*s*s) }

// MinimaxBound returns the risk that, as d grows, no code beats on every model at this many bits a parameter.
func (p *Problem) MinimaxBound(bits float64) float64 {
	largest, least := p.singular[0], p.singular[len(p.singular)-1]
	return p.unlearnable(largest) + (p.power-p.unlearnable(least))*math.Exp2(-2*bits)
}

// SpectralBound is a bound like [Problem.MinimaxBound] that uses every singular value, and so is tighter
// where they differ. It is Shannon's lower bound for a Gaussian model.
func (p *Problem) SpectralBound(bits float64) float64 {
	var left, logLearnt float64
	for _, s := range p.singular {
		left += p.unlearnable(s)
		logLearnt += math.Log(p.power - p.unlearnable(s))
	}
	d := float64(len(p.singular))
	return left/d + math.Exp(logLearnt/d)*math.Exp2(-2*bits)
}

// estimate returns the ridge estimate with this penalty, which for 0 is that of least squares.
func (p *Problem) estimate(observed []float64, penalty float64) []float64 {
	var along, theta mat.VecDense
	along.MulVec(p.u.T(), mat.NewVecDense(len(observed), observed))
	for i, s := range p.singular {
		along.SetVec(i, along.AtVec(i)*s/(s*s+penalty))
	}
	theta.MulVec(&p.v, &along)
	return theta.RawVector().Data
}

// estimateNoise returns the variance that noise adds to a parameter's least-squares estimate.
func (p *Problem) estimateNoise() float64 {
	sum := 0.0
	for _, s := range p.singular {
		sum += p.noise / (s * s)
	}
	return sum / float64(len(p.singular))
}

// powerLevels returns the number of levels, evenly spaced up to c^2, at which a model's mean square is sent.
func (p *Problem) powerLevels() int { return int(math.Ceil(math.Sqrt(float64(len(p.singular))))) }

func (p *Problem) powerAt(level int) float64 {
	return p.power * float64(level+1) / float64(p.powerLevels())
}

// Encode estimates the model from one observation for each row of the design. The message takes
// about this many bits a parameter, and a dozen bytes at most on top.
func (p *Problem) Encode(code Code, observed []float64, bits float64, key uint64) ([]byte, error) {
	if rows, _ := p.u.Dims(); len(observed) != rows {
		return nil, fmt.Errorf("there are %d observations for a design of %d rows", len(observed), rows)
	}
	t := p.estimate(observed, 0)
	length := floats.Norm(t, 2)
	if length-length != 0 {
		return nil, fmt.Errorf("observations: %w", codec.ErrNotFinite)
	}
	levels := float64(p.powerLevels())
	power := length*length/float64(len(t)) - p.estimateNoise()
	level := int(max(1, min(math.Round(power/p.power*levels), levels))) - 1
	message := binary.AppendUvarint([]byte{byte(code)}, uint64(level))

	o := codec.Options{Codec: code.String(), Bits: bits, Key: key, Soft: true, Bare: true}
	switch code {
	case Spherical:
		return appendNearestDirection(message, t, bits, key)
	case RidgeTrellis:
		t, o.Codec = p.estimate(observed, p.noise/p.powerAt(level)), "trellis"
	default:
		if length > 0 {
			floats.Scale(1/length, t)
		}
	}
	return codec.Encode(message, t, nil, o)
}

// Decode returns the estimate in a message, which was encoded with this key.
func (p *Problem) Decode(message []byte, key uint64) ([]float64, error) {
	if len(message) == 0 || Code(message[0]) > RidgeTrellis {
		return nil, codec.ErrCorrupt
	}
	code, theta := Code(message[0]), make([]float64, len(p.singular))
	level, body, err := coder.Uvarint(message[1:], p.powerLevels()-1)
	switch {
	case err != nil:
	case code == Spherical:
		err = decodeDirection(theta, body, key)
	default:
		err = codec.DecodeBare(theta, body, key)
	}
	if err != nil {
		return nil, err
	}
	if power := p.powerAt(level); code != RidgeTrellis {
		// This is the length of the James-Stein estimate.
		floats.Scale(power*math.Sqrt(float64(len(theta))/(power+p.estimateNoise())), theta)
	}
	return theta, nil
}
