// Watches a site: counts, times, and decides when a specialization or another schedule is worth its compilation.
#include "runtime/launch/site.hpp"

#include <algorithm>
#include <new>

#include "jit/log.hpp"
#include "jit/process/background.hpp"
#include "jit/trace/fields.hpp"
#include "jit/trace/tuner.hpp"
#include "runtime/launch/prefetch.hpp"

namespace accy::detail {
namespace {

constexpr std::size_t most_unread_timings = 32;
/// A trial whose guards have not held for this many samples is given up, so that another may start.
constexpr int patience = 256;
/// The share of a site's time that is taken to be lost by staying generic, or under an untuned schedule.
constexpr double least_loss = 0.05;
constexpr double promising_loss = 0.5;
/// A shorter launch is mostly overhead, which no schedule changes.
constexpr double shortest_tuned_ns = 10'000;
constexpr double longest_passing_ns = 50'000;
constexpr std::uint64_t launches_for_a_pass = 4;
constexpr std::uint64_t most_passes = 512;

jit::RecordKey record_key_of(const DeviceKernel& part, const std::string& size_class) {
  return {part.device.profile().identity, part.device.profile().driver, jit::to_hex(part.kernel.digest()), size_class};
}

}  // namespace

std::vector<jit::Tuning> changes_for(const jit::Plan& plan, const CheckedOptions& options) {
  std::vector<jit::Tuning> changes = changes_to_try(plan.main_step().blueprint);
  if (plan.multiplies && options.allows_vendor()) changes.push_back({.vendor = true});
  return changes;
}

Site::Site(DeviceKernel& part, const CheckedOptions& options, const std::string& size_class, const jit::Plan& plan)
    : key(jit::digest_of({jit::build_identity(), part.device.profile().identity, part.device.profile().driver,
                          jit::bytes_of(part.kernel.digest()), size_class, options.key, plan.key})),
      kernel_(part.kernel.weak_from_this()),
      part_(part),
      options_(options),
      record_key_(record_key_of(part, size_class)),
      stability_(extent_field_count(part.kernel.signature)) {
  if (options.reproducible) return;
  if (const auto record = jit::find_record(record_key_)) {
    generic_tuning_ = best_tuning_ = record->tuning;
    jit::log(part.label(), "size class ", size_class, " has a tuning record: ", to_string(record->tuning));
  } else if (!plan.steps.empty() && options.allows_tuning()) {
    const std::vector<jit::Tuning> changes = changes_for(plan, options);
    untried_changes_.assign(changes.begin(), changes.end());
  }
}

std::shared_ptr<Site> Site::open(DeviceKernel& part, const CheckedOptions& options, const std::string& size_class,
                                 const jit::Plan& plan) {
  auto site = std::make_shared<Site>(part, options, size_class, plan);
  if (auto habit = site->speculates() ? jit::load_habit(site->key) : std::nullopt) {
    site->habit_ = std::move(*habit);
    jit::run_in_background([&device = part.device, key = site->key] { prefetch_from(device, key); });
  }
  return site;
}

Lineup Site::lineup() {
  const std::scoped_lock lock(mutex_);
  return {epoch(), generic_tuning_, kept_, attempt_ ? attempt_->candidate : nullptr};
}

double Site::nanoseconds(double work) {
  const std::scoped_lock lock(mutex_);
  return ns_per_work_ * work;
}

bool Site::lets_pass(double work) {
  const std::scoped_lock lock(mutex_);
  if (passes_earned_ < launches_for_a_pass || ns_per_work_ * work > longest_passing_ns) return false;
  passes_earned_ -= launches_for_a_pass;
  return true;
}

Turn Site::observe(const Sample& sample, const CandidateRef& trial) {
  const std::scoped_lock lock(mutex_);
  read_timings();
  hits_ += sample.launches;
  ++samples_;
  passes_earned_ = std::min(passes_earned_ + sample.launches - 1, most_passes * launches_for_a_pass);
  const double spent = ns_per_work_ * sample.work * static_cast<double>(sample.launches);
  ns_since_speculation_ += spent;
  ns_since_tuning_ += spent;
  stability_.add(sample.fields);

  const bool can_time = timings_.size() < most_unread_timings;
  if (attempt_ && attempt_->candidate) {
    if (trial == attempt_->candidate) {
      attempt_->samples_without_turn = 0;
      return !can_time ? Turn::untimed : attempt_->turns++ % 2 == 0 ? Turn::candidate : Turn::timed;
    }
    if (++attempt_->samples_without_turn > patience) {
      jit::log(part_.label(), "dropped the variant for ", describe(attempt_->candidate->assumptions),
               ": such calls stopped coming before it could be timed");
      end_attempt();
    }
  }
  if (!attempt_ && !consider_specializing(sample)) consider_rescheduling(sample);
  // The first launch pays for cold caches and fresh pages.
  return can_time && hits_ > 1 && (samples_ <= 8 || samples_ % 8 == 0) ? Turn::timed : Turn::untimed;
}

void Site::add(Timing timing) noexcept try {
  const std::scoped_lock lock(mutex_);
  timings_.push_back(std::move(timing));
  read_timings();
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
}

void Site::read_timings() {
  for (; !timings_.empty(); timings_.pop_front()) {
    try {
      if (!timings_.front().end->reached()) return;
      take_in(timings_.front());
    } catch (const Error& error) {
      jit::log(part_.label(), "a timing is lost: ", error.what());
    }
  }
}

void Site::take_in(const Timing& timing) {
  const double nanoseconds = timing.end->nanoseconds_since(*timing.start);
  // A time may be stretched by anything else that the machine did, so the estimate falls fast and rises slowly.
  const double rate = nanoseconds / timing.work;
  if (!timing.of_candidate) ns_per_work_ = ns_per_work_ == 0 ? rate : std::min(ns_per_work_ * 1.25, rate);
  if (!timing.trial || !attempt_ || timing.trial != attempt_->candidate) return;
  attempt_->trial.add(timing.of_candidate, nanoseconds, timing.work);
  if (const auto verdict = attempt_->trial.verdict()) conclude(*verdict);
}

void Site::anticipate(const Sample& sample) {
  const std::shared_ptr<KernelState> alive = kernel_.lock();
  if (!alive || !speculates()) return;
  std::unique_lock lock(mutex_);
  if (attempt_ || !consider_specializing(sample)) return;
  lock.unlock();
  part_.count_prefetch();
}

bool Site::consider_specializing(const Sample& sample) {
  const std::vector<jit::Fact> none;
  const std::vector<jit::Fact>& assumed = sample.incumbent != nullptr ? sample.incumbent->assumptions.facts : none;
  const auto is_in_use = [&](const std::vector<jit::Fact>& facts) {
    return std::ranges::any_of(kept_, [&](const CandidateRef& kept) { return kept->assumptions.facts == facts; });
  };
  for (const jit::Assumptions& remembered : habit_.kept) {
    if (remembered.facts.size() <= assumed.size() || !holds(remembered.facts, sample.fields) ||
        is_in_use(remembered.facts) || std::ranges::count(unbuilt_, remembered) != 0)
      continue;
    start(sample, remembered, Motive::remembered, "it was kept before");
    return true;
  }

  const jit::Proposal proposal = stability_.propose(sample.fields, sample.shape_confidence);
  jit::Assumptions wanted{new_facts(part_.kernel.signature, proposal.facts), best_tuning_};
  // What promises most comes first and by itself, so that one variant serves many shapes.
  const std::vector<jit::Fact> core = without_long_extents(part_.kernel.signature, wanted.facts);
  std::vector<jit::Fact> gained = core;
  std::erase_if(gained, [&](const jit::Fact& fact) { return std::ranges::count(assumed, fact) != 0; });
  const bool promising = are_promising(part_.kernel.program, gained);
  if (promising) wanted.facts = core;
  if (wanted.facts.size() <= assumed.size() || is_in_use(wanted.facts) ||
      std::ranges::count(habit_.dropped, wanted.facts, &jit::Assumptions::facts) != 0 ||
      std::ranges::count(unbuilt_, wanted.facts, &jit::Assumptions::facts) != 0) {
    return false;
  }
  // Each eviction doubles the price, so that traffic with more habits than there are places settles down.
  const double price = std::ldexp(part_.compile_ns(), std::min(evictions_, 10));
  const double loss = promising ? promising_loss : least_loss;
  const jit::TraceCounters counters{hits_, proposal.confidence, static_cast<std::uint64_t>(price),
                                    static_cast<std::uint64_t>(ns_since_speculation_ * loss)};
  if (!should_speculate(counters)) return false;
  stability_.note_specialized(wanted.facts);
  start(sample, wanted, Motive::specialize,
        text("this held in ", proposal.confidence / 100, "% of the launches sampled from ", hits_, ", which took ",
             static_cast<std::int64_t>(ns_since_speculation_ / 1e6), " ms"),
        counters);
  ns_since_speculation_ = 0;
  return true;
}

bool Site::consider_rescheduling(const Sample& sample) {
  if (untried_changes_.empty() || ns_per_work_ * sample.work < shortest_tuned_ns ||
      ns_since_tuning_ * least_loss <= part_.compile_ns()) {
    return false;
  }
  const jit::Assumptions wanted{
      sample.incumbent != nullptr ? sample.incumbent->assumptions.facts : std::vector<jit::Fact>{},
      with_change(best_tuning_, untried_changes_.front())};
  untried_changes_.pop_front();
  if (std::ranges::count(habit_.dropped, wanted) != 0) return false;
  start(sample, wanted, Motive::reschedule, "the site is hot enough to try another schedule");
  ns_since_tuning_ = 0;
  return true;
}

}  // namespace accy::detail
