package floatmath

import (
	"math/big"
	"sync"
)

// fractionBits is enough for the quotient of the largest float and 106 bits of a tiny remainder.
const fractionBits = 1280

// getHalfPi returns pi/2 * 2^fractionBits, from pi/2 = the sum of n! / (2n+1)!! over all n.
var getHalfPi = sync.OnceValue(func() *big.Int {
	sum, term := new(big.Int), new(big.Int).Lsh(big.NewInt(1), fractionBits)
	for n := int64(1); term.Sign() > 0; n++ {
		sum.Add(sum, term)
		term.Mul(term, big.NewInt(n))
		term.Quo(term, big.NewInt(2*n+1))
	}
	return sum
})

// reduceHugeAngle is [reduceAngle] for any finite x. It allocates.
func reduceHugeAngle(x float64) (angle Extended, quadrant int64) {
	halfPi := getHalfPi()
	quarterPi := new(big.Int).Rsh(halfPi, 1)
	scaled, _ := new(big.Float).SetMantExp(big.NewFloat(x), fractionBits).Int(nil)
	quotient, remainder := new(big.Int).DivMod(scaled.Add(scaled, quarterPi), halfPi, new(big.Int))
	exact := new(big.Float).SetInt(remainder.Sub(remainder, quarterPi))
	exact.SetMantExp(exact, -fractionBits)
	angle.High, _ = exact.Float64()
	angle.Low, _ = exact.Sub(exact, big.NewFloat(angle.High)).Float64()
	return angle, quotient.Mod(quotient, big.NewInt(4)).Int64()
}
