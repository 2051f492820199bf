// Builds that fail in the background, where there is no caller to throw to, and a stand-in that does not fit.
#include <chrono>
#include <numeric>

#include <accy/accy.hpp>

#include "stress/sabotaged.hpp"
#include "stress/saboteur.hpp"
#include "support/cache.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

/// With a width of 7 the later divisions change nothing. They let a known width win its trial on a busy machine too.
auto new_divide() {
  return trace("divide(x, width, y)", [](In<int, 1> x, Scalar<int> width, Out<int, 1> y) {
    auto quotient = x / width;
    for (int rest = 0; rest < 7; ++rest) quotient = (quotient * 7 + rest) / width;
    y = quotient;
  });
}

class Background : public ::testing::Test {
 protected:
  static constexpr int count = 1 << 15;

  void TearDown() override {
    disarm();
    wait_for_jit();
    forget_recent_modules();
  }

  /// Whether the first `length` of every `step`th number come out divided by 7.
  template <class Kernel>
  bool divides(const Kernel& divide, int length, int step = 1) const {
    const auto result = slice(y, axis<0>, 0, length);
    divide(slice(x, axis<0>, 0, length * step, step), 7, result);
    return result.to_vector().back() == (length - 1) * step / 7;
  }

  /// Launches until `done`, or for a time that a working JIT never needs.
  template <class Kernel, class Done>
  bool launches_until(const Kernel& divide, const Done& done) const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (!done() && std::chrono::steady_clock::now() < deadline) {
      if (!divides(divide, count)) return false;
    }
    return done();
  }

  static Device lasting_device() {
    static jit::Driver* const real = open_over_sabotaged_table("cpu").release();
    static const auto* const device = new SabotagedDevice(*real);
    return device->get();
  }

  static std::vector<int> numbers() {
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  const ScratchCache cache;
  const ScopedVariable quiet{"ACCY_LOG", nullptr};
  const Device dev = lasting_device();
  const Tensor<int, 1> x = tensor(dev, numbers());
  const Tensor<int, 1> y = empty<int>(dev, {count});
};

TEST_F(Background, AFailedSpecializationIsGivenUpByThisProcessAlone) {
  const auto divide = new_divide();
  ASSERT_TRUE(divides(divide, count));
  arm({Layer::backend, Trouble::failed_compile}, 1);
  ASSERT_TRUE(launches_until(divide, [] { return strikes_so_far().count > 0; }));
  const std::uint64_t launches = divide.stats(dev).launches;
  ASSERT_TRUE(launches_until(divide, [&] { return divide.stats(dev).launches > 3 * launches; }));
  wait_for_jit();
  EXPECT_EQ(divide.stats(dev).specialized_launches, 0U);

  // A new kernel of the same program knows only what is on the disk.
  disarm();
  const auto later = new_divide();
  EXPECT_TRUE(
      launches_until(later, [&] { return later.explain(x, 7, y).text.find("width == 7") != std::string::npos; }));
}

TEST_F(Background, ALayoutKeepsTheStandInIfItsVariantDoesNotCompile) {
  const auto divide = new_divide().with({.specialize = false});
  divide.prepare(x, 7, y).get();
  arm({Layer::backend, Trouble::failed_compile}, 1);
  for (int length = count / 2; length > count / 2 - 3; --length) {
    EXPECT_TRUE(divides(divide, length, 2));
    wait_for_jit();
  }
  EXPECT_EQ(strikes_so_far().count, 1);
  EXPECT_EQ(divide.stats(dev).variants, 2U);
}

TEST_F(Background, ALayoutKeepsTheStandInUntilThereIsMemoryForItsVariant) {
  const auto divide = new_divide().with({.specialize = false});
  divide.prepare(x, 7, y).get();
  arm({.trouble = Trouble::shortage, .only = "compile"}, 1);
  EXPECT_TRUE(divides(divide, count / 2, 2));
  wait_for_jit();
  EXPECT_EQ(divide.stats(dev).variants, 2U);
  disarm();
  EXPECT_TRUE(divides(divide, count / 2 - 1, 2));
  wait_for_jit();
  EXPECT_EQ(divide.stats(dev).variants, 3U);
}

TEST_F(Background, ACallThatTheStandInDoesNotFitWaitsForItsOwnVariant) {
  const auto copy = trace(
      "copy(x, y)", [](Group<32> g, In<int, 1> from, Out<int, 1> to) { to.at(g.global_id()) = from(g.global_id()); });
  const auto head = slice(y, axis<0>, 0, 31);
  copy.prepare(groups(1), x, head).get();
  const std::uint64_t prepared = copy.stats(dev).variants;
  // The call now needs checks of its indices, which the stand-in lacks.
  const ScopedVariable checks("ACCY_CHECK", "1");
  arm({Layer::backend, Trouble::failed_compile}, 1);
  EXPECT_TRUE(throws(ErrorCode::internal, {"the compiler failed"}, [&] { copy.launch(groups(1), x, head); }));
  disarm();
  copy.launch(groups(1), x, head);
  EXPECT_EQ(copy.stats(dev).variants, prepared + 1);
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index 31"}, [&] { dev.synchronize(); }));
}

}  // namespace
}  // namespace accy::testing
