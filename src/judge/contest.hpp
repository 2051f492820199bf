// Runs one call on one device, on copies of its arguments, through the launch path that users take.
#pragma once

#include <optional>
#include <vector>

#include <accy/runtime/memory.hpp>
#include <accy/runtime/queue.hpp>

#include "jit/store/measurements.hpp"
#include "judge/verdict.hpp"
#include "runtime/launch/replica.hpp"

namespace accy::judging {

class Contest {
 public:
  /// Uploads the arguments of `on_host`, which must outlive this.
  Contest(const Call& on_host, const Device& device);

  /// From one run on fresh copies.
  Outputs outputs(const CheckedOptions& options, const std::vector<SampledBuffer>& checked);

  /// Without `agrees`. The source and the revision are those of the code that the timed launches ran.
  std::pair<std::string, jit::Measurement> measure(const CheckedOptions& options);

 private:
  [[nodiscard]] TensorRef tensor(std::uint32_t buffer);
  /// Fills an output with all ones, so that code which leaves it alone cannot pass for right.
  void spoil(std::uint32_t buffer);
  std::vector<StorageHandle> run_once();

  Queue queue_;
  QueueScope scope_;
  std::optional<Replica> uploaded_;
  std::optional<Replica> working_;
  jit::Arguments arguments_;
  std::int64_t strides_[max_rank] = {};  ///< Of the last result that `tensor` gave.
};

/// Times copies between the host and the device, and notes their rates.
void measure_transfers(const Device& device);

}  // namespace accy::judging
