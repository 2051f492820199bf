// `prepare` and `wait_for_jit`.
#include "jit/process/background.hpp"
#include "jit/process/exit.hpp"
#include "runtime/launch/site.hpp"

namespace accy {
namespace {

using namespace detail;

class Preparation {
 public:
  Preparation(const Call& call, DeviceState& device)
      : device_(device),
        options_(options_or_default(call.options)),
        kernel_(call.kernel->shared_from_this()),
        arguments_(arguments_of(call)) {}
  Preparation(const Preparation&) = delete;
  Preparation& operator=(const Preparation&) = delete;
  /// One that `exit` has cancelled counts as done: a thread that waits for it must neither hang nor end the process.
  ~Preparation() {
    if (!has_run_) done_.set_value();
  }

  std::future<void> future() { return done_.get_future(); }

  void run() {
    has_run_ = true;
    try {
      DeviceKernel& part = kernel_->on(device_);
      Recipe recipe{part.form(), arguments_, options_};
      recipe.assumptions.tuning = part.site(recipe, recipe.plan())->lineup().generic_tuning;
      part.variant(recipe, recipe.plan(), "prepare asked for it");
      part.build_stand_in(arguments_);
      done_.set_value();
    } catch (...) {
      done_.set_exception(std::current_exception());
    }
  }

 private:
  DeviceState& device_;
  const CheckedOptions& options_;
  std::shared_ptr<KernelState> kernel_;
  jit::Arguments arguments_;
  std::promise<void> done_;
  bool has_run_ = false;
};

}  // namespace

void wait_for_jit() { jit::wait_for_background(); }

std::future<void> detail::prepare(const Call& call) {
  DeviceState& device = queue_of(call).device();
  const SlowPath slow;
  jit::watch_for_exit();
  const auto preparation = std::make_shared<Preparation>(call, device);
  std::future<void> done = preparation->future();
  if (!jit::run_in_background([preparation] { preparation->run(); })) preparation->run();
  return done;
}

}  // namespace accy
