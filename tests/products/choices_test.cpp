// The forms that the e-graph offers for products, and which of them a device, a tier and a call's shapes choose.
#include <limits>
#include <random>

#include "jit/extract/optimizer.hpp"
#include "jit/pipeline.hpp"
#include "products/support.hpp"

namespace accy::testing {
namespace {

using detail::Op;

template <class T>
constexpr auto square = [](In<T, 2> a) { return matmul(a, a); };

TEST(Extraction, GivesEachProfileItsOwnFormFromOneGraph) {
  const DeviceProfile conservative;
  const DeviceProfile cores{.feature_bits = detail::bit(Feature::f16) | detail::bit(Feature::tensor_cores)};
  const DeviceProfile cooperative{.feature_bits = detail::bit(Feature::f16) | detail::bit(Feature::cooperative_matrix)};
  const auto uses_cores = [](const jit::Optimizer& optimizer, const DeviceProfile& profile) {
    const jit::Extraction chosen = optimizer.extract({.profile = &profile, .hot = true});
    EXPECT_EQ(count_ops(chosen.program, Op::tensor_product), std::ranges::count(chosen.rules_used, "use-tensor-cores"));
    return count_ops(chosen.program, Op::tensor_product) == 1;
  };
  const jit::Optimizer halves(recorded(square<f16>), {});
  EXPECT_FALSE(uses_cores(halves, conservative));
  EXPECT_TRUE(uses_cores(halves, cores));
  EXPECT_TRUE(uses_cores(halves, cooperative));
  EXPECT_FALSE(uses_cores({recorded(square<bf16>), {}}, cooperative));
  EXPECT_FALSE(uses_cores({recorded(square<float>, Math::fast), {}}, cores));
  EXPECT_TRUE(uses_cores({recorded(square<float>, Math::tf32_tensor), {}}, cores));

  const jit::Program widened =
      recorded([](In<bf16, 2> a) { return sum(cast<float>(expand_dims(a, axis<2>)) * cast<float>(a), axis<1>); });
  EXPECT_TRUE(uses_cores({widened, {}}, cores));
  const std::vector<Array> data{array_of(random_tensor<bf16>(device("cpu"), {7, 7}))};
  EXPECT_TRUE(agree(interpreted(jit::Optimizer(widened, {}).extract({.profile = &cores}).program, data).back(),
                    interpreted(widened, data).back(), 1e-6));
}

class Choices : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Choices);

TEST_P(Choices, RecogniseABroadcastMultiplyAndSum) {
  const auto a = random_tensor(dev(), {20, 30});
  const auto b = random_tensor(dev(), {30, 10}, 2);
  const Checked product([](In<float, 2> x, In<float, 2> y) { return sum(expand_dims(x, axis<2>) * y, axis<1>); });
  EXPECT_TRUE(product.explains("recognise-product", a, b));
  EXPECT_TRUE(product.matches(1e-5, a, b));
  EXPECT_TRUE(product.matches(1e-5, slice(a, axis<1>, 0, 1), b));

  const Checked kept(
      [](In<float, 2> x) { return sum(expand_dims(x, axis<0, 1>) * expand_dims(x, axis<1, 2>), axis<3>, keepdims); });
  EXPECT_TRUE(kept.explains("recognise-product", a));
  EXPECT_TRUE(kept.matches(1e-5, a));
  EXPECT_FALSE(Checked([](In<float, 2> x) { return sum(x * x, axis<1>); }).explains("recognise-product", a));
}

TEST_P(Choices, OrderAChainByItsShapes) {
  const auto body = [](In<float, 2> a, In<float, 2> b, In<float, 2> c) { return matmul(matmul(a, b), c); };
  const Checked chain(body, Math::fast);
  const auto wide = random_tensor(dev(), {64, 64});
  const auto column = random_tensor(dev(), {64, 1}, 2);
  EXPECT_TRUE(chain.explains("regroup-products", wide, wide, column));
  EXPECT_EQ(chain.kernel.explain(wide, wide, column).temporary_bytes, 256U);
  EXPECT_TRUE(chain.matches(1e-4, wide, wide, column));
  EXPECT_FALSE(chain.explains("regroup-products", transpose(column), wide, wide));
  EXPECT_TRUE(chain.matches(1e-4, transpose(column), wide, wide));
  EXPECT_FALSE(Checked(body).explains("regroup-products", wide, wide, column));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"inner sizes differ"}, [&] { chain.kernel(wide, column, wide); }));
}

TEST_P(Choices, OrderTheOperandsOfAnEquation) {
  const Checked star(
      [](In<float, 3> x, In<float, 2> w, In<float, 1> v) { return einsum<"bij,ik,j,l->lbk">(x, w, v, v); }, Math::fast);
  const auto x = random_tensor(dev(), {3, 12, 16});
  const auto w = random_tensor(dev(), {12, 20}, 2);
  const auto v = random_tensor(dev(), {16}, 3);
  EXPECT_TRUE(star.explains("regroup-products", x, w, v));
  EXPECT_TRUE(star.matches(1e-4, x, w, v));
}

/// The multiplications of a program whose products are all of matrices.
std::int64_t multiplications(const jit::Program& program, const std::vector<std::int64_t>& extents) {
  std::vector<std::pair<std::int64_t, std::int64_t>> shapes(program.nodes.size());
  std::int64_t count = 0;
  for (std::size_t id = 0; id < shapes.size(); ++id) {
    const detail::ir::Node& node = program.nodes[id];
    if (node.op == Op::read) {
      shapes[id] = {extents[node.payload], extents[node.payload + 1]};
    } else {
      shapes[id] = {shapes[node.operands[0]].first, shapes[node.operands[1]].second};
      count += shapes[id].first * shapes[id].second * shapes[node.operands[0]].second;
    }
  }
  return count;
}

TEST(Extraction, FindsTheBestOrderOfALongChain) {
  constexpr int count = 7;
  const auto chain = [](In<float, 2> a, In<float, 2> b, In<float, 2> c, In<float, 2> d, In<float, 2> e, In<float, 2> f,
                        In<float, 2> g) { return matmul(matmul(a, matmul(matmul(b, c), d)), matmul(matmul(e, f), g)); };
  const jit::Optimizer optimizer(recorded(chain, Math::fast), {});
  std::mt19937 engine(1);
  for (int trial = 0; trial < 40; ++trial) {
    std::vector<std::int64_t> extents(count + 1);
    for (std::int64_t& extent : extents) extent = 2 + engine() % 200;
    jit::Arguments arguments;
    for (std::uint32_t k = 0; k < count; ++k)
      arguments.buffers.push_back(jit::Layout::dense(DType::f32, {{extents[k], false}, {extents[k + 1], false}}, k));
    std::int64_t least[count][count] = {};
    for (int first = count - 2; first >= 0; --first) {
      for (int last = first + 1; last < count; ++last) {
        least[first][last] = std::numeric_limits<std::int64_t>::max();
        for (int cut = first; cut < last; ++cut) {
          const std::int64_t joining = extents[first] * extents[cut + 1] * extents[last + 1];
          least[first][last] = std::min(least[first][last], least[first][cut] + least[cut + 1][last] + joining);
        }
      }
    }
    EXPECT_EQ(multiplications(optimizer.extract_for(arguments, {}).value().program, extents), least[0][count - 1]);
  }
}

TEST_P(Choices, LeaveOneCodeForAnyLayout) {
  const jit::Program layer =
      recorded([](In<float, 3> q, In<float, 3> k) { return matmul(attention(q, k, k, causal), transpose(k)); });
  const DeviceProfile profile = dev().profile();
  const auto key = [&](std::int64_t heads, std::int64_t queries, std::int64_t keys, std::int64_t features) {
    const auto dense = [&](std::int64_t batch, std::int64_t length, std::uint32_t origin) {
      return jit::Layout::dense(DType::f32, {{batch, false}, {length, false}, {features, false}}, origin);
    };
    jit::Dump silent;
    return make_plan(layer, layer, {{dense(3, queries, 0), dense(heads, keys, 1)}, {}},
                     {.profile = profile, .fit = jit::Fit::any_layout}, silent)
        .key;
  };
  EXPECT_EQ(key(3, 100, 100, 64), key(1, 1, 100'000, 300));
  EXPECT_EQ(key(3, 100, 100, 64), key(1, 7, 0, 0));
}

TEST_P(Choices, StreamASoftmaxBetweenTwoProducts) {
  const auto q = random_tensor(dev(), {2, 90, 16});
  const auto body = [](In<float, 3> x) { return matmul(softmax(4 * tanh(matmul(x, transpose(x)))), x); };
  const Checked capped(body, Math::fast);
  EXPECT_TRUE(capped.explains("stream-attention", q));
  EXPECT_EQ(capped.kernel.explain(q).temporary_bytes, 0U);
  EXPECT_TRUE(capped.matches(1e-4, q));
  EXPECT_FALSE(Checked(body).explains("stream-attention", q));

  const Checked spelled_out(
      [](In<float, 3> x, In<bool, 2> mask, In<float, 3> v) {
        const auto scores = where(mask, einsum<"bqd,bkd->bqk">(x, x), -std::numeric_limits<float>::infinity());
        const auto e = exp(scores - max(scores, axis<2>, keepdims));
        return einsum<"bqk,bkd->bqd">(e / sum(e, axis<2>, keepdims), v);
      },
      Math::fast);
  const auto whole_rows = random_tensor<bool>(dev(), {90, 1});  // Those that it hides are NaN.
  EXPECT_TRUE(spelled_out.explains("stream-attention", q, whole_rows, q));
  EXPECT_TRUE(spelled_out.matches(1e-4, q, whole_rows, q));
  EXPECT_TRUE(spelled_out.matches(1e-4, q, whole_rows, slice(q, axis<1>, 0, 1)));

  const Checked narrow([](In<f16, 3> x) { return matmul(softmax(matmul(x, transpose(x)) / 4), x); }, Math::fast);
  EXPECT_TRUE(narrow.explains("stream-attention", random_tensor<f16>(dev(), {2, 40, 32})));
  EXPECT_TRUE(narrow.matches(4e-3, random_tensor<f16>(dev(), {2, 40, 32})));
}

}  // namespace
}  // namespace accy::testing
