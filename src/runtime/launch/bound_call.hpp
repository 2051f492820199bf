// One thread's plans for one exact layout of a call: the generic one, and those of the site's candidates that fit it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "jit/trace/history.hpp"
#include "runtime/launch/call_layout.hpp"
#include "runtime/launch/executable.hpp"
#include "runtime/launch/site.hpp"

namespace accy::detail {

class BoundCall {
 public:
  /// Waits for the generic variant, unless `prepare` has left a stand-in.
  BoundCall(const Call& call, DeviceKernel& part, jit::Arguments arguments, ThreadCounters& counters);

  const CallLayout layout;
  const jit::Fingerprint fingerprint;

  /// Whether this launch is one of the few that are sampled, or the site has news.
  [[nodiscard]] bool needs_attention() { return --countdown_ <= 0 || epoch_ != site_->epoch(); }

  void run(const Call& call, QueueState& queue) { run(choose(call), call, queue); }
  /// `was_predicted` tells whether the kernel's history expected this layout.
  void run_sampled(const Call& call, QueueState& queue, bool was_predicted);

  /// Records the best plan so far. Nothing is counted, timed or put on trial.
  void record(const Call& call, QueueState& queue, Capture& capture);

  /// What `run` runs for this call.
  const Variant& dispatch(const Call& call) {
    const Special* special = choose(call);
    return (special != nullptr ? special->executable : *generic_).variant();
  }

  /// Tells the site that the queue's history expects `next` after this call.
  void precedes(BoundCall& next);

 private:
  struct Special {
    CandidateRef candidate;
    std::vector<jit::ScalarFact> guards;  ///< Its facts about extents are known to hold.
    Executable executable;

    [[nodiscard]] bool admits(std::span<const Bits> scalars) const {
      for (const auto& [scalar, bits] : guards) {
        if (scalars[scalar] != bits) return false;
      }
      return true;
    }
  };

  /// Null for the generic plan.
  Special* choose(const Call& call) { return choose(call.scalars); }
  Special* choose(std::span<const Bits> scalars) {
    for (Special& special : kept_) {
      if (special.admits(scalars)) return &special;
    }
    return nullptr;
  }

  void run(Special* special, const Call& call, QueueState& queue) {
    (special != nullptr ? special->executable : *generic_).run(call, queue);
    ++launches_;
    counters_.launches.raise();
    if (special != nullptr && (!special->candidate->assumptions.facts.empty() || special == trial_.get())) {
      counters_.specialized_launches.raise();
    } else if (site_is_specialized_) {
      counters_.guard_misses.raise();
      countdown_ -= miss_urgency;
    }
  }

  void bind_generic(const jit::Tuning& tuning, std::optional<jit::Plan> default_plan = {});
  std::optional<Special> bind(const CandidateRef& candidate);
  void refresh();
  [[nodiscard]] Sample sample(std::uint64_t launches);
  std::int64_t next_interval();

  /// A miss may mean that the traffic has changed, so it brings the next sample this many launches nearer.
  static constexpr std::int64_t miss_urgency = 15;

  std::int64_t countdown_ = 1;
  std::uint64_t epoch_ = 0;
  std::shared_ptr<Site> site_;
  ThreadCounters& counters_;
  std::uint64_t launches_ = 0;
  bool site_is_specialized_ = false;
  std::vector<Special> kept_;
  std::optional<Executable> generic_;

  DeviceKernel& part_;
  const CheckedOptions& options_;
  jit::Arguments arguments_;
  jit::Fields fields_;
  double work_ = 1;
  std::optional<jit::Tuning> generic_tuning_;  ///< Absent while the stand-in runs.
  std::unique_ptr<Special> trial_;
  std::uint64_t reported_ = 0;
  std::uint32_t predictions_ = 0;  ///< The last 16 samples, one bit each: whether this layout was expected.
  int samples_ = 0;
  std::uint32_t random_;
};

/// The variant that this thread's last launch of the kernel ran, which was of this call and under `specialize = false`.
const Variant& last_variant(const Call& call);

}  // namespace accy::detail
