// `judge` and `best_device`: one kernel, measured and checked on every device.
#pragma once

#include <accy/dsl/kernel.hpp>
#include <accy/runtime/judgement.hpp>

namespace accy {

/// Times the kernel on every device, checks each result against the reference interpreter, and stores the
/// measurements. It runs on copies, so the arguments keep their contents and may be on any device.
template <class Source, class Bound, class... X>
Judgement judge(const Kernel<Source, Bound>& kernel, X&&... x) {
  return detail::KernelAccess::with_call(kernel, detail::judge_call, x...);
}

/// The device that finishes such a call soonest and agrees with the reference, counting the copies of the inputs to it
/// and of the outputs back. Unless every device has a stored measurement, it judges them all first.
template <class Source, class Bound, class... X>
[[nodiscard]] Device best_device(const Kernel<Source, Bound>& kernel, X&&... x) {
  return detail::KernelAccess::with_call(kernel, detail::best_device_for, x...);
}

}  // namespace accy
