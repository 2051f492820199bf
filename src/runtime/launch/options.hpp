// Options whose text has been parsed.
#pragma once

#include <optional>

#include <accy/runtime/call.hpp>

#include "jit/schedule/schedule.hpp"

namespace accy::detail {

struct CheckedOptions {
  bool specialize = true;
  bool reproducible = false;
  bool vendor_libraries = true;
  std::optional<jit::ScheduleText> scan_schedule{};
  std::optional<jit::ScheduleText> row_schedule{};
  bool forces_vendor = false;  ///< For the judge.
  /// Equal exactly for equal options.
  std::string key{};

  [[nodiscard]] bool allows_vendor() const { return vendor_libraries && !reproducible; }
  /// A schedule that the options dictate is not for measurement to change.
  [[nodiscard]] bool allows_tuning() const { return !reproducible && !row_schedule && !scan_schedule; }
};

const CheckedOptions& options_or_default(const CheckedOptions* options);
/// The same without specialization, and with generated code alone or else with a library wherever one can be used.
const CheckedOptions* for_one_source(CheckedOptions options, bool vendor);

}  // namespace accy::detail
