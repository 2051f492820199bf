// A plan joined to its code: a command list that a launch replays with new addresses and scalars.
#pragma once

#include <memory>
#include <vector>

#include "jit/commands.hpp"
#include "jit/timeline.hpp"
#include "runtime/launch/device_kernel.hpp"
#include "runtime/storage.hpp"

namespace accy::detail {

struct Capture;

/// It writes each launch's arguments into itself, so only one thread may use it.
class Executable {
 public:
  Executable(const jit::Signature& signature, const jit::Plan& plan, std::shared_ptr<const Variant> variant);

  /// Allocates all that it needs before it writes anything.
  void run(const Call& call, QueueState& queue);
  /// Gives the call its results, and the capture the commands that fill them.
  void record(const Call& call, QueueState& queue, Capture& capture);

  [[nodiscard]] const Variant& variant() const { return *variant_; }

 private:
  struct Patch {
    std::uint32_t word;
    std::uint32_t source;
    std::uint64_t offset;
  };
  struct Step {
    jit::LaunchCommand command;
    std::vector<Patch> patches;
  };
  struct Result {
    jit::Extents shape;
    std::size_t bytes;
  };

  void hand_over(const Call& call, std::span<StorageHandle> results) const;
  void patch(Step& step) const;
  void run_allocating(const Call& call, QueueState& queue, bool is_watched);
  void run_overlapping(const Call& call, jit::Stream& stream);
  void run_steps(jit::Stream& stream);
  void run_step(Step& step, jit::Stream& stream);
  void run_traced(QueueState& queue);
  void run_watched(const Call& call, QueueState& queue, std::span<const StorageHandle> results);

  std::shared_ptr<const Variant> variant_;
  std::vector<Step> steps_;
  std::vector<Result> results_;
  std::size_t temporary_bytes_;
  bool is_watched_ = false;  ///< A step may fault, or launches are traced.
  bool takes_second_half_ = false;
  std::shared_ptr<const std::string> fault_name_;                    ///< The kernel's name, if a step may fault.
  std::vector<std::uint8_t> written_;                                ///< For each buffer that the caller gives.
  std::vector<std::uint64_t> sources_;                               ///< What patches add to their words.
  std::vector<std::shared_ptr<const jit::timeline::Label>> labels_;  ///< For each step, if launches are traced.
};

}  // namespace accy::detail
