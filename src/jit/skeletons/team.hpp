// The threads of a GPU group that share a row, and how they combine their partial results.
#pragma once

#include <map>

#include "jit/skeletons/chunks.hpp"
#include "jit/skeletons/reducer.hpp"

namespace accy::jit {

/// Members are neighbouring threads when vectors run along a row. When they run across rows, the teams interleave.
class Team {
 public:
  explicit Team(Frame& frame);

  /// This thread's place in its team, and the team's in the group.
  [[nodiscard]] Value member() const { return member_; }
  [[nodiscard]] Value slot() const { return slot_; }

  /// The team's row, or vector of rows. A team past the last row repeats it and is not valid, since its threads must
  /// still meet the others at barriers.
  [[nodiscard]] Chunk enter_row(const Scope& group, const Share& share) const;

  /// The consecutive columns that a member takes together.
  [[nodiscard]] int run() const;
  /// A member's runs of one step, from the column `first` on. Members take turns.
  [[nodiscard]] std::vector<Chunk> enter_step(const Scope& row, const Share& share, Value first, int runs,
                                              bool may_pass_end) const;

  /// Gives every member the combination of all members' partial results. The whole group must get here together.
  Partial reduce(const Reducer& reducer, Partial partial);

 private:
  Partial exchange(const Reducer& reducer, const Partial& partial, int span, int count);

  Frame& frame_;
  int stride_;  ///< Between the thread numbers of consecutive members.
  Value member_;
  Value slot_;
  /// By element type and part. Each has an element for each thread.
  std::map<std::pair<DType, std::size_t>, kir::MemoryId> mailboxes_;
  bool mailboxes_in_use_ = false;
};

}  // namespace accy::jit
