// Products of every shape class, type and layout, planned for devices of other sizes, against the interpreter.
#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <string>

#include "jit/random/runner.hpp"
#include "runtime/device_state.hpp"
#include "support/devices.hpp"
#include "support/programs.hpp"

namespace accy::testing {
namespace {

using namespace detail;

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

class Chooser {
 public:
  explicit Chooser(std::uint32_t seed) : engine_(seed) {}

  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[engine_() % options.size()];
  }
  bool one_in(unsigned chances) { return engine_() % chances == 0; }
  /// A power of two within the bounds as often as any other number.
  int between(int least, int most) {
    const auto any = static_cast<unsigned>(least + engine_() % (most - least + 1));
    return static_cast<int>(one_in(2) ? any : std::max<unsigned>(std::bit_floor(any), least));
  }

  RandomCase make_case(Sizes size, bool fused) {
    const DType dtype =
        pick({DType::f32, DType::f32, DType::f32, DType::f64, DType::f16, DType::bf16, DType::i32, DType::i8});
    RandomCase test{program_of(dtype, fused), dtype};
    add_buffer(test, {one_in(6) ? 1 : size.batch, size.rows, size.depth}, true);
    add_buffer(test, {test.buffers[0].shape[0] == size.batch && one_in(6) ? 1 : size.batch, size.depth, size.columns},
               true);
    add_buffer(test, {size.batch, size.rows, size.columns}, false);
    add_buffer(test, {size.batch, size.rows, size.columns}, false);
    fill(test);
    return test;
  }

  void fill(RandomCase& test) {
    for (Bits& element : test.block) {
      const int value = pick({-2, -1, 1, 2});
      element = is_float(test.dtype) ? float_bits(test.dtype, value) : integer_bits(test.dtype, value);
    }
  }

  /// Dense, transposed, sliced, stepped, reversed or, if it is only read, broadcast.
  void add_buffer(RandomCase& test, const std::vector<std::int64_t>& shape, bool is_input) {
    RandomBuffer buffer{shape, std::vector<std::int64_t>(shape.size()), std::ssize(test.block)};
    std::vector<int> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (one_in(3)) std::swap(order[0], order[1]);
    if (one_in(10)) std::swap(order[1], order[2]);
    std::int64_t stride = one_in(10) ? 2 : 1;
    for (const int axis : order) {
      if (is_input && one_in(20)) continue;
      const bool reversed = one_in(20);
      buffer.strides[axis] = reversed ? -stride : stride;
      if (reversed) buffer.offset += stride * (buffer.shape[axis] - 1);
      stride *= buffer.shape[axis] + (one_in(4) && buffer.shape[axis] > 4 ? 3 : 0);
    }
    test.block.resize(jit::round_up(std::ssize(test.block) + stride, 64) + (one_in(4) ? 1 : 0));
    test.buffers.push_back(std::move(buffer));
  }

 private:
  std::mt19937 engine_;
};

class RandomProducts : public DeviceTest {
 protected:
  /// Gives the plan in words.
  static std::string check(const RandomCase& test, Chooser& random) {
    DeviceProfile profile = dev().profile();
    profile.compute_units = random.pick({1, 2, 16, 132});
    if (!profile.supports(Feature::workgroups)) {
      profile.vector_bytes = random.pick({16, 32, 64});
      profile.l2_bytes = random.pick({1 << 10, 2 << 20});
    }
    jit::ScheduleContext context{.profile = profile};
    if (random.one_in(2)) {
      context.tuning = {random.pick({0, 64, 256}), random.pick({0, 3, 4}), random.pick({0, 2, 8}),
                        random.pick({0, 16, 32}),  random.pick({0, 2, 4}), random.one_in(2)};
    }
    std::string account;
    EXPECT_TRUE(matches_interpreter(test, dev(), context, account));
    return account;
  }

  /// On cores, some plan must use each of the `forms`.
  static void compare(std::uint32_t count, Sizes (*choose)(Chooser&), std::initializer_list<std::string_view> forms) {
    std::string accounts;
    // An emulated GPU takes a second to compile each.
    for_each_seed(dev().profile().emulated ? count / 4 : count, [&](std::uint32_t seed) {
      Chooser random(seed);
      const Sizes size = choose(random);
      const RandomCase test = random.make_case(size, random.one_in(2));
      accounts += check(test, random);
    });
    if (dev().profile().supports(Feature::workgroups) || std::getenv("ACCY_TEST_SEEDS") != nullptr) return;
    for (const std::string_view form : forms) EXPECT_NE(accounts.find(form), std::string::npos) << form;
  }
};
ACCY_ON_EVERY_DEVICE(RandomProducts);

TEST_P(RandomProducts, OfLargeMatrices) {
  const auto sizes = [](Chooser& r) {
    return r.one_in(4) ? Sizes{1, r.between(190, 1100), r.between(65, 80), r.between(2, 20)}
                       : Sizes{r.pick({1, 1, 2}), r.between(17, 70), r.between(65, 140), r.between(2, 140)};
  };
  compare(16, sizes, {"packs left packs right"});
}

TEST_P(RandomProducts, OfFewRows) {
  const auto sizes = [](Chooser& r) {
    return Sizes{r.pick({1, 1, 2}), r.one_in(3) ? 1 : r.between(2, 16), r.between(5, 300), r.between(30, 260)};
  };
  compare(30, sizes, {"dots"});
}

TEST_P(RandomProducts, OfFewColumns) {
  const auto sizes = [](Chooser& r) { return Sizes{1, r.between(17, 1100), r.between(1, 20), r.between(2, 70)}; };
  compare(16, sizes, {"product on cores"});
}

TEST_P(RandomProducts, OverALongDepth) {
  const auto sizes = [](Chooser& r) { return Sizes{1, r.between(1, 9), r.between(2, 12), r.between(4000, 20000)}; };
  compare(12, sizes, {"splits="});
}

TEST_P(RandomProducts, OfManyTinyMatrices) {
  const auto sizes = [](Chooser& r) {
    return Sizes{r.between(20, 150), r.between(2, 20), r.between(2, 20), r.between(2, 20)};
  };
  compare(24, sizes, {"product on cores"});
}

TEST_P(RandomProducts, ByAVendorsLibrary) {
  const jit::Compiler& compiler = state_of(dev()).driver().compiler();
  if (compiler.vendor_library() == nullptr) GTEST_SKIP() << "no vendor's library is installed for this device";
  int calls = 0;
  for_each_seed(80, [&](std::uint32_t seed) {
    Chooser r(seed);
    const RandomCase test =
        r.make_case({r.pick({1, 1, 3}), r.between(1, 40), r.between(1, 40), r.between(2, 70)}, false);
    std::string account;
    EXPECT_TRUE(matches_interpreter(
        test, dev(), {.profile = dev().profile(), .tuning = {.vendor = true}, .libraries = &compiler}, account));
    calls += account.find(compiler.vendor_library()->name) != std::string::npos ? 1 : 0;
  });
  EXPECT_GE(calls, 10);
}

TEST_P(RandomProducts, AsConvolutions) {
  static const jit::Program program =
      recorded([](Scalar<int> stride, Scalar<int> padding, In<float, 4> x, In<float, 4> w) {
        return conv2d(x, w, {.stride = stride, .padding = padding});
      });
  for_each_seed(16, [&](std::uint32_t seed) {
    Chooser r(seed);
    const int channels = r.between(1, 9);
    RandomCase test{
        .program = program, .dtype = DType::f32, .scalars = {r.pick<Bits>({1, 1, 2}), r.pick<Bits>({0, 1, 2})}};
    r.add_buffer(test, {r.between(1, 3), channels, r.between(5, 20), r.between(5, 40)}, true);
    r.add_buffer(test, {r.between(1, 40), channels, r.between(1, 5), r.between(1, 5)}, true);
    r.fill(test);
    check(test, r);
  });
}

}  // namespace
}  // namespace accy::testing
