// `matmul`, `einsum` and `conv2d` on every device: results, what fuses with them, and errors.
#include <tuple>

#include "products/support.hpp"

namespace accy::testing {
namespace {

class Contractions : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Contractions);

TEST_P(Contractions, TakeAnySizeAndLayout) {
  const Checked product([](In<float, 2> a, In<float, 2> b) { return matmul(a, b); });
  for (const auto& [m, k, n] : {std::tuple{67, 129, 45}, {1, 300, 70}, {70, 300, 1}, {5, 1, 7}, {3, 0, 4}, {0, 3, 4}}) {
    SCOPED_TRACE(k);
    EXPECT_TRUE(product.matches(1e-5, random_tensor(dev(), {m, k}), random_tensor(dev(), {k, n}, 2)));
  }
  const auto wide = random_tensor(dev(), {90, 80});
  EXPECT_TRUE(product.matches(1e-5, transpose(wide), slice(wide, axis<1>, 3, 77, 2)));
  EXPECT_TRUE(product.matches(1e-5, flip(wide, axis<1>), transpose(wide)));
}

TEST_P(Contractions, BroadcastTheirBatchesAndTakeVectors) {
  const auto stack = random_tensor(dev(), {3, 1, 9, 20});
  const auto v = random_tensor(dev(), {20}, 2);
  EXPECT_TRUE(Checked([](In<float, 4> a, In<float, 3> b) {
                return matmul(a, b);
              }).matches(1e-5, stack, random_tensor(dev(), {4, 20, 6})));
  EXPECT_TRUE(Checked([](In<float, 4> a, In<float, 1> b) {
                return matmul(a, b) + matmul(b, transpose(a)) + matmul(b, b);
              }).matches(1e-5, stack, v));
  EXPECT_TRUE(
      all_equal(eval(matmul(full<float>(dev(), {81920, 2, 2}, 1), full<float>(dev(), {81920, 2, 2}, 1))).to_vector(),
                std::vector<float>(std::size_t{81920} * 4, 2)));
}

TEST_P(Contractions, SumNarrowTypesWide) {
  // A sum in f16 would stop growing at 2048, and a product in f16 would overflow.
  const auto ones = full<f16>(dev(), {2, 4096}, 1);
  EXPECT_EQ(static_cast<float>(eval(matmul(ones, transpose(ones))).to_vector()[3]), 4096);
  const auto large = full<f16>(dev(), {2, 2}, 1024);
  EXPECT_EQ(eval(matmul<float>(large, large)).to_vector()[3], 2 * 1024 * 1024);

  const auto bytes = random_tensor<std::int8_t>(dev(), {19, 33});
  EXPECT_TRUE(Checked([](In<std::int8_t, 2> a) { return matmul(a, transpose(a)); }).matches(0, bytes));
  EXPECT_TRUE(Checked([](In<std::int8_t, 2> a) { return matmul<std::int32_t>(a, transpose(a)); }).matches(0, bytes));
  EXPECT_TRUE(Checked([](In<bf16, 2> a) {
                return matmul(a, transpose(a));
              }).matches(1e-2, random_tensor<bf16>(dev(), {40, 70})));
}

TEST_P(Contractions, FuseTheirProloguesAndEpilogues) {
  const auto x = random_tensor(dev(), {40, 48});
  const auto w = random_tensor(dev(), {48, 48}, 2);
  const Checked layer([](In<float, 2> a, In<float, 2> b) { return gelu(matmul(a * 2 + 1, b) + a); });
  EXPECT_TRUE(layer.matches(1e-5, x, w));
  EXPECT_EQ(layer.kernel.explain(x, w).launch_count, 1U);

  const Checked block(
      [](In<float, 2> a, In<float, 2> b) { return softmax(matmul(relu(matmul(layer_norm(a, 1e-5F), b)), b) * 0.1F); });
  EXPECT_TRUE(block.matches(1e-5, x, w));
  EXPECT_EQ(block.kernel.explain(x, w).launch_count, 4U);

  const Checked gated([](In<float, 2> a, In<float, 2> b) { return silu(matmul(a, b)) * matmul(a, transpose(b)); });
  EXPECT_TRUE(gated.matches(1e-5, x, w));
  EXPECT_EQ(gated.kernel.explain(x, w).launch_count, 2U);

  const auto pair =
      trace("pair", [](In<float, 2> a, In<float, 2> b) { return std::tuple{matmul(a, b), matmul(a, transpose(b))}; });
  EXPECT_EQ(pair.explain(x, w).temporary_bytes, 0U);
}

TEST_P(Contractions, StoreAFactorThatIsDearToWorkOutAgain) {
  const auto dear = trace("dear", [](In<float, 2> a, In<float, 2> b) { return matmul(tanh(a), b); });
  const auto a = zeros<float>(dev(), {512, 32});
  EXPECT_EQ(dear.explain(a, zeros<float>(dev(), {32, 1024})).temporary_bytes, 512U * 32 * 4);
  EXPECT_EQ(dear.explain(a, zeros<float>(dev(), {32, 32})).temporary_bytes, 0U);
}

TEST_P(Contractions, MayOverwriteTheirOperands) {
  auto x = random_tensor(dev(), {70, 70});
  const Array wanted = outcome([](In<float, 2> a) { return matmul(a, a) + a; }, {array_of(x)});
  x.assign(matmul(x, x) + x);
  EXPECT_TRUE(agree(array_of(x), wanted, 1e-5));
}

TEST_P(Contractions, RunInsideABody) {
  const Checked forms([](In<float, 2> a) {
    return tabulate({a.shape(0)}, [&](Index i) { return matmul(a * cast<float>(i), transpose(a))(i, 1); });
  });
  EXPECT_TRUE(forms.matches(1e-5, random_tensor(dev(), {6, 11})));
}

TEST_P(Contractions, FollowAnEquation) {
  const auto a = random_tensor(dev(), {5, 9, 9});
  const auto b = random_tensor(dev(), {5, 9, 12}, 2);
  EXPECT_TRUE(Checked([](In<float, 3> x, In<float, 3> y) { return einsum<"bij,bjk->kib">(x, y); }).matches(1e-5, a, b));
  EXPECT_TRUE(
      Checked([](In<float, 3> x, In<float, 3> y) { return einsum<"bii,bjk,cjk">(x, y, y); }).matches(1e-5, a, b));
  EXPECT_TRUE(Checked([](In<float, 3> x) { return einsum<"...ii->i...">(x) * einsum<"bij->jb">(x); }).matches(1e-5, a));
}

TEST_P(Contractions, Convolve) {
  const auto x = random_tensor(dev(), {2, 6, 13, 17});
  const auto w = random_tensor(dev(), {8, 6, 3, 3}, 2);
  const Checked plain([](In<float, 4> a, In<float, 4> b) { return relu(conv2d(a, b, {.padding = 1})); });
  EXPECT_TRUE(plain.matches(1e-5, x, w));
  EXPECT_EQ(plain.kernel.explain(x, w).temporary_bytes, 0U);
  EXPECT_TRUE(agree(array_of(eval(relu(conv2d(x, w, {.padding = 1})))), array_of(plain.kernel(x, w)), 1e-5));

  const Checked grouped([](In<float, 4> a, In<float, 4> b) {
    return conv2d(a, b, {.stride = {2, 3}, .padding = {0, 2}, .dilation = 2, .groups = a.shape(1) / b.shape(1)});
  });
  EXPECT_TRUE(grouped.matches(1e-5, x, random_tensor(dev(), {4, 3, 2, 3})));
  EXPECT_EQ(grouped.kernel.explain(x, random_tensor(dev(), {4, 3, 2, 3})).temporary_bytes, 0U);
  EXPECT_TRUE(grouped.matches(1e-5, x, random_tensor(dev(), {6, 1, 3, 3})));
}

TEST_P(Contractions, ConvolveMoreChannelsThanABlockOfTheDepthHolds) {
  const auto x = random_tensor(dev(), {1, 70, 7, 11});
  const auto w = random_tensor(dev(), {18, 70, 3, 5}, 2);
  const auto has_period = [&](const auto& checked) {
    return checked.kernel.explain(x, w).text.find("period=15") != std::string::npos;
  };
  const Checked padded([](In<float, 4> a, In<float, 4> b) { return conv2d(a, b, {.padding = {1, 2}}); });
  EXPECT_TRUE(padded.matches(1e-4, x, w));
  EXPECT_EQ(has_period(padded), dev().backend() == Backend::cpu);

  // Which elements are zeros now depends on the channel too.
  const Checked sheared([](In<float, 4> a, In<float, 4> b) {
    const auto windows =
        tabulate({b.shape(1), b.shape(2), b.shape(3), a.shape(2), a.shape(3)},
                 [&](Index c, Index r, Index s, Index i, Index j) { return a(0, c + s - 2, i + r - 1, j); });
    return einsum<"crsij,ocrs->oij">(windows, b);
  });
  EXPECT_TRUE(sheared.matches(1e-4, x, w));
  EXPECT_FALSE(has_period(sheared));
}

TEST_P(Contractions, RefuseTf32WhereItIsLacking) {
  const Checked product([](In<float, 2> a) { return matmul(a, a); }, Math::tf32_tensor);
  const auto x = random_tensor(dev(), {72, 72});
  if (dev().profile().supports(Math::tf32_tensor)) {
    EXPECT_TRUE(product.matches(1e-2, x));
  } else {
    EXPECT_TRUE(throws(ErrorCode::capability_mismatch, {"tf32_tensor"}, [&] { product.kernel(x); }));
  }
}

TEST(ContractionErrors, GiveBothShapes) {
  const Device cpu = device("cpu");
  const auto project = trace("project(a, b)", [](In<float, 3> a, In<float, 3> b) { return matmul(a, b); });
  const auto fails = [&](std::string_view words, const auto& a, const auto& b) {
    return throws(ErrorCode::shape_mismatch, {words}, [&] { project(a, b); });
  };
  EXPECT_TRUE(fails("matmul in \"project\": inner sizes differ: a is [1, 8, 3], b is [1, 4, 5]",
                    zeros<float>(cpu, {1, 8, 3}), zeros<float>(cpu, {1, 4, 5})));
  EXPECT_TRUE(fails("inner sizes differ", zeros<float>(cpu, {1, 8, 1}), zeros<float>(cpu, {1, 4, 5})));
  EXPECT_TRUE(fails("do not broadcast: a is [2, 8, 3], b is [3, 3, 5]", zeros<float>(cpu, {2, 8, 3}),
                    zeros<float>(cpu, {3, 3, 5})));
  const auto oblong = zeros<float>(cpu, {2, 3});
  EXPECT_TRUE(
      throws(ErrorCode::shape_mismatch, {"einsum", "diagonal", "[2, 3]"}, [&] { (void)eval(einsum<"ii">(oblong)); }));
}

TEST(ContractionErrors, SayWhatDoesNotFitAConvolution) {
  const auto x = zeros<float>(device("cpu"), {1, 4, 5, 5});
  const auto w = zeros<float>(device("cpu"), {3, 4, 3, 3});
  const auto fails = [&](ErrorCode code, std::string_view words, const Conv2dOptions& options) {
    return throws(code, {"conv2d", words}, [&] { (void)eval(conv2d(x, w, options)); });
  };
  EXPECT_TRUE(fails(ErrorCode::invalid_argument, "a stride is from 1", {.stride = 0}));
  EXPECT_TRUE(fails(ErrorCode::invalid_argument, "a padding is from 0", {.padding = {0, -1}}));
  EXPECT_TRUE(fails(ErrorCode::shape_mismatch,
                    "do not divide into 2 groups: arg0 is [1, 4, 5, 5], arg1 is [3, 4, 3, 3]", {.groups = 2}));
  EXPECT_TRUE(fails(ErrorCode::shape_mismatch, "larger than the padded image", {.dilation = 3}));
  EXPECT_TRUE(
      throws(ErrorCode::shape_mismatch, {"channels differ"}, [&] { (void)eval(conv2d(x, slice(w, axis<1>, 0, 2))); }));
}

}  // namespace
}  // namespace accy::testing
