// Reduces by shuffles as far as a subgroup reaches, and through shared memory beyond it.
#include "jit/skeletons/team.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace accy::jit {
namespace {

/// The most results that a thread reads in one round.
constexpr int widest_round = 16;

Value each_lane(Value vector, const std::function<Value(Value)>& change) {
  std::vector<Value> lanes(vector.lanes());
  for (int lane = 0; lane < vector.lanes(); ++lane) lanes[lane] = change(vector.builder->extract(vector, lane));
  return vector.builder->pack(lanes);
}

}  // namespace

Team::Team(Frame& frame)
    : frame_(frame), stride_(frame.schedule.across ? frame.schedule.threads / frame.schedule.team : 1) {
  const Schedule& schedule = frame.schedule;
  const int inner = schedule.across ? stride_ : schedule.team;
  const Value high = inner == schedule.threads ? frame.index(0) : frame.divide(frame.thread(), {inner});
  const Value low = inner == 1 ? frame.index(0) : frame.thread() - high * inner;
  member_ = schedule.across ? high : low;
  slot_ = schedule.across ? low : high;
}

Chunk Team::enter_row(const Scope& group, const Share& share) const {
  const Schedule& schedule = frame_.schedule;
  const int lanes = schedule.across ? schedule.lanes : 1;
  Value row = share.row_begin + slot_ * lanes;
  Value valid;
  if (schedule.team != schedule.threads) {
    valid = row < share.row_end;
    row = minimum(row, share.row_end - lanes);
  }
  return {schedule.across ? group.over(row_axis, row, lanes) : group.at(row_axis, row), valid};
}

Partial Team::reduce(const Reducer& reducer, Partial partial) {
  const int members = frame_.schedule.team;
  int span = 1;  // Runs of this many members already agree.
  for (; span < members && span * stride_ < frame_.schedule.subgroup; span *= 2) {
    partial = reducer.combine(partial, each_part(partial, [&](Value part) {
                                return each_lane(
                                    part, [&](Value lane) { return frame_.builder.shuffle_xor(lane, span * stride_); });
                              }));
  }
  for (; span < members; span *= widest_round) {
    partial = exchange(reducer, partial, span,
                       static_cast<int>(std::min<std::int64_t>(divide_up(members, span), widest_round)));
  }
  return partial;
}

/// Combines `count` neighbouring runs of `span` members.
Partial Team::exchange(const Reducer& reducer, const Partial& partial, int span, int count) {
  kir::Builder& builder = frame_.builder;
  const int members = frame_.schedule.team;
  const Value first_member = member_ & -(span * widest_round);
  const Value team_start = frame_.thread() - member_ * stride_;
  std::vector<kir::MemoryId> boxes;
  for (std::size_t k = 0; k < partial.size(); ++k) {
    const auto [entry, is_new] = mailboxes_.try_emplace({partial[k].element(), k});
    if (is_new) entry->second = frame_.scratch(partial[k].element(), frame_.schedule.threads);
    boxes.push_back(entry->second);
  }

  std::vector<std::vector<Value>> lanes(partial.size());
  for (int lane = 0; lane < partial[0].lanes(); ++lane) {
    if (std::exchange(mailboxes_in_use_, true)) builder.barrier();
    for (std::size_t k = 0; k < partial.size(); ++k)
      builder.store(boxes[k], frame_.thread(), builder.extract(partial[k], lane));
    builder.barrier();

    std::vector<Partial> runs;
    for (int run = 0; run < count; ++run) {
      const Value member = first_member + run * span;
      const bool may_be_missing = members > span * widest_round && members % (span * widest_round) != 0;
      const Value from = team_start + (may_be_missing ? minimum(member, members - 1) : member) * stride_;
      Partial theirs;
      for (const kir::MemoryId box : boxes) theirs.push_back(builder.load(box, from));
      runs.push_back(reducer.or_identity(theirs, may_be_missing ? member < members : Value{}));
    }
    const Partial combined = reducer.combine(std::move(runs));
    for (std::size_t k = 0; k < partial.size(); ++k) lanes[k].push_back(combined[k]);
  }
  Partial result;
  for (const std::vector<Value>& part : lanes) result.push_back(builder.pack(part));
  return result;
}

}  // namespace accy::jit
