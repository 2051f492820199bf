// The math library: the language's floating-point functions, written as kernel IR for f32 and f64 of any lane count.
#pragma once

#include "jit/kir/builder.hpp"
#include "jit/kir/machine.hpp"

namespace accy::kir::math {

// Correctly rounded, by the machine itself where it can.
Value divide(const Machine& machine, Value a, Value b);
Value sqrt(const Machine& machine, Value x);
Value fma(const Machine& machine, Value a, Value b, Value c);
Value remainder(const Machine& machine, Value a, Value b);

// Within 4 ulp, with the special values of C's Annex F.
Value floor_divide(const Machine& machine, Value a, Value b);
Value rsqrt(const Machine& machine, Value x);
Value hypot(const Machine& machine, Value x, Value y);
Value exp(const Machine& machine, Value x);
Value exp2(const Machine& machine, Value x);
Value expm1(const Machine& machine, Value x);
Value sinh(const Machine& machine, Value x);
Value cosh(const Machine& machine, Value x);
Value tanh(const Machine& machine, Value x);
Value erf(const Machine& machine, Value x);
Value erfc(const Machine& machine, Value x);
Value log(const Machine& machine, Value x);
Value log2(const Machine& machine, Value x);
Value log1p(const Machine& machine, Value x);
Value pow(const Machine& machine, Value x, Value y);
Value sin(const Machine& machine, Value x);
Value cos(const Machine& machine, Value x);
Value tan(const Machine& machine, Value x);
Value asin(const Machine& machine, Value x);
Value acos(const Machine& machine, Value x);
Value atan(const Machine& machine, Value x);
Value atan2(const Machine& machine, Value y, Value x);

// For f32 only: within 1e-5 relative or 1e-6 absolute.
Value fast_exp(const Machine& machine, Value x);
Value fast_exp2(const Machine& machine, Value x);
Value fast_log(const Machine& machine, Value x);
Value fast_log2(const Machine& machine, Value x);
Value fast_tanh(const Machine& machine, Value x);
Value fast_erf(const Machine& machine, Value x);
Value fast_erfc(const Machine& machine, Value x);
Value fast_pow(const Machine& machine, Value x, Value y);

}  // namespace accy::kir::math
