// What the judge reports of one kernel on every device.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <accy/export.hpp>
#include <accy/runtime/call.hpp>
#include <accy/runtime/device.hpp>

namespace accy {

/// One source of code on one device.
struct JudgeRow {
  Device device;
  std::string source{};        ///< `generated`, or the name of a vendor's library.
  std::uint64_t revision = 0;  ///< A hash of the code that ran. Never 0.
  double median_ns = 0;        ///< Of one call, with its arguments already on the device.
  /// The largest difference from the reference, over the largest magnitude in that output.
  double error = 0;
  bool agrees = false;
  std::string disagreement{};  ///< Where it does not agree, the first element that differs.
  double bytes = 0;            ///< As in `Explanation`.
  double operations = 0;
};

/// A device or a back end that gave no measurement.
struct SkippedDevice {
  std::string name;
  std::string reason;
};

/// What decided which rows agree.
enum class Referee : std::uint8_t {
  interpreter,
  sampled_interpreter,  ///< The reference interpreter, on a sample of large outputs.
  largest_group,        ///< The rows themselves, where the interpreter cannot run.
};

struct ACCY_EXPORT Judgement {
  /// The fastest row that agrees. Throws `device_unavailable` if there is none.
  [[nodiscard]] const JudgeRow& fastest() const;

  std::string kernel;
  std::vector<JudgeRow> rows;
  std::vector<SkippedDevice> skipped;
  Referee referee = Referee::interpreter;
};

namespace detail {
ACCY_EXPORT Judgement judge_call(const Call& call);
ACCY_EXPORT Device best_device_for(const Call& call);
}  // namespace detail

}  // namespace accy
