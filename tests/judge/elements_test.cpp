// The reference meaning of each op, on values whose results are known.
#include "judge/elements.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "judge/interpreter.hpp"

namespace accy::judging {
namespace {

using ir::Op;
using std::int64_t;
using std::int8_t;
using std::uint64_t;

template <class T>
T of(Op op, T a, std::type_identity_t<T> b = {}, std::type_identity_t<T> c = {}) {
  return from_bits<T>(apply(op, dtype_of<T>, dtype_of<T>, to_bits(a), to_bits(b), to_bits(c)));
}

template <class To, class From>
To converted(From value) {
  return from_bits<To>(apply(Op::cast, dtype_of<To>, dtype_of<From>, to_bits(value)));
}

template <class Result, class T>
Result reduced(Op op, const std::vector<T>& values) {
  return from_bits<Result>(reduce(op, dtype_of<Result>, dtype_of<T>, Array::of({}, values).elements));
}

TEST(Elements, IntegersWrap) {
  EXPECT_EQ(of<int8_t>(Op::add, 127, 1), -128);
  EXPECT_EQ(of<int8_t>(Op::abs, -128), -128);
  EXPECT_EQ(of<int8_t>(Op::fma, -3, 50, 1), 107);
  EXPECT_EQ(of<uint64_t>(Op::multiply, UINT64_MAX, UINT64_MAX), 1U);
  EXPECT_EQ(of<uint64_t>(Op::maximum, UINT64_MAX, 1), UINT64_MAX);
  EXPECT_EQ(converted<int8_t>(0x1ff), -1);
}

TEST(Elements, IntegerDivisionIsTotal) {
  EXPECT_EQ(of<int>(Op::divide, -7, 2), -3);
  EXPECT_EQ(of<int>(Op::modulo, -7, 2), -1);
  EXPECT_EQ(of<int>(Op::floor_divide, 3, -2), -2);
  EXPECT_EQ(of<int>(Op::remainder, 3, -2), -1);
  EXPECT_EQ(of<int64_t>(Op::divide, INT64_MIN, -1), INT64_MIN);
  for (const Op op : {Op::divide, Op::modulo, Op::floor_divide, Op::remainder}) EXPECT_EQ(of<int>(op, 5, 0), 0);
}

TEST(Elements, BitOperationsKeepToTheirWidth) {
  EXPECT_EQ(of<int64_t>(Op::shift_left, 1000, 64), 0);
  EXPECT_EQ(of<int8_t>(Op::shift_right, -100, -1), -1);
  EXPECT_EQ(of<uint64_t>(Op::shift_right, UINT64_MAX, 64), 0U);
  EXPECT_EQ(of<int8_t>(Op::popcount, -1), 8);
  EXPECT_EQ(of<std::int16_t>(Op::countl_zero, 1), 15);
  EXPECT_FALSE(of(Op::bit_not, true));
}

TEST(Elements, FloatsSaturateIntoIntegers) {
  EXPECT_EQ(converted<int8_t>(f16(INFINITY)), 127);
  EXPECT_EQ(converted<int8_t>(f16(-200)), -128);
  EXPECT_EQ(converted<int>(-2.9), -2);
  EXPECT_EQ(converted<int>(NAN), 0);
  EXPECT_EQ(converted<uint64_t>(1e30), UINT64_MAX);
  EXPECT_EQ(converted<uint64_t>(-1.0), 0U);
  EXPECT_TRUE(converted<bool>(NAN));
  EXPECT_TRUE(converted<bool>(256));
}

TEST(Elements, RoundOnce) {
  // Each lies just past a tie, by less than a double can show.
  EXPECT_EQ(converted<float>((int64_t{1} << 60) + (int64_t{1} << 36) + 1), 0x1.000002p60F);
  EXPECT_EQ(float{of<bf16>(Op::fma, 17, 17, 0x1p-100)}, 290);
  EXPECT_EQ(of<double>(Op::add, 1, 0x1.0000000000001p-53), 0x1.0000000000001p0);
  EXPECT_EQ(float{of<f16>(Op::add, 2048, 1)}, 2048);
}

TEST(Elements, KeepSpecialValues) {
  EXPECT_TRUE(std::isnan(of<float>(Op::maximum, 1, NAN)));
  EXPECT_TRUE(std::isnan(of<float>(Op::minimum, NAN, 1)));
  EXPECT_TRUE(std::signbit(of<float>(Op::round, -0.5F)));
  EXPECT_TRUE(std::signbit(of<float>(Op::remainder, 4, -2)));
  EXPECT_EQ(of<float>(Op::floor_divide, 1, 0.1F), 9);
  EXPECT_EQ(of<double>(Op::floor_divide, -1, INFINITY), -1);
  EXPECT_EQ(of<float>(Op::rsqrt, -0.0F), -INFINITY);
  EXPECT_EQ(apply(Op::less_equal, DType::boolean, DType::f32, to_bits(NAN), to_bits(NAN)), 0U);
}

TEST(Elements, EveryFloatFunctionHasAMeaning) {
  for (auto op = Op::floor; op <= Op::erfc; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    EXPECT_FLOAT_EQ(of<float>(op, 0.75F, 2), static_cast<float>(of<double>(op, 0.75, 2))) << info(op).name;
  }
  EXPECT_DOUBLE_EQ(of<double>(Op::atan2, 1, -1), 2.356194490192345);
  EXPECT_EQ(of<double>(Op::hypot, 3, 4), 5);
}

TEST(Elements, Reduce) {
  EXPECT_EQ(reduced<float>(Op::sum, std::vector{1e8F, 1.F, -1e8F}), 1);
  EXPECT_EQ(float{reduced<f16>(Op::sum, std::vector<f16>(4096, 1))}, 4096);
  EXPECT_EQ(reduced<int8_t>(Op::sum, std::vector<int8_t>{100, 100}), -56);
  EXPECT_EQ(reduced<double>(Op::prod, std::vector<double>{}), 1);
  EXPECT_EQ(reduced<int64_t>(Op::argmax, std::vector{2, 4, 3, 4}), 1);
  EXPECT_EQ(reduced<int64_t>(Op::argmin, std::vector{1.F, NAN, -INFINITY, NAN}), 1);
  EXPECT_TRUE(std::isnan(reduced<float>(Op::max, std::vector{1.F, NAN})));
  EXPECT_TRUE(reduced<bool>(Op::all, std::vector<bool>{}));
  EXPECT_FALSE(reduced<bool>(Op::any, std::vector{false, false}));
}

}  // namespace
}  // namespace accy::judging
