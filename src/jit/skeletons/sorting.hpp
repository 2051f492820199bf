// What the skeletons that sort have in common: the terms of the sort, and the entries that networks compare.
#pragma once

#include <vector>

#include "jit/skeletons/scope.hpp"

namespace accy::jit {

class SortTerms {
 public:
  explicit SortTerms(const Stage& stage)
      : stage_(stage),
        id_(stage.find(TermKind::sort)),
        key(stage[id_].operands[0]),
        by(stage[id_].operands[1]),
        carried(stage[id_].operands[2]) {}

  /// Gives a scope the results at its column, and works out its stores. `place` may be absent if nothing reads it.
  [[nodiscard]] StoreValues finish(Scope& scope, Value sorted, Value place) const;

 private:
  const Stage& stage_;
  TermId id_;

 public:
  const TermId key;
  const TermId by;       ///< The rank for a network, and the digit for a radix pass.
  const TermId carried;  ///< The place that a radix pass moves with the key, or `no_term`.
};

/// A key's rank and, where it matters, its place in the row, as one or two unsigned words that compare in that order.
using Entry = std::vector<Value>;

class Entries {
 public:
  /// `capacity` elements of scratch memory hold each word, and the keys as they were loaded.
  Entries(Frame& frame, std::int64_t capacity);

  /// Stores the key of a scope with its entry, at `slot`. Where `padding` holds, the entry sorts after all real ones.
  void enter(Scope& scope, Value slot, Value place, Value padding = {}) const;
  [[nodiscard]] Entry load(Value slot) const;
  void store(Value slot, const Entry& entry) const;
  /// Puts two entries in rising order, or where `falling` holds in the other.
  static void order(Entry& a, Entry& b, Value falling = {});
  /// The stores of a scope, given the entry at its column. `slot_of` says where the key of a place was entered.
  [[nodiscard]] StoreValues finish(Scope& scope, const Entry& entry, const std::function<Value(Value)>& slot_of) const;

 private:
  Frame& frame_;
  SortTerms terms_;
  DType key_type_;
  /// Equal integers cannot be told apart, so they need no place unless it is read.
  bool with_places_;
  std::vector<kir::MemoryId> words_;
  kir::MemoryId keys_ = 0;
};

}  // namespace accy::jit
