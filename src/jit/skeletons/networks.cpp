// Bitonic sorting networks for short rows. Entries that hold their places never tie, which makes the sort stable.
#include <algorithm>
#include <bit>

#include "jit/schedule/sorts.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/sorting.hpp"

namespace accy::jit {
namespace {

/// The bits of a slot's number in which the entries of one thread differ.
constexpr int window = std::countr_zero(unsigned{network_keys});

/// A group's rows lie end to end in shared memory, each padded to a power of two. In each round a thread takes entries
/// whose slots differ in a few neighbouring bits, and makes all the exchanges along those bits in its registers.
class GroupNetwork {
 public:
  explicit GroupNetwork(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        schedule_(frame.schedule),
        length_bits_(std::countr_zero(static_cast<unsigned>(schedule_.tile))),
        thread_(builder_.thread_id()),
        entries_(frame, std::int64_t{schedule_.threads} * (network_keys + 1)),
        share_(frame.share()),
        group_(frame, share_) {}

  void build() {
    group_.hoist(0);
    for (int k = 0; k < network_keys; ++k) {
      const Point point = point_of(k);
      const Scope row = row_of(point);
      Scope scope = column_of(row, point);
      entries_.enter(scope, padded(point.slot), point.column, point.column >= columns());
    }
    builder_.barrier();

    round(0, 1, std::min(length_bits_, window), 0);
    for (int merge = window + 1; merge <= length_bits_; ++merge) {
      for (int top = merge; top > 0; top -= window) round(std::max(top - window, 0), merge, merge, top);
    }

    for (int k = 0; k < network_keys; ++k) {
      const Point point = point_of(k);
      builder_.if_((point.column < columns()) & (point.row < share_.row_end), [&] {
        const Scope row = row_of(point);
        Scope scope = column_of(row, point);
        const auto slot_of = [&](Value place) { return padded(point.slot - point.column + place); };
        scope.write(entries_.finish(scope, entries_.load(padded(point.slot)), slot_of));
      });
    }
  }

 private:
  struct Point {
    Value slot;
    Value row;
    Value column;
  };

  /// Spreads the strides of every round over the banks.
  static Value padded(Value slot) { return slot + (slot >> window); }
  Value columns() { return builder_.cast(frame_.extent(column_axis), DType::i32); }

  /// Neighbouring threads take points that are neighbours in memory.
  Point point_of(int k) {
    const int rows = schedule_.threads * network_keys / schedule_.tile;
    const Value number = thread_ + k * schedule_.threads;
    const Value row = schedule_.across ? number & (rows - 1) : number >> length_bits_;
    const Value column =
        schedule_.across ? number >> std::countr_zero(static_cast<unsigned>(rows)) : number & (schedule_.tile - 1);
    return {row * schedule_.tile + column, share_.row_begin + builder_.cast(row, frame_.index_type), column};
  }

  [[nodiscard]] Scope row_of(const Point& point) const {
    return group_.at(row_axis, minimum(point.row, share_.row_end - 1));
  }

  Scope column_of(const Scope& row, const Point& point) {
    return row.at(column_axis, builder_.cast(minimum(point.column, columns() - 1), frame_.index_type));
  }

  /// Merge `m` sorts runs of 2^m by exchanges along bits m - 1 down to 0. A round makes those along its window, which
  /// starts at bit `low`, and that are below bit `top` unless that is 0.
  void round(int low, int first_merge, int last_merge, int top) {
    const Value base = (thread_ >> low) << (low + window) | (thread_ & ((1 << low) - 1));
    std::vector<Entry> held(network_keys);
    for (int k = 0; k < network_keys; ++k) held[k] = entries_.load(padded(base) + padding_of(k << low));
    for (int merge = first_merge; merge <= last_merge; ++merge) {
      for (int bit = top == 0 ? merge : top; bit-- > low;) {
        const int distance = 1 << (bit - low);
        for (int k = 0; k < network_keys; ++k) {
          if ((k & distance) == 0) Entries::order(held[k], held[k + distance], falls(base, k << low, merge));
        }
      }
    }
    for (int k = 0; k < network_keys; ++k) entries_.store(padded(base) + padding_of(k << low), held[k]);
    builder_.barrier();
  }

  /// `padded` for bits that the rest of the slot's number does not have.
  static int padding_of(int bits) { return bits + (bits >> window); }

  /// Runs rise and fall in turn, but for whole rows.
  Value falls(Value base, int offset, int merge) {
    if (merge == length_bits_) return {};
    return merge < window ? builder_.integer({}, (offset >> merge) & 1) : not_equal(base & (1 << merge), 0);
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Schedule& schedule_;
  int length_bits_;
  Value thread_;
  Entries entries_;
  Share share_;
  Scope group_;
};

/// The first exchanges of each merge join mirrored places, so that every exchange leaves the lesser entry first. Then
/// those that reach past the end would change nothing, and a row needs no padding.
void sort_lanes(Frame& frame, const Entries& entries, Value length) {
  kir::Builder& builder = frame.builder;
  const int lanes = frame.schedule.lanes;
  const kir::Local half = builder.local(frame.index(1));
  const kir::Local distance = builder.local(frame.index(1));
  const auto exchange_all = [&] {
    const Value apart = distance.get();
    const Value flipped = where(equal(apart, half.get()), apart * 2 - 1, apart);
    const kir::Local next = builder.local(frame.index(0));
    builder.while_([&] { return next.get() < length; },
                   [&] {
                     const Value first = next.get();
                     const Value second = first ^ flipped;
                     builder.if_(second < length, [&] {
                       Entry a = entries.load(first * lanes);
                       Entry b = entries.load(second * lanes);
                       Entries::order(a, b);
                       entries.store(first * lanes, a);
                       entries.store(second * lanes, b);
                     });
                     next.set(((first | apart) + 1) & ~apart);
                   });
    const Value merged = equal(apart, 1);
    half.set(where(merged, half.get() * 2, half.get()));
    distance.set(where(merged, half.get(), apart >> 1));
  };
  builder.while_([&] { return half.get() < length; }, exchange_all);
}

}  // namespace

void build_gpu_network(Frame& frame) { GroupNetwork(frame).build(); }

void build_cpu_network(Frame& frame) {
  kir::Builder& builder = frame.builder;
  const int lanes = frame.schedule.lanes;
  const Entries entries(frame, std::int64_t{frame.schedule.tile} * lanes);
  const Share share = frame.share();
  Scope group(frame, share);
  group.hoist(0);
  const Value length = frame.extent(column_axis);
  const auto slot_of = [&](Value place) { return place * lanes + builder.iota({DType::i32, lanes}); };

  builder.for_(share.row_begin, share.row_end, lanes, [&](Value first) {
    Scope rows = group.over(row_axis, first, lanes, frame.first_lanes(share.row_end - first, lanes));
    rows.hoist(0);
    builder.for_(frame.index(0), length, 1, [&](Value column) {
      Scope scope = rows.at(column_axis, column);
      entries.enter(scope, column * lanes, column);
    });
    sort_lanes(frame, entries, length);
    builder.for_(frame.index(0), length, 1, [&](Value column) {
      Scope scope = rows.at(column_axis, column);
      scope.write(entries.finish(scope, entries.load(column * lanes), slot_of));
    });
  });
}

}  // namespace accy::jit
