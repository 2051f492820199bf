// Runs the code of the manual that no lesson or other test has. `snippets.py` checks that the words are the same.
#include <gtest/gtest.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <accy/accy.hpp>
#include <boost/hana/define_struct.hpp>

namespace {

using namespace accy;

template <class T, int Rank>
constexpr auto twice = kernel<"twice(x)">([](In<T, Rank> x) { return x * 2; });

TEST(Manual, AKernelIsGenericInTypeAndRank) {
  EXPECT_EQ((twice<int, 1>(tensor(default_device(), {1, 2})).to_vector()), (std::vector{2, 4}));
}

struct Step {
  BOOST_HANA_DEFINE_STRUCT(Step, (float, dt), (float, drag));
};
constexpr auto slow =
    kernel<"slow(p, v)">([](Scalar<Step> p, InOut<float, 1> v) { v -= p[&Step::dt] * p[&Step::drag] * v; });

TEST(Manual, AScalarIsAStruct) {
  std::vector<float> velocities = {1000};
  slow(Step{0.01f, 0.3f}, velocities);
  EXPECT_FLOAT_EQ(velocities[0], 997);
}

constexpr auto differences = kernel<"differences(x, y)">([](In<float, 1> x, Out<float, 1> y) {
  const Index n = x.shape(0);
  slice(y, axis<0>, 0, 1).assign(0);
  slice(y, axis<0>, 1, n).assign(slice(x, axis<0>, 1, n) - slice(x, axis<0>, 0, -1));
});

TEST(Manual, ViewsOfAnOutputAreWritten) {
  std::vector<float> y(3, 9);
  differences(std::vector<float>{1, 4, 9}, y);
  EXPECT_EQ(y, (std::vector<float>{0, 3, 5}));
}

constexpr auto decode =
    kernel<"decode(q, keys, values, n)">([](In<bf16, 4> q, In<bf16, 4> keys, In<bf16, 4> values, Scalar<int> n) {
      return attention(q, slice(keys, axis<2>, 0, n), slice(values, axis<2>, 0, n));
    });

TEST(Manual, DecodingSeesOnlyTheFilledPartOfACache) {
  const auto values = eval(cast<bf16>(tensor(default_device(), std::vector<float>{1, 3, 50}, {1, 1, 3, 1})));
  const auto q = zeros<bf16>(values.device(), {1, 1, 1, 1});
  EXPECT_EQ(static_cast<float>(decode(q, values, values, 2).item()), 2);
}

constexpr auto unit_rows = kernel<"unit_rows(x, bias, y)", Math::fast>(
    [](In<float, 2> x, In<float, 1> bias, Out<float, 2> y) { y = x / sqrt(sum(x * x, axis<1>, keepdims)) + bias; });

TEST(Manual, AKernelIsExplainedAndDrawn) {
  const auto x = zeros<float>(default_device(), {8, 32}), y = x.copy();
  const auto bias = zeros<float>(x.device(), {32});
  testing::internal::CaptureStdout();
  std::puts(unit_rows.explain(x, bias, y).text.c_str());
  EXPECT_NE(testing::internal::GetCapturedStdout().find("unit_rows"), std::string::npos);

  std::ofstream("unit_rows.dot") << unit_rows.graphviz(x, bias, y);
  std::string first_word;
  std::ifstream("unit_rows.dot") >> first_word;
  std::filesystem::remove("unit_rows.dot");
  EXPECT_EQ(first_word, "digraph");
}

}  // namespace
