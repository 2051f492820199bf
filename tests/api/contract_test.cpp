// Small inputs that break kernel compilers, and the rules for empty and overlapping arguments.
#include <limits>
#include <numeric>

#include <accy/accy.hpp>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

using std::int64_t;
using std::vector;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

constexpr auto twice = kernel<"twice(x, y)">([](In<int, 1> x, Out<int, 1> y) { y = x * 2; });

class Contract : public DeviceTest {
 protected:
  static Tensor<int, 1> counting(int count) {
    vector<int> values(count);
    std::iota(values.begin(), values.end(), 0);
    return tensor(dev(), values);
  }
};
ACCY_ON_EVERY_DEVICE(Contract);

TEST_P(Contract, ElementwiseSpecialCases) {
  EXPECT_TRUE(std::isnan(eval(full<float>(dev(), {1}, nan) * cast<float>(zeros<bool>(dev(), {1}))).item()));
  const auto small = tensor(dev(), vector<int64_t>{0, 1, 2, 3});
  EXPECT_EQ(eval(floor_divide(small, -2)).to_vector(), (vector<int64_t>{0, -1, -1, -2}));
  EXPECT_EQ(eval(remainder(small, -2)).to_vector(), (vector<int64_t>{0, -1, 0, -1}));
  EXPECT_EQ(eval(full<int64_t>(dev(), {1}, 1000) << 64).item(), 0);
  EXPECT_EQ(eval(cast<std::int8_t>(tensor(dev(), vector<f16>{infinity, 510, -200}))).to_vector(),
            (vector<std::int8_t>{127, 127, -128}));
  EXPECT_TRUE(all_close(eval(gelu_tanh(tensor(dev(), vector{-13.24F, 15.5F}))).to_vector(), {0, 15.5}, 1e-6));
  EXPECT_EQ(eval(tanh(tensor(dev(), vector{-100.F, 100.F}))).to_vector(), (vector{-1.F, 1.F}));
}

TEST_P(Contract, AWidenedIntegerComparesWithAConstant) {
  constexpr auto is_small = kernel<"is_small">([](In<int, 1> x) { return cast<int>(cast<int64_t>(x) < 1); });
  EXPECT_EQ(is_small(tensor(dev(), vector{-5, 0, 1, 7})).to_vector(), (vector{1, 1, 0, 0}));
}

TEST_P(Contract, LongSumsStayAccurate) {
  EXPECT_NEAR(eval(sum(full<float>(dev(), {100, 100, 100}, 100))).item(), 1e8, 100);
  const auto tenths = full<float>(dev(), {400'000, 8}, 0.1F);
  EXPECT_NEAR(eval(sum(tenths)).item(), 3'200'000.0 * 0.1F, 0.32);
  EXPECT_TRUE(all_close(eval(sum(tenths, axis<0>)).to_vector(), vector<double>(8, 400'000.0 * 0.1F), 1e-6));
  EXPECT_EQ(float{eval(sum(full<f16>(dev(), {50'000}, 1))).item()}, float{f16{50'000}});

  slice(tenths, axis<0>, 7, 8).assign(full<float>(dev(), {8}, infinity) + 0.F);
  EXPECT_EQ(eval(sum(tenths)).item(), infinity);
}

TEST_P(Contract, ReductionsPropagateNanAndTakeTheFirstOfEquals) {
  EXPECT_EQ(eval(argmax(tensor(dev(), vector<float>{2, 4, 3, 2, 4, 4, 3, 4, 4, 3}))).item(), 1);
  EXPECT_EQ(eval(argmax(tensor(dev(), vector{nan, infinity}))).item(), 0);
  vector<float> data(300'001, -infinity);
  EXPECT_EQ(eval(argmax(tensor(dev(), data))).item(), 0);
  data[200'003] = data[290'000] = nan;
  const auto x = tensor(dev(), data);
  EXPECT_EQ(eval(argmin(x)).item(), 200'003);
  EXPECT_TRUE(std::isnan(eval(max(x)).item()));
  EXPECT_TRUE(std::isnan(eval(min(x)).item()));
  EXPECT_TRUE(eval(any(isnan(x))).item());
  EXPECT_FALSE(eval(all(isinf(x))).item());
  EXPECT_EQ(eval(count_nonzero(isnan(x))).item(), 2);
}

TEST_P(Contract, EmptyAxes) {
  const auto nothing = empty<float>(dev(), {0, 2});
  EXPECT_EQ(eval(mean(nothing, axis<1>)).size(), 0);
  EXPECT_TRUE(all_close(eval(mean(nothing, axis<0>)).to_vector(), {nan, nan}, 0));
  EXPECT_EQ(eval(prod(nothing)).item(), 1);
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"max", "empty", "[0, 2]"}, [&] { (void)eval(max(nothing, axis<0>)); }));
}

TEST_P(Contract, EveryGroupOfALargeLaunchRuns) {
  auto x = zeros<std::uint8_t>(dev(), {67'108'865});
  x.assign(x + 1);
  EXPECT_EQ(eval(sum<int64_t>(x)).item(), 67'108'865);
}

TEST_P(Contract, RowsAtAnOddStride) {
  auto block = zeros<float>(dev(), {40, 1185});
  slice(block, axis<1>, 0, 1184).assign(full<float>(dev(), {40, 1184}, 2) + 1.F);
  EXPECT_EQ(eval(sum(block)).item(), 40 * 1184 * 3);
}

TEST_P(Contract, AnInputHasItsValuesFromBeforeTheLaunch) {
  constexpr int count = 100'000;
  auto x = counting(count);
  twice(slice(x, axis<0>, 0, count - 1), slice(x, axis<0>, 1, count));
  vector<int> wanted(count);
  for (int k = 1; k < count; ++k) wanted[k] = 2 * (k - 1);
  EXPECT_EQ(x.to_vector(), wanted);

  auto square = reshape(counting(9), {3, 3});
  square.assign(transpose(square) + 0);
  EXPECT_EQ(square.to_vector(), (vector{0, 3, 6, 1, 4, 7, 2, 5, 8}));
}

TEST_P(Contract, OnlyARealOverlapCostsACopy) {
  auto x = counting(1000);
  const auto part = [&](int begin, int end, int step = 1) { return slice(x, axis<0>, begin, end, step); };
  EXPECT_EQ(twice.explain(x, x).temporary_bytes, 0);
  EXPECT_EQ(twice.explain(part(0, 500), part(500, 1000)).temporary_bytes, 0);
  EXPECT_EQ(twice.explain(part(0, 1000, 2), part(1, 1000, 2)).temporary_bytes, 0);
  EXPECT_GT(twice.explain(part(0, 500), part(1, 501)).temporary_bytes, 0);
}

TEST_P(Contract, AWarmLaunchNoticesANewOverlap) {
  auto x = counting(4096);
  twice(slice(x, axis<0>, 0, 2048), slice(x, axis<0>, 2048, 4096));
  twice(slice(x, axis<0>, 0, 2048), slice(x, axis<0>, 64, 2112));
  EXPECT_EQ(slice(x, axis<0>, 2111, 2113).to_vector(), (vector{2 * 2047, 2 * 64}));
}

TEST_P(Contract, OutputsThatMayOverlapAreRefusedBeforeAnyWrite) {
  constexpr auto both = kernel<"both(a, b)">([](Out<int, 1> a, Out<int, 1> b) {
    a = 1;
    b = 2;
  });
  auto x = counting(4);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"both", "overlap", "a is [3]", "b is [3]"},
                     [&] { both(slice(x, axis<0>, 0, 3), slice(x, axis<0>, 1, 4)); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"twice", "y is [4] with strides [0]"},
                     [&] { twice(x, borrow(dev(), x.data(), {4}, {0})); }));
  EXPECT_EQ(x.to_vector(), (vector{0, 1, 2, 3}));
}

TEST_P(Contract, ErrorsNameTheKernelTheParametersAndTheirValues) {
  constexpr auto add = kernel<"add(a, b, y)">([](In<int, 1> a, In<int, 1> b, Out<int, dims<3>> y) { y = a + b; });
  auto y = counting(3);
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"\"add\"", "a is [3]", "b is [4]"}, [&] { add(y, counting(4), y); }));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"\"add\"", "a and b is [4]", "y is [3]"},
                     [&] { add(counting(4), counting(4), y); }));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"y is declared as [3] but is [5]"}, [&] { add(y, y, counting(5)); }));
  vector<int> host(3);
  EXPECT_EQ(bool(throws(ErrorCode::device_mismatch, {"\"add\"", "b is on cpu", dev().name()},
                        [&] { add(y, host, counting(3)); })),
            dev().backend() != Backend::cpu);
  EXPECT_EQ(y.to_vector(), (vector{0, 1, 2}));
}

TEST_P(Contract, NamesMeanNothingToTheCode) {
  const auto body = [](In<int, 1> a, In<int, 1> b) { return a - b; };
  const auto plain = trace("difference(a, b)", body);
  for (const char* name : {"float(float, t0)", "a\"b(a\"b, a\"b)", "../x(x, x)"}) {
    EXPECT_EQ(trace(name, body)(counting(3), counting(1)).to_vector(), (vector{0, 1, 2}));
    EXPECT_EQ(trace(name, body).emit(Target::vulkan()).at(0).code, plain.emit(Target::vulkan()).at(0).code);
  }
}

TEST_P(Contract, VariantsLevelOffOverThousandsOfShapes) {
  const auto total = trace("total", [](In<int, 2> x) { return sum(x + 1, axis<1>); }).with({.specialize = false});
  const auto block = zeros<int>(dev(), {128 * 8});
  const auto sweep = [&](int first_rows, int last_rows) {
    for (int rows = first_rows; rows < last_rows; ++rows) {
      for (int columns = 100; columns < 128; ++columns) total(borrow(dev(), block.data(), {rows, columns}, {0, 1}));
    }
    dev().synchronize();
    return total.stats(dev());
  };
  const KernelStats early = sweep(2, 40);
  const KernelStats late = sweep(40, 100);
  EXPECT_EQ(late.launches, 98 * 28);
  EXPECT_LE(late.variants, early.variants + 4);
  EXPECT_LE(late.variants, 16);
}

}  // namespace
}  // namespace accy::testing
