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

int Team::run() const { return frame_.schedule.across ? std::max(frame_.schedule.depth, 1) : frame_.schedule.lanes; }

std::vector<Chunk> Team::enter_step(const Scope& row, const Share& share, Value first, int runs,
                                    bool may_pass_end) const {
  std::vector<Chunk> chunks;
  for (int k = 0; k < runs; ++k) {
    const Value wanted = first + k * frame_.schedule.team * run();
    const Value column = may_pass_end ? minimum(wanted, share.column_end - run()) : wanted;
    const Value valid = may_pass_end ? wanted < share.column_end : Value{};
    if (!frame_.schedule.across) {
      chunks.push_back({row.over(column_axis, column, run()), valid});
      continue;
    }
    for (Scope& scope : row.along_run(column, run())) chunks.push_back({std::move(scope), valid});
  }
  return chunks;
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

  // Of the members of a run, which agree, each can post another lane.
  const int all_lanes = partial[0].lanes();
  const int together = members % span == 0 ? std::min(all_lanes, span) : 1;
  const Value place = member_ & (together - 1);
  const auto box_of = [&](Value member) { return member * stride_ + team_start * together; };
  std::vector<std::vector<Value>> lanes(partial.size());
  for (int first = 0; first < all_lanes; first += together) {
    if (std::exchange(mailboxes_in_use_, true)) builder.barrier();
    for (std::size_t k = 0; k < partial.size(); ++k) {
      Value posted = builder.extract(partial[k], first);
      for (int lane = 1; lane < together; ++lane)
        posted = where(equal(place, lane), builder.extract(partial[k], first + lane), posted);
      builder.store(boxes[k], box_of(member_ - place) + place, posted);
    }
    builder.barrier();

    std::vector<Partial> runs;
    for (int run = 0; run < count; ++run) {
      const Value member = first_member + run * span;
      const bool may_be_missing = members > span * widest_round && members % (span * widest_round) != 0;
      const Value from = box_of(may_be_missing ? minimum(member, members - together) : member);
      Partial theirs;
      for (std::size_t k = 0; k < partial.size(); ++k) {
        const int bytes = std::min(together * size_of(partial[k].element()), 16);
        theirs.push_back(builder.load(boxes[k], from, together, {}, {.alignment = bytes}));
      }
      runs.push_back(reducer.or_identity(theirs, may_be_missing ? member < members : Value{}));
    }
    const Partial combined = reducer.combine(std::move(runs));
    for (std::size_t k = 0; k < partial.size(); ++k) {
      for (int lane = 0; lane < together; ++lane) lanes[k].push_back(builder.extract(combined[k], lane));
    }
  }
  Partial result;
  for (const std::vector<Value>& part : lanes) result.push_back(builder.pack(part));
  return result;
}

}  // namespace accy::jit
