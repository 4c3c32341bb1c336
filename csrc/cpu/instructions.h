// The few operations that vector extensions cannot spell, from the build's instruction set.
//
// The kernel is built with -ffp-contract=off, so products are fused with sums only where
// `multiply_add` says so. The same formula then gives the same bits wherever it is inlined.
#pragma once

#include <type_traits>

#if defined(__AVX512F__) && VECTOR_BYTES == 64
#include "instructions_avx512.h"
#elif defined(__AVX2__) && VECTOR_BYTES == 32
#include "instructions_avx2.h"
#else
#include "instructions_generic.h"
using namespace generic;
#endif

template <class Real>
inline Vector<Real> load_once(const Real* from) {
  return keep_in_register(load(from));
}

// A pixel's four square roots would keep the divider busy for longer than all else takes. So
// NEWTON_ROOTS of them come from an estimate and one Newton step, which is good to 3e-7 or better.
template <class Values>
inline Values corner_root(Values x, int corner) {
  if constexpr (NEWTON_ROOTS > 0 && std::is_same_v<Values, Floats>) {
    if (corner >= 4 - NEWTON_ROOTS) {
      const Values inverse = estimate_inverse_root(x);
      const Values estimate = x * inverse;
      const Values residual = multiply_add(-estimate, estimate, x);
      // Lowering the exponent halves it without a multiplier, and those are all busy.
      const Values half_inverse = Values(Bits(inverse) - (1 << 23));
      return multiply_add(residual, half_inverse, estimate);
    }
  }
  return square_root(x);
}

template <class Values>
inline Values interpolate(Values start, Values end, Values weight) {
  return multiply_add(end - start, weight, start);
}
