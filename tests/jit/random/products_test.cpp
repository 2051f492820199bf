// Products of every shape class, type and layout, planned for devices of other sizes, against the interpreter.
#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "jit/random/fixture.hpp"
#include "jit/random/generate/generator.hpp"
#include "support/programs.hpp"

namespace accy::testing {
namespace {

/// Each takes a [batch, rows, depth], b [batch, depth, columns] and two arrays like the result.
template <class T>
std::array<jit::Program, 2> programs_of() {
  return {recorded([&](In<T, 3> a, In<T, 3> b, Out<T, 3> c, In<T, 3>) { c = matmul(a, b); }),
          // A lane that loaded nothing would make these prologues infinite.
          recorded([&](In<T, 3> a, In<T, 3> b, InOut<T, 3> c, Out<T, 3> d) {
            auto sums = sum(expand_dims(2 / a, axis<3>) * expand_dims(2 / b, axis<1>), axis<2>);
            c = maximum(sums, c);
            d = sums + 1;
          })};
}

const jit::Program& program_of(DType dtype, bool fused) {
  static const std::array<jit::Program, 2> all[] = {programs_of<float>(), programs_of<double>(),
                                                    programs_of<f16>(),   programs_of<bf16>(),
                                                    programs_of<int>(),   programs_of<std::int8_t>()};
  return std::ranges::find(all, dtype, [](const auto& pair) { return pair[0].signature->buffers[0].dtype; })
      ->at(fused ? 1 : 0);
}

struct Sizes {
  int batch;
  int rows;
  int columns;
  int depth;
};

/// A power of two within the bounds as often as any other number.
int between(Choices& random, int least, int most) {
  const auto any = static_cast<unsigned>(random.between(least, most));
  return static_cast<int>(random.one_in(2) ? any : std::max<unsigned>(std::bit_floor(any), least));
}

Case product_case(Choices& random, Sizes size, bool fused) {
  const DType dtype =
      random.pick({DType::f32, DType::f32, DType::f32, DType::f64, DType::f16, DType::bf16, DType::i32, DType::i8});
  const int shared = random.weighted({4, 1, 1});
  const Dimensions result{size.batch, size.rows, size.columns};
  return case_of(random, program_of(dtype, fused),
                 {{shared == 1 ? 1 : size.batch, size.rows, size.depth},
                  {shared == 2 ? 1 : size.batch, size.depth, size.columns},
                  result,
                  result});
}

class RandomProducts : public RandomTest {
 protected:
  static Case scheduled(Choices& random, Case test) {
    test.setting = random_setting(random, test, dev().profile());
    test.setting.fit = jit::Fit::this_layout;
    test.setting.tuning.vendor = false;
    return test;
  }

  /// Some plan must have the form that is given for the kind of device.
  static void compare(std::uint32_t count, Sizes (*choose)(Choices&), std::string_view on_cores,
                      std::string_view on_groups = "launch") {
    std::string accounts;
    for (const Trial& trial : check_seeds(count, [&](Choices& random) {
           const Sizes size = choose(random);
           return scheduled(random, product_case(random, size, random.one_in(2)));
         }))
      accounts += trial.account;
    if (!has_usual_seeds()) return;
    const std::string_view form = dev().profile().supports(Feature::workgroups) ? on_groups : on_cores;
    EXPECT_NE(accounts.find(form), std::string::npos) << form;
  }
};
ACCY_ON_EVERY_DEVICE(RandomProducts);

TEST_P(RandomProducts, OfLargeMatrices) {
  const auto sizes = [](Choices& r) {
    return r.one_in(4) ? Sizes{1, between(r, 190, 1100), between(r, 65, 80), between(r, 2, 20)}
                       : Sizes{r.pick({1, 1, 2}), between(r, 17, 70), between(r, 65, 140), between(r, 2, 140)};
  };
  compare(16, sizes, "packs left packs right", "tiled product");
}

TEST_P(RandomProducts, OfFewRows) {
  const auto sizes = [](Choices& r) {
    return Sizes{r.pick({1, 1, 2}), r.one_in(3) ? 1 : between(r, 2, 16), between(r, 5, 300), between(r, 30, 260)};
  };
  compare(30, sizes, "dots");
}

TEST_P(RandomProducts, OfFewColumns) {
  const auto sizes = [](Choices& r) { return Sizes{1, between(r, 17, 1100), between(r, 1, 20), between(r, 2, 70)}; };
  compare(16, sizes, "product on cores");
}

TEST_P(RandomProducts, OverALongDepth) {
  const auto sizes = [](Choices& r) { return Sizes{1, between(r, 1, 9), between(r, 2, 12), between(r, 4000, 20000)}; };
  compare(12, sizes, "splits=");
}

TEST_P(RandomProducts, OfManyTinyMatrices) {
  const auto sizes = [](Choices& r) {
    return Sizes{between(r, 20, 150), between(r, 2, 20), between(r, 2, 20), between(r, 2, 20)};
  };
  compare(24, sizes, "product on cores");
}

TEST_P(RandomProducts, ByAVendorsLibrary) {
  if (state_of(dev()).driver().compiler().vendor_library() == nullptr)
    GTEST_SKIP() << "no vendor's library is installed for this device";
  const std::vector<Trial> trials = check_seeds(80, [](Choices& r) {
    Case test = product_case(r, {r.pick({1, 1, 3}), between(r, 1, 40), between(r, 1, 40), between(r, 2, 70)}, false);
    test.setting.tuning.vendor = true;
    return test;
  });
  EXPECT_GE(std::ranges::count_if(trials, [](const Trial& trial) { return trial.plan.library != nullptr; }), 10);
}

TEST_P(RandomProducts, AsConvolutions) {
  static const jit::Program program =
      recorded([](Scalar<int> stride, Scalar<int> padding, In<float, 4> x, In<float, 4> w) {
        return conv2d(x, w, {.stride = stride, .padding = padding});
      });
  check_seeds(16, [](Choices& r) {
    const int channels = between(r, 1, r.pick({9, 9, 40}));
    Case test = case_of(r, program,
                        {{between(r, 1, 3), channels, between(r, 5, 20), between(r, 5, 40)},
                         {between(r, 1, 40), channels, between(r, 1, 5), between(r, 1, 5)}});
    test.scalars = {r.pick<Bits>({1, 1, 2}), r.pick<Bits>({0, 1, 2})};
    return scheduled(r, std::move(test));
  });
}

}  // namespace
}  // namespace accy::testing
