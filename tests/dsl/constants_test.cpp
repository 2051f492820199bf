// What the C++ compiler works out about a kernel, with no flags: its descriptor, its e-graph and its program.
#include <gtest/gtest.h>

#include "support/programs.hpp"

namespace accy::testing {
namespace {

constexpr auto mixed = kernel<" mixed ( a\"b,x , float, t0 )">(
    [](Scalar<int> n, In<float, dims<4, dyn>> x, InOut<f16, dims<3, 5>> y, Out<double, 0> z) {
      y += 1;
      z = cast<double>(n);
      return std::tuple{x, x > 0};
    });
constexpr Descriptor described = mixed.descriptor();
static_assert(described.name == "mixed" && described.buffer_count == 5 && described.entry_node_count == 4);
static_assert(described.buffers[0].name == "x" && described.buffers[0].access == Access::read);
static_assert(described.buffers[0].count == 0 && described.buffers[1].count == 15 && described.buffers[2].count == 1);
static_assert(described.buffers[1].name == "float" && described.buffers[1].access == Access::read_write);
static_assert(described.buffers[4].name == "result1" && described.buffers[4].dtype == DType::boolean);
static_assert(described.rw_bytes_lower_bound == 15 * 2 + 8 && described.workgroup_size[0] == 256);

template <class T, int Rank, Math Tier = Math::exact>
constexpr auto affine = kernel<"affine", Tier>([](In<T, Rank> x, Out<T, Rank> y) { y = x * 3 + 2; });
static_assert(affine<std::int8_t, 8>.descriptor().buffers[1].name == "arg1");
static_assert(affine<float, 1>.egraph().saturated);
static_assert(affine<float, 1>.egraph().node_count == affine<float, 1>.egraph().class_count);
static_assert(affine<float, 1, Math::fast>.egraph().node_count == affine<float, 1>.egraph().node_count + 1);

constexpr auto squares = kernel<"squares">([](In<std::uint32_t, 1> x) {
  auto e = x;
  for (int k = 0; k < 100; ++k) e = e * e;
  return e;
});
static_assert(squares.egraph().node_count == 101);

template <int Length>
constexpr auto sums = kernel<"sums", Math::fast>([](In<float, 1> x, Scalar<float> s) {
  auto total = x;
  for (int k = 0; k < Length; ++k) total = total + s;
  return total;
});
static_assert(!sums<500>.egraph().saturated && sums<500>.egraph().node_count > 502);
static_assert(sums<3000>.egraph().stop_reason == StopReason::out_of_fuel && sums<3000>.egraph().node_count == 3002);

static_assert(!std::is_copy_constructible_v<Out<float, 1>> && !std::is_copy_constructible_v<InOut<float, 1>>);
static_assert(std::is_convertible_v<InOut<float, dims<2, 2>>&, Expr<float, 2>>);

TEST(Constants, TheCompilerAndTheRunningProgramTraceTheSameNodes) {
  constexpr auto body = [](In<float, 2> x, In<float, 1> w, Scalar<float> s) {
    return std::tuple{where(sin(x) < cos(w), x * s + 1, layer_norm(x, s) / 2), sum(slice(x, axis<0>, 1, -1))};
  };
  const auto constant = detail::program_of<detail::LambdaRecipe<"test", Math::fast, decltype(body)>>.view();
  EXPECT_TRUE(std::ranges::equal(constant.nodes, recorded(body, Math::fast).nodes));
}

TEST(Constants, ANumberFitsATypeOnlyIfItsValueSurvives) {
  using detail::convert_number;
  EXPECT_TRUE(convert_number(255, DType::u8).fits && convert_number(-128, DType::i8).fits);
  EXPECT_FALSE(convert_number(256, DType::u8).fits || convert_number(128U, DType::i8).fits);
  EXPECT_FALSE(convert_number(-1, DType::u64).fits || convert_number(UINT64_MAX, DType::i64).fits);
  EXPECT_FALSE(convert_number(UINT64_MAX, DType::i8).fits || convert_number(2, DType::boolean).fits);
  EXPECT_TRUE(convert_number(65519, DType::f16).fits && convert_number(1e-60, DType::f32).fits);
  EXPECT_FALSE(convert_number(65520, DType::f16).fits || convert_number(-1e39, DType::f32).fits);
  static_assert(convert_number(std::numeric_limits<double>::quiet_NaN(), DType::bf16).fits);
  static_assert(convert_number(-std::numeric_limits<double>::infinity(), DType::f32).bits == 0xff800000);
}

TEST(Constants, AListOfNamesMustMatchTheParameters) {
  const auto matches = [](std::string_view spelling, int count) {
    detail::NameReader names(spelling);
    while (count-- > 0) names.next_parameter();
    return names.matched();
  };
  EXPECT_TRUE(matches("k", 40) && matches("k()", 0) && matches("k( a , a )", 2));
  for (const char* wrong : {"k(a)", "k(a, b, c)", "k(a, b", "k(a,)", "k(", "k()", "k(a, b,)"})
    EXPECT_FALSE(matches(wrong, 2)) << wrong;
}

}  // namespace
}  // namespace accy::testing
