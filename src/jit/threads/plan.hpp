// Plans a Group kernel: one launch, whose blueprint holds the code of a thread.
#pragma once

#include "jit/kir/kernel.hpp"
#include "jit/schedule/blueprint.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {

struct GroupLaunch {
  Blueprint blueprint;
  Invocation invocation;
  Work work;  ///< A guess, since loops and branches depend on the data.
  std::string description;
};

/// Throws `capability_mismatch` for a group that the device cannot hold.
GroupLaunch plan_groups(const Program& program, const Arguments& arguments, const ScheduleContext& context);

/// The blueprint's code for a thread, made fit for the kind of device.
kir::Kernel build_group_kernel(const Blueprint& blueprint, const DeviceProfile& profile);

}  // namespace accy::jit
