// Sweeps: a piece of work is run again and again on a new device, and each time one more of its calls succeeds before
// the trouble comes. ACCY_TEST_EVERY_STEP=1 leaves out no step of the long ones.
#include <chrono>
#include <functional>
#include <thread>

#include <accy/accy.hpp>
#include <accy/interop/capture.hpp>

#include "stress/sabotaged.hpp"
#include "stress/saboteur.hpp"
#include "support/cache.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

using Ints = std::vector<int>;

auto new_pick() {
  return trace("pick(table, positions)",
               [](In<int, 1> table, In<int, 1> positions) { return materialize(take(table, positions, axis<0>)) * 2; });
}

auto new_bump() {
  return trace("bump(x)", [](InOut<int, 1> x) { x = x + 1; });
}

struct Kernels {
  decltype(new_pick()) pick = new_pick();
  decltype(new_bump()) bump = new_bump();
};

/// Says whether its results were right. All tensors are gone when it ends, but `owner` may still be waiting.
using Work = bool (*)(const Kernels& kernels, const Device& dev, const std::shared_ptr<int>& owner);

bool everyday_work(const Kernels& kernels, const Device& dev, const std::shared_ptr<int>& owner) {
  const auto picked = kernels.pick(tensor(dev, {10, 20, 30}), tensor(dev, {2, 0, 1, 2}));
  const Queue side = dev.new_queue();
  for (int k = 0; k < 3; ++k) kernels.bump.on(side)(picked);
  dev.default_queue().wait(side.record());
  const auto copy = picked.copy();
  const auto borrowed = borrow(dev, copy.data(), copy.shape(), copy.strides(), owner);
  kernels.bump(borrowed);
  side.record().synchronize();
  dev.synchronize();
  const Recording again = capture(dev, [&] { kernels.bump(borrowed); });
  again.replay();
  return borrowed.to_vector() == Ints{65, 25, 45, 65};
}

bool preparing_and_tuning(const Kernels& kernels, const Device& dev, const std::shared_ptr<int>& /*owner*/) {
  const auto x = tensor(dev, {1, 2, 3, 4});
  kernels.bump.prepare(x).get();
  kernels.bump(slice(x, axis<0>, 0, 4, 2));
  wait_for_jit();
  kernels.bump.tune(x);
  kernels.bump(x);
  return x.to_vector() == Ints{3, 3, 5, 5};
}

ErrorCode code_of(Trouble trouble) {
  return trouble == Trouble::shortage ? ErrorCode::out_of_memory
         : trouble == Trouble::loss   ? ErrorCode::device_lost
                                      : ErrorCode::internal;
}

/// The code of what `action` throws, if anything. Only a sabotaged heap may throw `std::bad_alloc`.
template <class Action>
std::optional<ErrorCode> failure_of(const Sabotage& sabotage, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  } catch (const std::bad_alloc&) {
    if (sabotage.layer != Layer::heap) throw;
    return ErrorCode::out_of_memory;
  }
  return std::nullopt;
}

/// Vulkan's flusher may be the last to let go of something.
::testing::AssertionResult holds_only(const std::string& objects) {
  for (int round = 0; round < 2000 && live_objects() != objects; ++round)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (live_objects() == objects) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "there are " << live_objects() << "and there were " << objects;
}

class Sweep : public DeviceTest {
 protected:
  /// Calls `attempt` with steps 1, 2 and so on, or by default with `stride` between them, until the work ends first.
  static void each_step(std::int64_t stride, const std::function<bool(std::int64_t)>& attempt) {
    if (std::getenv("ACCY_TEST_EVERY_STEP") != nullptr) stride = 1;
    int struck = 0;
    for (std::int64_t step = 1; !HasFailure() && attempt(step); step += stride) ++struck;
    EXPECT_GE(struck, 2);
    std::printf("struck at %d steps\n", struck);
  }

  void sweep(const Sabotage& sabotage, Work work, std::int64_t stride = 1, bool warm = false) {
    if (!real_) real_ = open_over_sabotaged_table(GetParam());
    forget_recent_modules();
    const std::string before = live_objects();
    each_step(stride, [&](std::int64_t step) {
      const Strikes made = attempt(sabotage, step, work, warm);
      EXPECT_TRUE(holds_only(before));
      EXPECT_FALSE(HasFailure()) << "at step " << step << ", in " << made.first;
      return made.count != 0;
    });
  }

 private:
  Strikes attempt(const Sabotage& sabotage, std::int64_t step, Work work, bool warm) {
    const auto owner = std::make_shared<int>();
    Strikes made;
    {
      const SabotagedDevice dev(*real_);
      std::optional<Kernels> kernels(std::in_place);
      // A thread's plans go when it ends.
      std::thread([&] {
        const std::function<void()> run = [&] {
          const bool is_right = work(*kernels, dev.get(), owner);
          const SpareHeap spare;
          EXPECT_TRUE(is_right);
        };
        if (warm) run();
        arm(sabotage, step);
        const auto failure = failure_of(sabotage, run);
        wait_for_jit();
        made = strikes_so_far();
        check_aftermath(sabotage, made, failure, dev.get(), run);
      }).join();
      wait_for_jit();
      forget_recent_modules();
      if (sabotage.lasts) arm(sabotage, 1);
      kernels.reset();
      if (sabotage.trouble != Trouble::loss) disarm();
    }
    disarm();
    EXPECT_EQ(owner.use_count(), 1);
    return made;
  }

  void check_aftermath(const Sabotage& sabotage, const Strikes& made, std::optional<ErrorCode> failure,
                       const Device& dev, const std::function<void()>& run) const {
    if (sabotage.layer != Layer::heap) check_other_devices();
    EXPECT_TRUE(!failure || made.count != 0);
    if (sabotage.trouble == Trouble::loss && made.count != 0) {
      EXPECT_EQ(failure.value_or(ErrorCode::device_lost), ErrorCode::device_lost);
      EXPECT_EQ(failure_of(sabotage, run), ErrorCode::device_lost);
      return;
    }
    disarm();
    const bool is_tried_again =
        sabotage.trouble == Trouble::shortage && (made.first == "allocate" || made.first == "load");
    EXPECT_FALSE(failure && is_tried_again && !sabotage.lasts);

    // A Vulkan queue that cannot take work which it has already accepted is lost.
    const bool may_have_dropped_work =
        sabotage.layer == Layer::driver && dev.backend() == Backend::vulkan &&
        (sabotage.lasts || made.first == "vkQueueSubmit" || made.first == "vkEndCommandBuffer");
    if (may_have_dropped_work && throws(ErrorCode::device_lost, {"out of memory"}, [&] { dev.synchronize(); })) return;
    EXPECT_EQ(failure.value_or(code_of(sabotage.trouble)), code_of(sabotage.trouble));
    EXPECT_EQ(failure_of(sabotage, run), std::nullopt) << "after the trouble was over";
  }

  void check_other_devices() const {
    for (const Device& other : others_) EXPECT_TRUE(everyday_work(others_kernels_, other, nullptr)) << other.name();
  }

  const ScopedVariable no_cache_{"ACCY_CACHE_DIR", "off"};
  const std::vector<Device> others_ = devices();
  const Kernels others_kernels_;
  std::unique_ptr<jit::Driver> real_;
};

/// The runtime is the same above every back end.
class RuntimeSweep : public Sweep {};
INSTANTIATE_TEST_SUITE_P(, RuntimeSweep, ::testing::Values("cpu"));

TEST_P(RuntimeSweep, OneShortage) { sweep({Layer::backend, Trouble::shortage, false}, everyday_work); }
TEST_P(RuntimeSweep, ALastingShortage) { sweep({Layer::backend, Trouble::shortage}, everyday_work); }
TEST_P(RuntimeSweep, ALostDevice) { sweep({Layer::backend, Trouble::loss}, everyday_work); }
TEST_P(RuntimeSweep, AFailedCompile) { sweep({Layer::backend, Trouble::failed_compile, false}, everyday_work); }

TEST_P(RuntimeSweep, AnyTroubleWhilePreparingAndTuning) {
  sweep({Layer::backend, Trouble::failed_compile}, preparing_and_tuning);
  sweep({Layer::backend, Trouble::shortage}, preparing_and_tuning, 97);
  sweep({Layer::backend, Trouble::loss}, preparing_and_tuning, 97);
}

TEST_P(RuntimeSweep, AFullHeapInWarmWork) {
  sweep({Layer::heap, Trouble::shortage, false}, everyday_work, 1, true);
  sweep({Layer::heap, Trouble::shortage}, everyday_work, 1, true);
}

TEST_P(RuntimeSweep, AFullHeapInColdWork) {
  sweep({Layer::heap, Trouble::shortage, false}, everyday_work);
  sweep({Layer::heap, Trouble::shortage}, everyday_work, 59);
}

class DriverSweep : public Sweep {};
INSTANTIATE_TEST_SUITE_P(, DriverSweep, ::testing::Values("cuda", "vulkan"),
                         [](const auto& backend) { return std::string(backend.param); });

TEST_P(DriverSweep, OneShortage) { sweep({Layer::driver, Trouble::shortage, false}, everyday_work, 3); }
TEST_P(DriverSweep, ALastingShortage) { sweep({Layer::driver, Trouble::shortage}, everyday_work, 5); }
TEST_P(DriverSweep, ALostDevice) { sweep({Layer::driver, Trouble::loss}, everyday_work, 3); }

TEST_P(DriverSweep, AnyTroubleWhileOpening) {
  const std::string before = live_objects();
  for (const Trouble trouble : {Trouble::shortage, Trouble::loss}) {
    each_step(5, [&](std::int64_t step) {
      const Sabotage sabotage{Layer::driver, trouble};
      arm(sabotage, step);
      const auto failure = failure_of(sabotage, [] { open_over_sabotaged_table(GetParam()); });
      disarm();
      const Strikes made = strikes_so_far();
      // Only the measurement of bandwidth can be done without, and a failed submission loses the device.
      EXPECT_TRUE(failure ? made.count != 0 : step > 1);
      EXPECT_TRUE(!failure || failure == code_of(trouble) || failure == ErrorCode::device_lost) << made.first;
      EXPECT_TRUE(holds_only(before)) << "at step " << step << ", in " << made.first;
      return made.count != 0;
    });
  }
}

}  // namespace
}  // namespace accy::testing
