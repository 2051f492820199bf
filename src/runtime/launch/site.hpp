// A site is a kernel on a device under one set of options, at one layout and size class. It is what the trace JIT
// watches: it gathers samples from all threads, decides what to build, and judges what was built.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "jit/store/store.hpp"
#include "jit/trace/stability.hpp"
#include "jit/trace/trial.hpp"
#include "runtime/launch/device_kernel.hpp"

namespace accy::detail {

/// A specialized or rescheduled variant. It does not change once threads can see it.
struct Candidate {
  jit::Assumptions assumptions;
  std::shared_ptr<const Form> form;
  std::shared_ptr<const Variant> variant;
  std::string schedule;  ///< In words.
};

using CandidateRef = std::shared_ptr<const Candidate>;

/// What threads should run at a site.
struct Lineup {
  std::uint64_t epoch = 0;
  jit::Tuning generic_tuning;
  std::vector<CandidateRef> kept;  ///< The one to prefer comes first.
  CandidateRef on_trial;
};

/// What a thread reports of one layout.
struct Sample {
  const jit::Arguments& arguments;
  const jit::Fields& fields;
  std::uint64_t launches = 0;  ///< Since its last report.
  double work = 1;             ///< Of each.
  std::uint64_t shape_confidence = 0;
  const Candidate* incumbent = nullptr;  ///< What such a call runs now; null for the generic variant.
};

/// A launch between two markers. It is read once the device has got there, so nobody waits for it.
struct Timing {
  std::shared_ptr<jit::Marker> start;
  std::shared_ptr<jit::Marker> end;
  double work = 1;
  CandidateRef trial;  ///< The candidate whose trial this is part of, if any.
  bool of_candidate = false;
};

/// What is worth measuring against a plan, in order. A library comes last, to meet the best of the generated code.
std::vector<jit::Tuning> changes_for(const jit::Plan& plan, const CheckedOptions& options);

/// What a sampled launch should do.
enum class Turn : std::uint8_t { untimed, timed, candidate };

class Site : public std::enable_shared_from_this<Site> {
 public:
  /// Reads what earlier runs have stored, and starts to load the code that they ran next.
  static std::shared_ptr<Site> open(DeviceKernel& part, const CheckedOptions& options, const std::string& size_class,
                                    const jit::Plan& plan);
  Site(DeviceKernel& part, const CheckedOptions& options, const std::string& size_class, const jit::Plan& plan);

  const jit::Digest key;

  /// Changes whenever the lineup does.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_.load(std::memory_order_relaxed); }
  Lineup lineup();
  [[nodiscard]] bool speculates() const { return options_.specialize && !options_.reproducible; }

  /// Whether the first launch of a layout should just run the generic variant. A rare shape may never come again, and
  /// is not worth a second plan unless its launch outlasts one. Where most shapes are new, they are what the site runs.
  bool lets_pass(double work);
  /// Takes in a sample, and may start a build. `trial` is the candidate on trial, if the call passes its guards.
  Turn observe(const Sample& sample, const CandidateRef& trial);
  /// It follows a launch whose results belong to the caller, so a failure costs only the timing.
  void add(Timing timing) noexcept;
  /// Starts the build that a call predicted to come next would start.
  void anticipate(const Sample& sample);
  void note_successor(const jit::Digest& next);
  void note_generic(const Variant& variant);
  /// The sampled time of a launch of this size, or 0.
  double nanoseconds(double work);

  /// Builds the generic variant in the background, for a call that is making do with the stand-in.
  void build_generic(const jit::Arguments& arguments);
  /// Takes the result of `tune`, whose generic variant is built.
  void adopt(const jit::TuningRecord& record);
  /// Settles whether products go to a vendor's library, so that no trial will.
  void choose_source(bool vendor);

 private:
  /// Why a candidate is built, which decides what it takes to be kept.
  enum class Motive : std::uint8_t { specialize, reschedule, remembered };
  struct Attempt {
    Motive motive = Motive::specialize;
    jit::Tuning tuning{};
    CandidateRef candidate;     ///< Null while it is being built.
    bool is_overruled = false;  ///< While it was being built.
    jit::Trial trial{};
    int turns = 0;
    int samples_without_turn = 0;
  };

  // These are called with the mutex held.
  bool consider_specializing(const Sample& sample);
  bool consider_rescheduling(const Sample& sample);
  void start(const Sample& sample, const jit::Assumptions& assumptions, Motive motive, std::string reason,
             const jit::TraceCounters& counters = {});
  void read_timings();
  void take_in(const Timing& timing);
  void conclude(const jit::Verdict& verdict);
  void keep(const CandidateRef& candidate);
  void drop(const jit::Assumptions& assumptions);
  void end_attempt();
  /// Gives up the variants with such a tuning: those that are kept or remembered, and the one that is being tried.
  void overrule(const std::function<bool(const jit::Tuning&)>& is_wrong);
  void store_habit();
  void store_record(const jit::TuningRecord& record);

  /// Runs `job` in the background while the kernel still exists.
  void in_background(std::function<void()> job);
  [[nodiscard]] std::string describe(const jit::Assumptions& assumptions) const;

  const std::weak_ptr<KernelState> kernel_;
  DeviceKernel& part_;  ///< Valid while the kernel is.
  const CheckedOptions& options_;
  const jit::RecordKey record_key_;
  std::atomic<std::uint64_t> epoch_{1};

  std::mutex mutex_;
  jit::Stability stability_;
  std::uint64_t hits_ = 0;
  std::uint64_t samples_ = 0;
  std::uint64_t passes_earned_ = 0;  ///< In launches of known layouts.
  std::deque<Timing> timings_;
  double ns_per_work_ = 0;
  double ns_since_speculation_ = 0;
  double ns_since_tuning_ = 0;
  int evictions_ = 0;

  jit::Tuning generic_tuning_;
  jit::Tuning best_tuning_;
  std::deque<jit::Tuning> untried_changes_;
  std::vector<CandidateRef> kept_;
  /// Unlike what lost a trial, these are not stored: the cause, such as a full device, may be gone in the next process.
  std::vector<jit::Assumptions> unbuilt_;
  std::optional<Attempt> attempt_;
  bool building_generic_ = false;
  jit::Habit habit_;
};

}  // namespace accy::detail
