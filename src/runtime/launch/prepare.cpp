// `prepare` and `wait_for_jit`.
#include "jit/trace/background.hpp"
#include "runtime/launch/site.hpp"

namespace accy {

void wait_for_jit() { jit::wait_for_background(); }

std::future<void> detail::prepare(const Call& call) {
  const SlowPath slow;
  DeviceState& device = queue_of(call).device();
  auto task = std::make_shared<std::packaged_task<void()>>([&device, &options = options_or_default(call.options),
                                                            kernel = call.kernel->shared_from_this(),
                                                            arguments = arguments_of(call)] {
    DeviceKernel& part = kernel->on(device);
    Recipe recipe{part.form(), arguments, options};
    recipe.assumptions.tuning = part.site(recipe, recipe.plan())->lineup().generic_tuning;
    part.variant(recipe, recipe.plan(), "prepare asked for it");
    part.build_stand_in(arguments);
  });
  std::future<void> done = task->get_future();
  jit::run_in_background([task] { (*task)(); });
  return done;
}

}  // namespace accy
