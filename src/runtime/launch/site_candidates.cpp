// The life of a site's candidates: built in the background, tried, then kept or dropped, and remembered either way.
#include <algorithm>

#include "jit/log.hpp"
#include "jit/process/background.hpp"
#include "jit/timeline.hpp"
#include "jit/trace/fields.hpp"
#include "jit/trace/tuner.hpp"
#include "runtime/launch/site.hpp"

namespace accy::detail {
namespace {

constexpr std::size_t most_kept = 8;
constexpr std::size_t most_dropped = 64;
constexpr std::size_t most_successors = 8;
constexpr std::size_t most_code = 64;

/// Adds to a list that forgets its oldest entries. False if it was there.
template <class T>
bool remember(std::vector<T>& list, const T& entry, std::size_t most) {
  if (std::ranges::count(list, entry) != 0) return false;
  if (list.size() >= most) list.erase(list.begin());
  list.push_back(entry);
  return true;
}

}  // namespace

void Site::in_background(std::function<void()> job) {
  jit::run_in_background([self = shared_from_this(), job = std::move(job)] {
    if (const auto alive = self->kernel_.lock()) job();
  });
}

std::string Site::describe(const jit::Assumptions& assumptions) const {
  const std::string schedule = to_string(assumptions.tuning);
  return assumptions.facts.empty() ? schedule
                                   : text(to_string(part_.kernel.signature, assumptions.facts), " with ", schedule);
}

void Site::start(const Sample& sample, const jit::Assumptions& assumptions, Motive motive, std::string reason,
                 const jit::TraceCounters& counters) {
  attempt_ = Attempt{.motive = motive, .tuning = assumptions.tuning};
  const jit::Assumptions rival{assumptions.facts,
                               sample.incumbent != nullptr ? sample.incumbent->assumptions.tuning : generic_tuning_};
  in_background([=, this, arguments = sample.arguments, reason = std::move(reason)] {
    std::shared_ptr<Candidate> candidate;
    bool has_failed = false;
    try {
      const jit::Tuning& tuning = assumptions.tuning;
      const jit::TuningHints hints{std::max(tuning.unroll, 1), {std::max(tuning.tile, 1), 1, 1}};
      auto form =
          std::make_shared<const Form>(part_.kernel, part_.device.driver().compiler(), assumptions.facts,
                                       jit::ExtractionContext{.hot = true, .record = hints, .counters = counters});
      const Recipe recipe{*form, arguments, options_, assumptions};
      const jit::Plan plan = recipe.plan();
      if (motive != Motive::reschedule || !runs_alike(plan, Recipe{*form, arguments, options_, rival}.plan())) {
        auto variant = part_.variant(recipe, plan, text("for ", describe(assumptions), ", since ", reason));
        candidate =
            std::make_shared<Candidate>(Candidate{assumptions, std::move(form), std::move(variant), plan.schedule});
      }
    } catch (const std::exception& error) {
      has_failed = true;
      jit::log(part_.label(), "dropped the variant for ", describe(assumptions),
               ", which could not be built: ", error.what());
    }

    const std::scoped_lock lock(mutex_);
    if (attempt_->is_overruled) return end_attempt();
    attempt_->candidate = candidate;
    ++epoch_;
    if (candidate && motive != Motive::remembered) return;
    end_attempt();
    if (has_failed) {
      remember(unbuilt_, assumptions, most_dropped);
    } else {
      candidate ? keep(candidate) : drop(assumptions);
    }
  });
}

void Site::conclude(const jit::Verdict& verdict) {
  const CandidateRef candidate = attempt_->candidate;
  const bool rescheduled = attempt_->motive == Motive::reschedule;
  const bool wins = rescheduled ? verdict.faster() : !verdict.slower();
  jit::log(part_.label(), wins ? "kept" : "dropped", " the variant for ", describe(candidate->assumptions),
           ": it took ", static_cast<int>(std::lround(verdict.ratio * 100)), "% of the incumbent's time over ",
           verdict.samples, " launches each, where noise is ", static_cast<int>(std::lround(verdict.noise * 100)), "%");
  wins ? keep(candidate) : drop(candidate->assumptions);
  if (wins && rescheduled) {
    best_tuning_ = candidate->assumptions.tuning;
    store_record({part_.kernel.signature.name,
                  best_tuning_,
                  candidate->schedule,
                  verdict.candidate_ns,
                  static_cast<std::int64_t>(verdict.samples),
                  {}});
  }
  end_attempt();
}

void Site::keep(const CandidateRef& candidate) {
  jit::timeline::instant("swap", text("swap ", part_.kernel.signature.name),
                         {{"device", part_.device.name()},
                          {"for", describe(candidate->assumptions)},
                          {"revision", hexadecimal(candidate->variant->revision)}});
  const std::vector<jit::Fact>& facts = candidate->assumptions.facts;
  std::erase_if(kept_, [&](const CandidateRef& kept) { return kept->assumptions.facts == facts; });
  if (kept_.size() == most_kept) {
    const auto oldest = std::ranges::min_element(kept_, {}, [&](const CandidateRef& kept) {
      return std::ranges::find(habit_.kept, kept->assumptions) - habit_.kept.begin();
    });
    jit::log(part_.label(), "evicted the variant for ", describe((*oldest)->assumptions), ": a site keeps ", most_kept);
    std::erase(habit_.kept, (*oldest)->assumptions);
    kept_.erase(oldest);
    ++evictions_;
  }
  const auto assumes_less = [&](const CandidateRef& kept) { return kept->assumptions.facts.size() <= facts.size(); };
  kept_.insert(std::ranges::find_if(kept_, assumes_less), candidate);

  bool is_news = std::ranges::count(habit_.kept, candidate->assumptions) == 0;
  if (is_news) std::erase_if(habit_.kept, [&](const jit::Assumptions& kept) { return kept.facts == facts; });
  remember(habit_.kept, candidate->assumptions, most_kept);
  for (const auto& module : candidate->variant->modules)
    is_news = remember(habit_.code, module->key, most_code) || is_news;
  if (is_news) store_habit();
}

void Site::drop(const jit::Assumptions& assumptions) {
  std::erase(habit_.kept, assumptions);
  remember(habit_.dropped, assumptions, most_dropped);
  store_habit();
}

void Site::end_attempt() {
  attempt_.reset();
  ++epoch_;
}

void Site::overrule(const std::function<bool(const jit::Tuning&)>& is_wrong) {
  std::erase_if(kept_, [&](const CandidateRef& kept) { return is_wrong(kept->assumptions.tuning); });
  std::erase_if(habit_.kept, [&](const jit::Assumptions& kept) { return is_wrong(kept.tuning); });
  if (attempt_ && is_wrong(attempt_->tuning)) {
    attempt_->is_overruled = true;
    if (attempt_->candidate) end_attempt();
  }
  ++epoch_;
}

void Site::note_successor(const jit::Digest& next) {
  const std::scoped_lock lock(mutex_);
  // A full list stays as it is: traffic with no pattern would otherwise rewrite it for ever.
  if (next != key && habit_.successors.size() < most_successors && remember(habit_.successors, next, most_successors))
    store_habit();
}

void Site::note_generic(const Variant& variant) {
  const std::scoped_lock lock(mutex_);
  for (const auto& module : variant.modules) remember(habit_.code, module->key, most_code);
}

void Site::store_habit() {
  jit::run_in_background([key = key, habit = habit_] { jit::save_habit(key, habit); });
}

void Site::store_record(const jit::TuningRecord& record) {
  jit::run_in_background([key = record_key_, record] { jit::save_record(key, record); });
}

void Site::build_generic(const jit::Arguments& arguments) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(building_generic_, true)) return;
  in_background([this, arguments, tuning = generic_tuning_] {
    bool is_built = false;
    try {
      const Recipe recipe{part_.form(), arguments, options_, {{}, tuning}};
      part_.variant(recipe, recipe.plan(), "a new layout is running the stand-in meanwhile");
      is_built = true;
    } catch (const Error& error) {
      jit::log(part_.label(), "a new layout keeps the stand-in, since its variant could not be built: ", error.what());
      // Memory may come free, and the next new shape or thread then tries again. Any other failure would only recur.
      if (error.code() != ErrorCode::out_of_memory) return;
    }
    const std::scoped_lock lock(mutex_);
    building_generic_ = false;
    if (is_built) ++epoch_;
  });
}

void Site::choose_source(bool vendor) {
  const std::scoped_lock lock(mutex_);
  generic_tuning_.vendor = best_tuning_.vendor = vendor;
  std::erase_if(untried_changes_, [&](const jit::Tuning& change) { return vendor || change.vendor; });
  overrule([&](const jit::Tuning& tuning) { return tuning.vendor != vendor; });
}

void Site::adopt(const jit::TuningRecord& record) {
  jit::save_record(record_key_, record);
  const std::scoped_lock lock(mutex_);
  generic_tuning_ = best_tuning_ = record.tuning;
  untried_changes_.clear();
  overrule([&](const jit::Tuning& tuning) { return tuning != record.tuning; });
  store_habit();
}

}  // namespace accy::detail
