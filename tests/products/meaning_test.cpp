// What products, convolution and attention mean: the interpreter against results worked out by hand or by plain loops.
#include <limits>

#include "judge/arrays.hpp"
#include "products/support.hpp"

namespace accy::testing {
namespace {

using Ints = std::vector<int>;

Array counting(std::vector<std::int64_t> shape, int first = 1) {
  Ints values(judging::count_of(shape));
  for (int& value : values) value = first++;
  return Array::of(std::move(shape), values);
}

TEST(Meaning, OfMatmulFollowsTheArrayApi) {
  const Array a = counting({2, 3});
  const Array v = counting({3});
  EXPECT_EQ(outcome([](In<int, 2> x, In<int, 2> y) { return matmul(x, y); }, {a, counting({3, 2})}),
            Array::of({2, 2}, Ints{22, 28, 49, 64}));
  EXPECT_EQ(outcome([](In<int, 2> x, In<int, 1> y) { return matmul(x, y); }, {a, v}), row(Ints{14, 32}));
  EXPECT_EQ(outcome([](In<int, 1> x, In<int, 3> y) { return matmul(x, y); }, {v, counting({2, 3, 1})}),
            Array::of({2, 1}, Ints{14, 32}));
  EXPECT_EQ(outcome([](In<int, 1> x) { return matmul(x, x); }, {v}), Array::of({}, Ints{14}));
  EXPECT_EQ(
      outcome([](In<int, 4> x, In<int, 3> y) { return matmul(x, y); }, {counting({2, 1, 1, 2}), counting({3, 2, 1})}),
      Array::of({2, 3, 1, 1}, Ints{5, 11, 17, 11, 25, 39}));
}

TEST(Meaning, OfEinsumFollowsNumPy) {
  const Array square = counting({2, 2});
  EXPECT_EQ(outcome([](In<int, 2> x) { return einsum<"ii">(x); }, {square}), Array::of({}, Ints{5}));
  EXPECT_EQ(outcome([](In<int, 2> x) { return einsum<"ii->i">(x); }, {square}), row(Ints{1, 4}));
  EXPECT_EQ(outcome([](In<int, 2> x) { return einsum<"ba">(x); }, {square}), Array::of({2, 2}, Ints{1, 3, 2, 4}));
  EXPECT_EQ(outcome([](In<int, 2> x) { return einsum<"aB">(x); }, {square}), Array::of({2, 2}, Ints{1, 3, 2, 4}));
  EXPECT_EQ(outcome([](In<int, 1> x) { return einsum<" i , j ">(x, x); }, {counting({2})}),
            Array::of({2, 2}, Ints{1, 2, 2, 4}));
  EXPECT_EQ(outcome([](In<int, 2> x) { return einsum<"ij,jk,kl->li">(x, x, x); }, {square}),
            Array::of({2, 2}, Ints{37, 81, 54, 118}));
  EXPECT_EQ(outcome([](In<int, 2> x) { return einsum<"ij,ij,ij->j">(x, x, x); }, {square}), row(Ints{28, 72}));
  EXPECT_EQ(
      outcome([](In<int, 3> x, In<int, 2> y) { return einsum<"i...,i...->...">(x, y); }, {counting({2, 2, 2}), square}),
      Array::of({2, 2}, Ints{16, 28, 24, 40}));
}

TEST(Meaning, OfConv2dIsACorrelation) {
  const Array images = counting({2, 4, 7, 6});
  const Array filters = counting({6, 2, 3, 2}, -30);
  const Array got = outcome(
      [](In<int, 4> x, In<int, 4> w) {
        return conv2d(x, w, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 3}, .groups = 2});
      },
      {images, filters});
  const Ints x = images.values<int>();
  const Ints w = filters.values<int>();
  Ints wanted(std::size_t{2} * 6 * 4 * 7);
  for (int at = 0; at < std::ssize(wanted); ++at) {
    const int output = at / 28 % 6;
    for (int tap = 0; tap < 12; ++tap) {
      const int i = at / 7 % 4 * 2 - 1 + tap / 2 % 3;
      const int j = at % 7 - 2 + tap % 2 * 3;
      const int plane = at / 168 * 4 + output / 3 * 2 + tap / 6;
      if (i >= 0 && i < 7 && j >= 0 && j < 6) wanted[at] += x[(plane * 7 + i) * 6 + j] * w[output * 12 + tap];
    }
  }
  EXPECT_EQ(got, Array::of({2, 6, 4, 7}, wanted));
}

TEST(Meaning, OfAttentionIsASoftmaxBetweenTwoProducts) {
  const Array q = Array::of({2, 3, 4}, noise(24, -2, 2, 1));
  const Array k = Array::of({1, 5, 4}, noise(20, -2, 2, 2));
  const auto by_hand = [](In<float, 3> x, In<float, 3> y, Scalar<int> ahead) {
    const auto sees =
        tabulate({x.shape(1), y.shape(1)}, [&](Index i, Index j) { return j <= i + cast<std::int64_t>(ahead); });
    return matmul(softmax(where(sees, matmul(x, transpose(y)) / 2, -std::numeric_limits<float>::infinity())), y);
  };
  EXPECT_TRUE(agree(outcome([](In<float, 3> x, In<float, 3> y) { return attention(x, y, y); }, {q, k}),
                    outcome(by_hand, {q, k}, {9}), 1e-6));
  EXPECT_TRUE(agree(outcome([](In<float, 3> x, In<float, 3> y) { return attention(x, y, y, causal); }, {q, k}),
                    outcome(by_hand, {q, k}, {2}), 1e-6));
}

}  // namespace
}  // namespace accy::testing
