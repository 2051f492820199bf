// The typed wrapper around a launch: arguments of each kind, results, bindings, and inline expressions.
#include <gtest/gtest.h>

#include <accy/accy.hpp>
#include <array>
#include <boost/hana/adapt_struct.hpp>
#include <limits>
#include <span>
#include <vector>

#include "support/devices.hpp"

namespace {

struct Line {
  float slope = 0;
  std::int16_t offset = 0;
  int unadapted = 0;
};

}  // namespace

BOOST_HANA_ADAPT_STRUCT(Line, slope, offset);

namespace accy::testing {
namespace {

using std::vector;

constexpr auto add =
    kernel<"add(n, x, y)">([](Scalar<std::uint8_t> n, In<std::uint8_t, 1> x, Out<std::uint8_t, 1> y) { y = x + n; });
constexpr auto on_line = kernel<"on_line(line, x)">([](Scalar<Line> line, In<float, 1> x) {
  const auto y = x * line[&Line::slope] + cast<float>(line[&Line::offset]);
  return std::tuple{y, argmax(y)};
});

TEST(HostCalls, TakeContiguousRanges) {
  const std::uint8_t x[] = {1, 2};
  std::array<std::uint8_t, 2> y{};
  add(3, x, y);
  add(1, y, std::span(y));
  EXPECT_EQ(y, (std::array<std::uint8_t, 2>{5, 6}));
}

TEST(HostCalls, RefuseANumberThatDoesNotFit) {
  vector<std::uint8_t> y{7};
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"n in \"add\"", "256 does not fit u8"}, [&] { add(256, y, y); }));
  EXPECT_EQ(y[0], 7);
}

TEST(Trace, ThrowsTheMistakesThatOnlyValuesShow) {
  const auto refuses = [](std::string_view name, auto body, std::string_view words) {
    return throws(ErrorCode::invalid_argument, {name, words}, [&] { (void)trace(name, body); });
  };
  EXPECT_TRUE(refuses("early", [](Out<int, 1> y) { y += 1; }, "read before it is written"));
  EXPECT_TRUE(refuses("wide", [](In<f16, 1> x) { return x * 1e9; }, "does not fit"));
  EXPECT_TRUE(refuses("axis", [](In<int, 1> x) { return x.shape(1); }, "out of range"));
  EXPECT_TRUE(refuses("member", [](Scalar<Line> line) { return line[&Line::unadapted]; }, "not among"));
  EXPECT_TRUE(refuses("names(a, b)", [](In<int, 1> x) { return x; }, "one name for each"));
}

class Calls : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Calls);

TEST_P(Calls, PassAStructAndReturnATuple) {
  const auto [y, peak] = on_line(Line{-2, -10}, tensor(dev(), {3.F, 1.F, 2.F}));
  EXPECT_EQ(y.to_vector(), (vector<float>{-16, -12, -14}));
  EXPECT_EQ(peak.item(), 1);
}

TEST_P(Calls, ATracedKernelOwnsItsNameAndCapturesAndCanBeInlined) {
  const auto polynomial = [](const vector<int>& coefficients) {
    return trace(std::string("polynomial(a_rather_long_name)"), [coefficients](In<int, 1> x) {
      auto total = x * 0;
      for (const int coefficient : coefficients) total = total * x + coefficient;
      return total;
    });
  }({2, 0, 1});
  EXPECT_EQ(polynomial.descriptor().buffers[0].name, "a_rather_long_name");
  EXPECT_GT(polynomial.egraph().node_count, polynomial.egraph().class_count);
  const auto twice = trace("twice", [&](In<int, 1> x) { return polynomial(polynomial(x)); });
  EXPECT_EQ(twice(tensor(dev(), {0, 1})).to_vector(), (vector{3, 19}));
}

TEST_P(Calls, BindingsCombineAndShareCounters) {
  const auto x = tensor(dev(), vector<std::uint8_t>{1, 2});
  const Queue queue = dev().new_queue();
  const std::uint64_t before = add.stats(dev()).launches;
  add.on(queue).with({.specialize = false})(1, x, x);
  queue.synchronize();
  add.with({.reproducible = true}).on(dev())(2, x, x);
  EXPECT_EQ(x.to_vector(), (vector<std::uint8_t>{4, 5}));
  EXPECT_EQ(add.stats(dev()).launches, before + 2);
  EXPECT_EQ(add.explain(1, x, x).launch_count, 1U);
  EXPECT_EQ(add.emit(Target::vulkan(), 1, x, x).at(0).format, ArtifactFormat::spirv);
}

TEST_P(Calls, AnInlineExpressionOwnsItsOperands) {
  const auto expression = [] {
    const double gain = 3;
    const auto x = tensor(dev(), {1.F, 2.F, 3.F, 4.F});
    return transpose(reshape(gain * x - 1, {2, -1}));
  }();
  EXPECT_EQ(eval(expression).to_vector(), (vector<float>{2, 8, 5, 11}));
  EXPECT_EQ(eval<Math::fast>(slice(expression, axis<0>, 1, 2), {.specialize = false}).to_vector(),
            (vector<float>{5, 11}));
}

TEST_P(Calls, AnInlineExpressionKnowsItsShape) {
  const auto column = zeros<float>(dev(), {3, 1});
  const auto row = zeros<float>(dev(), {5});
  EXPECT_EQ((column + row).shape(), (Shape<2>{3, 5}));
  EXPECT_EQ(slice(transpose(column * row), axis<0>, 1, -2).shape(-2), 2);
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"[5]"}, [&] { (void)(transpose(column) + row).shape(); }));
}

TEST_P(Calls, NumbersInAnInlineExpressionAreParameters) {
  const auto x = tensor(dev(), vector<std::int8_t>{1, 2});
  for (const int n : {1, -5}) EXPECT_EQ(eval(where(x > 1, n, x * n)).to_vector(), vector<std::int8_t>(2, n));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"eval", "128 does not fit i8"}, [&] { (void)eval(x + 128); }));
}

TEST_P(Calls, AssignWritesInPlaceAndEvalCopies) {
  const auto y = zeros<float>(dev(), {2, 2});
  y.assign(1);
  const auto before = eval(y);
  slice(y, axis<1>, 0, 1).assign(tensor(dev(), {5.F}));
  y *= max(y, axis<0>) + 1;
  EXPECT_EQ(y.to_vector(), (vector<float>{30, 2, 30, 2}));
  EXPECT_EQ(before.to_vector(), vector<float>(4, 1));
}

TEST_P(Calls, SoftmaxAndLogsumexpTakeAnEmptyAxis) {
  const auto x = empty<float>(dev(), {2, 0});
  EXPECT_EQ(eval(softmax(x)).shape(), x.shape());
  EXPECT_EQ(eval(logsumexp(x, axis<1>)).to_vector(), vector(2, -std::numeric_limits<float>::infinity()));
}

}  // namespace
}  // namespace accy::testing
