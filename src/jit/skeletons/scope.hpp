// Emits the terms of a stage at one point of its loops, each at most once.
#pragma once

#include <array>
#include <functional>
#include <unordered_map>
#include <vector>

#include "jit/skeletons/frame.hpp"

namespace accy::jit {

/// The values of a set of stores, computed and not yet written.
using StoreValues = std::vector<std::pair<const Store*, Value>>;

enum class Fetched : std::uint8_t { loads, loads_and_stores };

/// A scope gives positions to some axes. One axis may span the lanes of a vector; terms that do not change along it
/// stay scalars. A scope sees the values of those that it lies in, which must outlive it.
class Scope {
 public:
  /// The outermost scope of a group.
  Scope(Frame& frame, const Share& share);

  /// A scope inside this one, at one position along an axis.
  [[nodiscard]] Scope at(std::size_t axis, Value position) const;
  /// The same at `lanes` positions from `first`, `step` apart. Lanes outside `mask` touch no memory.
  [[nodiscard]] Scope over(std::size_t axis, Value first, int lanes, Value mask = {}, int step = 1) const;
  /// A scope at each of `count` columns from `first`, which is a multiple of `count`. Where all lanes share a load that
  /// is contiguous along the columns, they get its elements from one vector.
  [[nodiscard]] std::vector<Scope> along_run(Value first, int count) const;

  [[nodiscard]] int lanes() const { return lanes_; }

  Value value(TermId term);
  [[nodiscard]] bool has_computed(TermId term) const { return static_cast<bool>(find(term)); }
  /// The value of a position in the narrowest type that holds it.
  Value position(TermId term);
  /// The position in the first lane, if the lanes are consecutive; otherwise absent.
  Value consecutive(TermId position);
  void define(TermId term, Value value) { values_[term] = value; }
  /// The operator of a `scan` term, applied to one value for each member of its tuple. The values may have any lanes,
  /// whatever the scope's; the results all have the most lanes of any.
  std::vector<Value> apply(TermId scan, std::span<const Value> left, std::span<const Value> right);
  /// Computes all that can be known here once `phases` phases are over, so that inner loops need not.
  void hoist(int phases);
  /// Makes the loads of elements that belong to this row alone, and tells the caches that they will not be needed
  /// again.
  void load_rows_for_last_time();

  /// Asks early for the elements of each column that the lanes would find close together, or for those `bytes_ahead` of
  /// them. The point need not exist.
  void prefetch(Fetched which, int bytes_ahead = 0);
  /// The same for one load or store. Unless the point exists, its position must take no loads to work out.
  void prefetch(TermId load);
  void prefetch(const Store& store, int bytes_ahead = 0) { fetch_lanes(store.view, store.position, bytes_ahead); }

  /// The stores that are made, or that are not made, once for each column. Computing every value before writing any is
  /// what lets a stage run in place.
  StoreValues compute_stores(bool per_column);
  void write(const StoreValues& values);

 private:
  /// `first + offset + ramp * lane + varying`.
  struct Address {
    Value first;
    std::int64_t offset = 0;
    std::int64_t ramp = 0;
    Value varying{};

    [[nodiscard]] bool is_consecutive() const { return ramp == 1 && !varying; }
    [[nodiscard]] bool is_scalar() const { return ramp == 0 && !varying; }
  };

  Scope(const Scope& parent, std::size_t axis, Value position);

  [[nodiscard]] Value find(TermId term) const;
  Value evaluate(TermId id);
  Address address(TermId position);
  Value start(const Address& address);
  Value spread(const Address& address);
  Value load(const Term& term, bool streaming = false);
  Value bounded(const Term& term);
  void fetch_lanes(kir::MemoryId view, TermId position, int bytes_ahead);

  // scope_loops.cpp
  /// A scope at the same point, for values that last one step of a loop.
  [[nodiscard]] Scope under(Value mask) const;
  bool hoist_invariants(const Term& loop);
  void run_loop(TermId id);
  void run_counted(const Term& loop, const std::vector<kir::Local>& states);
  void run_while(const Term& loop, const std::vector<kir::Local>& states);
  [[nodiscard]] Scope enter_step(const Term& loop, const std::vector<kir::Local>& states, Value mask) const;
  void finish_step(const Term& loop, const std::vector<kir::Local>& states, Value active);

  Frame& frame_;
  const Scope* parent_ = nullptr;
  std::array<Value, feature_axis + 1> along_;
  AxisSet bound_ = 0;
  std::size_t vector_axis_ = 0;
  int lanes_ = 1;
  int lane_step_ = 1;
  Value mask_;
  std::unordered_map<TermId, Value> values_;
};

}  // namespace accy::jit
