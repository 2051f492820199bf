// `tune`: the search that a hot site makes by itself, made at once on copies of the arguments.
#include <algorithm>

#include "jit/log.hpp"
#include "jit/trace/tuner.hpp"
#include "runtime/launch/executable.hpp"
#include "runtime/launch/site.hpp"

namespace accy::detail {
namespace {

/// Short launches are timed in batches of about this length.
constexpr double batch_ns = 200e3;
constexpr int longest_batch = 64;

/// A call on memory of its own, with the same alignments and the same overlaps.
class Rehearsal {
 public:
  Rehearsal(const Call& call, const jit::Arguments& arguments, QueueState& queue)
      : call_(call), queue_(queue), buffers_(call.buffers.begin(), call.buffers.end()), results_(call.results.size()) {
    for (std::uint32_t origin = 0; origin < buffers_.size(); ++origin) {
      if (arguments.buffers[origin].origin != origin) continue;
      std::int64_t begin = arguments.buffers[origin].footprint().begin();
      std::int64_t end = begin;
      for (const jit::Layout& layout : arguments.buffers) {
        if (layout.origin != origin) continue;
        begin = std::min(begin, layout.footprint().begin());
        end = std::max(end, layout.footprint().end());
      }
      const jit::Address from = call.buffers[origin].address + begin;
      const auto bytes = static_cast<std::size_t>(end - begin);
      Storage* copy = storage_.emplace_back(allocate(queue, bytes + jit::cache_line)).get();
      const jit::Address to = copy->address() + from % jit::cache_line;
      copies_.push_back({to, from, bytes});
      for (std::size_t k = 0; k < buffers_.size(); ++k) {
        if (arguments.buffers[k].origin != origin) continue;
        if (buffers_[k].storage != nullptr) buffers_[k].storage->read_after_writes(queue);
        buffers_[k].address += to - from;
        buffers_[k].storage = copy;
      }
    }
    call_.buffers = buffers_;
    call_.results = results_;
  }

  /// Undoes what runs in place have done to the values, which could otherwise drift into slow ones.
  void restore() {
    for (const auto& [to, from, bytes] : copies_) {
      if (bytes != 0) queue_.stream().copy(to, from, bytes);
    }
  }

  double nanoseconds(Executable& executable, int launches) {
    const auto start = queue_.stream().mark(true);
    for (int k = 0; k < launches; ++k) {
      executable.run(call_, queue_);
      for (const ResultRef& result : results_) result.storage->release();
    }
    const auto end = queue_.stream().mark(true);
    end->wait();
    return end->nanoseconds_since(*start) / launches;
  }

 private:
  struct Copy {
    jit::Address to;
    jit::Address from;
    std::size_t bytes;
  };

  Call call_;
  QueueState& queue_;
  std::vector<BufferRef> buffers_;
  std::vector<ResultRef> results_;
  std::vector<StorageHandle> storage_;
  std::vector<Copy> copies_;
};

}  // namespace

void tune(const Call& call) {
  const SlowPath slow;
  QueueState& queue = queue_of(call);
  DeviceKernel& part = call.kernel->on(queue.device());
  const jit::Signature& signature = call.kernel->signature;
  const jit::Arguments arguments = arguments_of(call);
  Recipe recipe{part.form(), arguments, options_or_default(call.options)};
  jit::Plan best_plan = recipe.plan();
  // A schedule that the options dictate is not for measurement to change.
  if (best_plan.steps.empty() || recipe.options.reproducible || recipe.options.row_schedule) return;
  const std::shared_ptr<Site> site = part.site(recipe, best_plan);

  Rehearsal rehearsal(call, arguments, queue);
  rehearsal.restore();
  Executable best(signature, best_plan, part.variant(recipe, best_plan, "tune measures the default schedule"));
  rehearsal.nanoseconds(best, 1);
  jit::TuningRecord record{signature.name, {}, best_plan.schedule, rehearsal.nanoseconds(best, 3), 3, {}};
  const int batch = static_cast<int>(std::clamp<double>(batch_ns / std::max(record.median_ns, 1.0), 1, longest_batch));

  for (const jit::Tuning& change : changes_to_try(best_plan.main_step().blueprint.schedule)) {
    recipe.assumptions.tuning = with_change(record.tuning, change);
    jit::Plan plan = recipe.plan();
    if (runs_alike(plan, best_plan)) continue;
    Executable rival(signature, plan, part.variant(recipe, plan, "tune measures another schedule"));
    rehearsal.restore();
    rehearsal.nanoseconds(rival, 1);
    jit::Trial trial;
    std::optional<jit::Verdict> verdict;
    while (!(verdict = trial.verdict())) {
      trial.add(false, rehearsal.nanoseconds(best, batch), 1);
      trial.add(true, rehearsal.nanoseconds(rival, batch), 1);
    }
    jit::log(part.label(), "tune: ", to_string(recipe.assumptions.tuning), " took ",
             static_cast<std::int64_t>(verdict->candidate_ns), " ns, ",
             static_cast<int>(std::lround(verdict->ratio * 1000)) / 10.0, "% of the best so far");
    record.samples = static_cast<std::int64_t>(verdict->samples);
    record.median_ns = verdict->faster() ? verdict->candidate_ns : verdict->candidate_ns / verdict->ratio;
    if (!verdict->faster()) continue;
    record.tuning = recipe.assumptions.tuning;
    record.schedule = plan.schedule;
    best = std::move(rival);
    best_plan = std::move(plan);
  }
  site->adopt(record);
}

}  // namespace accy::detail
