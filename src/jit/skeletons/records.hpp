// A group's way to the ledger: its ticket, the record that it publishes, and those of the others.
#pragma once

#include "jit/skeletons/reducer.hpp"

namespace accy::jit {

class Records {
 public:
  struct Record {
    Value mark;  ///< An i32 below 4. It is 0 until all of the record has arrived.
    Partial parts;
  };

  /// Draws the group's ticket. The whole group must get here together. The parts of a record after the first `exact`
  /// are rounding errors.
  Records(Frame& frame, std::size_t exact);

  /// Stands in for the group's number. Every lower one thus belongs to a group that has started.
  [[nodiscard]] Value ticket() const { return ticket_; }

  /// `mark` is 1 or 2, and a group publishes at most once with each.
  void publish(int mark, const Partial& parts) const;
  /// `like` gives the types of the parts.
  [[nodiscard]] Record read(Value ticket, const Partial& like) const;

 private:
  [[nodiscard]] Value start_of(Value ticket) const;

  kir::Builder& builder_;
  const Ledger& ledger_;
  std::size_t exact_;
  kir::MemoryId memory_;
  Value ticket_;
};

}  // namespace accy::jit
