// Lesson 10: products and attention.
//
// `matmul` is an expression too. accy generates the tiled code itself, so the work around a product joins it, and the
// e-graph can rearrange products as it does sums.
#include <algorithm>
#include <cstdio>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/draw.hpp"
#include "support/stopwatch.hpp"

using namespace accy;

// The bias and the activation are applied to each tile of the product before it is stored.
constexpr auto dense = kernel<"dense(x, w, bias)">(
    [](In<float, 2> x, In<float, 2> w, In<float, 1> bias) { return relu(matmul(x, w) + bias); });

// (a b) c equals a (b c) but for rounding, so under `fast` the shapes of each call decide which one runs.
template <Math Tier>
constexpr auto chain = kernel<"chain(a, b, c)", Tier>(
    [](In<float, 2> a, In<float, 2> b, In<float, 2> c) { return matmul(matmul(a, b), c); });

// Attention is a product, a softmax and another product. It runs a block at a time, and never stores the scores.
constexpr auto look_back =
    kernel<"look_back(x, values)">([](In<float, 2> x, In<float, 2> values) { return attention(x, x, values, causal); });

int main() {
  const Device dev = default_device();
  constexpr int n = 384;
  const auto a = empty<float>(dev, {n, n});
  a.assign(random_normal<float>(1, a.shape()));

  const auto bias = full<float>(dev, {n}, 0.5f);
  const double time = microseconds(dev, [&] { dense(a, a, bias); });
  std::printf("A dense layer of %d x %d on %s: %.0f us, %.0f GFLOP/s\n", n, n, dev.name().c_str(), time,
              2e-3 * n * n * n / time);
  const std::vector<float> host = a.to_vector(), layer = dense(a, a, bias).to_vector();
  for (int j = 0; j < n; ++j) {
    double total = 0.5;
    for (int k = 0; k < n; ++k) total += double{host[7 * n + k]} * host[k * n + j];
    check(close_to(layer[7 * n + j], std::max(total, 0.), 1e-4), "a row of the layer");
  }

  const auto column = full<float>(dev, {n, 1}, 1);
  std::printf("Two matrices and a column: %.0f us as written, %.0f us from the right\n",
              microseconds(dev, [&] { chain<Math::exact>(a, a, column); }),
              microseconds(dev, [&] { chain<Math::fast>(a, a, column); }));
  check(chain<Math::fast>.explain(a, a, column).temporary_bytes < n * n * sizeof(float), "no matrix in between");
  check(eval(max(abs(chain<Math::fast>(a, a, column) - chain<Math::exact>(a, a, column)))).item() < 0.01,
        "both orders agree");

  // Five words, over and over. With the identity matrix as the values, the result is the weights themselves.
  constexpr int length = 20, words = 5;
  std::vector<float> text(length * words), identity(length * length);
  for (int k = 0; k < length; ++k) {
    text[k * words + k % words] = 6;
    identity[k * length + k] = 1;
  }
  const auto weights = look_back(tensor(dev, text, {length, words}), tensor(dev, identity, {length, length}));
  draw("Each word attends to itself and to its earlier uses", weights);
  const std::vector<float> shares = weights.to_vector();
  for (int k = 0; k < length * length; ++k) {
    const int query = k / length, key = k % length, uses = query / words + 1;
    check(close_to(shares[k], key <= query && key % words == query % words ? 1. / uses : 0), "the weights");
  }
}
