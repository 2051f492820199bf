// Where the judge and the launch path meet: the sources of code for a call, and the key of what is measured of them.
#pragma once

#include <string>
#include <vector>

#include "jit/store/measurements.hpp"
#include "runtime/launch/device_kernel.hpp"

namespace accy::detail {

jit::RecordKey measurement_key(const KernelState& kernel, const DeviceProfile& profile,
                               const jit::Arguments& arguments);

/// For each source, the options that make every launch run it and nothing else.
std::vector<const CheckedOptions*> contenders(KernelState& kernel, DeviceState& device, const jit::Arguments& arguments,
                                              const CheckedOptions* options);

/// What a launch under a contender's options would run.
struct Expectation {
  std::string source;
  std::uint64_t revision = 0;
  jit::Cost cost;
};

/// Plans, and compiles nothing.
Expectation expect(KernelState& kernel, DeviceState& device, const jit::Arguments& arguments,
                   const CheckedOptions& options);

/// Gives the site the fastest source that agreed, where the stored measurements are of the present code.
void follow_judge(DeviceKernel& part, Site& site, const Recipe& generic);
/// The same for the site of a call that has just been judged.
void follow_judge(KernelState& kernel, DeviceState& device, const jit::Arguments& arguments,
                  const CheckedOptions* options);

}  // namespace accy::detail
