// The CPU's scatter. A task adds either to bins of its own or to a part of the target that it owns, so nothing is
// atomic, and each element gets its values in a fixed order.
#include "jit/schedule/scatters.hpp"
#include "jit/skeletons/accumulator.hpp"
#include "jit/skeletons/skeletons.hpp"

namespace accy::jit {
namespace {

constexpr int prefetch_bytes = 8192;

class CoreScatter {
 public:
  explicit CoreScatter(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        schedule_(frame.schedule),
        store_(frame.stage.stores[0]),
        share_(frame.share()),
        owned_(schedule_.scatter.route == Route::owned),
        target_(Accumulator::target(frame)),
        sums_(owned_ ? target_ : Accumulator::bins(frame)),
        copies_(schedule_.scatter.copies),
        pitch_(std::int64_t{schedule_.tile} + 1),
        by_rows_(scatters_whole_rows(frame.stage)) {}

  void build() {
    Scope group(frame_, share_);
    group.hoist(0);
    const Value extent = frame_.size(store_.extent);
    for (int copy = 0; copy < copies_ && !owned_; ++copy)
      builder_.for_(frame_.index(0), extent, 1, [&](Value bin) { sums_.clear(bin + copy * pitch_); });
    builder_.for_(share_.row_begin, share_.row_end, 1, [&](Value position) {
      Scope row = group.at(row_axis, position);
      row.hoist(0);
      by_rows_ ? add_row(row, position) : add_points(row);
    });
    if (owned_) return;
    builder_.for_(frame_.index(0), extent, 1, [&](Value bin) {
      Value total = sums_.load(bin);
      for (int copy = 1; copy < copies_; ++copy) total = total + sums_.load(bin + copy * pitch_);
      deliver_bin(frame_, group, target_, bin, total);
    });
  }

 private:
  /// Whether this task adds what goes to a position.
  Value takes(Value position, Value allowed) {
    if (!owned_) return allowed;
    const Value part = frame_.size(store_.extent);
    return allowed & (builder_.cast(position - share_.batch * part, DType::u64) < builder_.cast(part, DType::u64));
  }

  using Visit = std::function<void(Scope&, int first)>;

  void sweep_singly(const Scope& row, Value begin, Value end, const Visit& visit) {
    builder_.for_(begin, end, 1, [&](Value column) {
      Scope scope = row.at(column_axis, column);
      visit(scope, 0);
    });
  }

  /// Visits whole steps, and then single columns. `first` counts the columns of the step before the scope's.
  void sweep(const Scope& row, Value begin, Value end, const Visit& visit) {
    const int step = schedule_.lanes * schedule_.unroll;
    const Value whole = begin + ((end - begin) & -step);
    builder_.for_(begin, whole, step, [&](Value column) {
      for (int first = 0; first < step; first += schedule_.lanes) {
        Scope scope = row.over(column_axis, column + first, schedule_.lanes);
        visit(scope, first);
      }
    });
    if (step > 1) sweep_singly(row, whole, end, visit);
  }

  void add_row(const Scope& row, Value number) {
    Scope start = row.at(column_axis, frame_.index(0));
    const Contribution to(frame_, start);
    const Value copy = (number & (copies_ - 1)) * pitch_;
    const Visit add = [&](Scope& scope, int /*first*/) {
      const Value first = scope.lanes() > 1 ? scope.consecutive(store_.position) : scope.position(store_.position);
      sums_.add(copy + builder_.cast(first, frame_.index_type),
                builder_.splat(Contribution::value(frame_, scope), scope.lanes()));
    };
    if (!owned_) return builder_.if_(to.allowed, [&] { sweep(row, share_.column_begin, share_.column_end, add); });

    // Rows may overlap, so one that straddles two parts is divided between their owners.
    const Value part = frame_.size(store_.extent);
    const Value before_part = share_.batch * part - to.position;
    const Value begin = maximum(before_part, share_.column_begin);
    const Value end = minimum(before_part + part, share_.column_end);
    builder_.if_(to.allowed & (begin < end), [&] {
      const Value aligned = minimum((begin + (schedule_.lanes - 1)) & -schedule_.lanes, end);
      if (schedule_.lanes > 1) sweep_singly(row, begin, aligned, add);
      sweep(row, aligned, end, add);
    });
  }

  void add_lanes(Scope& scope, int first) {
    const Contribution to(frame_, scope);
    if (scope.lanes() > 1) (void)Contribution::value(frame_, scope);
    for (int lane = 0; lane < scope.lanes(); ++lane) {
      const Value position = lane_of(to.position, lane);
      builder_.if_(takes(position, lane_of(to.allowed, lane)), [&] {
        sums_.add(position + (first + lane) % copies_ * pitch_, lane_of(Contribution::value(frame_, scope), lane));
      });
    }
  }

  /// Checks a whole step as one vector, which leaves each of its columns only a load and an addition.
  void add_checked_steps(const Scope& row) {
    const int step = schedule_.unroll;
    const Value whole = share_.column_begin + ((share_.column_end - share_.column_begin) & -step);
    const auto add_singly = [&](Value begin, Value end) {
      sweep_singly(row, begin, end, [&](Scope& scope, int first) { add_lanes(scope, first); });
    };
    builder_.for_(share_.column_begin, whole, step, [&](Value column) {
      Scope all = row.over(column_axis, column, step);
      // The stores to the bins fill the core's window, and so keep it from running ahead to later loads by itself.
      all.prefetch(Fetched::loads, prefetch_bytes);
      builder_.if_(
          builder_.any_lane(~Contribution::holds(frame_, all)), [&] { add_singly(column, column + step); },
          [&] {
            for (int k = 0; k < step; ++k) {
              Scope scope = row.at(column_axis, column + k);
              const Value position = builder_.cast(scope.position(store_.position), frame_.index_type);
              sums_.add(position + k % copies_ * pitch_, Contribution::value(frame_, scope));
            }
          });
    });
    add_singly(whole, share_.column_end);
  }

  void add_points(const Scope& row) {
    if (!owned_ && schedule_.lanes == 1) return add_checked_steps(row);
    sweep(row, share_.column_begin, share_.column_end, [&](Scope& scope, int first) { add_lanes(scope, first); });
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Schedule& schedule_;
  const Store& store_;
  Share share_;
  bool owned_;
  Accumulator target_;
  Accumulator sums_;
  int copies_;
  std::int64_t pitch_;  ///< From one copy of the bins to the next.
  bool by_rows_;
};

}  // namespace

void build_cpu_scatter(Frame& frame) { CoreScatter(frame).build(); }

}  // namespace accy::jit
