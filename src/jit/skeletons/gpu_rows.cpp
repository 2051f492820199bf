// The GPU's row pipeline: a team of threads takes each row through every phase of reductions, then stores it.
//
// A resident row is one step, whose scopes last through all phases, so what they load or compute stays in registers.
// A longer row is swept once for each phase.
#include <algorithm>

#include "jit/skeletons/chunks.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/team.hpp"

namespace accy::jit {
namespace {

class Rows {
 public:
  explicit Rows(Frame& frame)
      : frame_(frame),
        schedule_(frame.schedule),
        share_(frame.share()),
        team_(frame),
        row_lanes_(schedule_.across ? schedule_.lanes : 1),
        run_(team_.run()),
        group_(frame, share_),
        row_(team_.enter_row(group_, share_)) {}

  void build() {
    if (schedule_.resident)
      resident_ = enter_step(share_.column_begin + team_.member() * run_, schedule_.unroll, schedule_.ragged);
    const int phases = frame_.stage.phase_count();
    for (int phase = 0; phase < phases; ++phase) reduce(phase);
    row_.scope.hoist(phases);

    if (frame_.stage.has_column_stores()) {
      sweep([&](std::vector<Chunk>& chunks) { store_chunks(frame_, chunks, true, row_.valid); });
    }
    std::vector<Chunk> once{{row_.scope, equal(team_.member(), 0)}};
    store_chunks(frame_, once, false, row_.valid);
  }

 private:
  std::vector<Chunk> enter_step(Value first, int count, bool may_pass_end) {
    return team_.enter_step(row_.scope, share_, first, count, may_pass_end);
  }

  void sweep(const std::function<void(std::vector<Chunk>&)>& body) {
    if (schedule_.resident) return body(resident_);
    kir::Builder& builder = frame_.builder;
    const Value whole = share_.column_end & -run_;
    const kir::Local next = builder.local(share_.column_begin + team_.member() * run_);
    const auto steps_of = [&](int count) {
      const int stride = schedule_.team * run_;
      builder.while_([&] { return next.get() + (count - 1) * stride < whole; },
                     [&] {
                       const Value first = next.get();
                       std::vector<Chunk> chunks = enter_step(first, count, false);
                       body(chunks);
                       next.set(first + count * stride);
                     });
    };
    const int runs = schedule_.across ? schedule_.unroll / run_ : schedule_.unroll;
    steps_of(runs);
    if (runs > 1) steps_of(1);
    if (!schedule_.ragged) return;
    builder.for_(whole + team_.member(), share_.column_end, schedule_.team, [&](Value column) {
      std::vector<Chunk> last{{row_.scope.at(column_axis, column)}};
      body(last);
    });
  }

  void reduce(int phase) {
    row_.scope.hoist(phase);
    const std::vector<Reducer> reducers = reducers_of(frame_, phase);
    const auto of_step = [&](const Reducer& reducer, std::vector<Chunk>& chunks) {
      if (schedule_.across && reducer.sums_products()) {
        Partial sum = reducer.element(chunks.front().scope, chunks.front().valid);
        for (std::size_t k = 1; k < chunks.size(); ++k) sum = reducer.take(sum, chunks[k].scope, chunks[k].valid);
        return sum;
      }
      return reducer.over(chunks, row_lanes_);
    };

    std::vector<Partial> own;
    if (schedule_.resident) {
      for (const Reducer& reducer : reducers) own.push_back(of_step(reducer, resident_));
    } else {
      const auto totals = carry(reducers, [&](const Reducer& reducer) { return reducer.start_total(row_lanes_); });
      sweep([&](std::vector<Chunk>& chunks) {
        for (std::size_t k = 0; k < reducers.size(); ++k) {
          totals[k].set(reducers[k].add_to_total(totals[k].get(), of_step(reducers[k], chunks)));
        }
      });
      for (std::size_t k = 0; k < reducers.size(); ++k) own.push_back(reducers[k].finish_total(totals[k].get()));
    }
    for (std::size_t k = 0; k < reducers.size(); ++k) {
      row_.scope.define(reducers[k].term(), reducers[k].result(team_.reduce(reducers[k], own[k])));
    }
  }

  Frame& frame_;
  const Schedule& schedule_;
  Share share_;
  Team team_;
  int row_lanes_;
  int run_;
  Scope group_;
  Chunk row_;
  std::vector<Chunk> resident_;
};

}  // namespace

void build_gpu_rows(Frame& frame) { frame.schedule.tile != 0 ? build_short_rows(frame) : Rows(frame).build(); }

}  // namespace accy::jit
