// The move of a radix pass: each key of a piece goes, in order, to the next free place for its digit.
#include <algorithm>

#include "jit/kir/matrices.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/sorting.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// Where the first key of this piece with a digit goes.
Value start_of(Frame& frame, const Share& share, Value digit) {
  const Radix& radix = frame.schedule.radix;
  const Value index =
      (share.row_begin * radix.digits + frame.builder.cast(digit, frame.index_type)) * frame.size(radix.pieces) +
      share.piece;
  return frame.builder.cast(frame.builder.load(radix.starts, index), frame.index_type);
}

/// A group takes its piece tile by tile. It sorts a tile by digit in shared memory, so that neighbouring threads then
/// write neighbouring places. Each subgroup takes a run of the tile, and has its own counter for each digit.
class GroupRadix {
 public:
  explicit GroupRadix(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        matrices_(frame.builder),
        schedule_(frame.schedule),
        terms_(frame.stage),
        width_(schedule_.subgroup),
        subgroups_(schedule_.threads / width_),
        bins_(std::max(schedule_.radix.digits, schedule_.threads)),
        bins_each_(bins_ / schedule_.threads),
        tile_(schedule_.threads * schedule_.unroll),
        thread_(builder_.thread_id()),
        lane_(thread_ & (width_ - 1)),
        subgroup_(thread_ >> std::countr_zero(static_cast<unsigned>(width_))),
        counters_(frame.scratch(DType::u32, std::int64_t{subgroups_} * bins_)),
        totals_(frame.scratch(DType::u32, subgroups_)),
        shifts_(frame.scratch(frame.index_type, bins_)),
        keys_(frame.scratch(frame.stage[terms_.key].dtype, tile_)),
        places_(carries() ? frame.scratch(frame.stage[terms_.carried].dtype, tile_) : 0) {}

  void build() {
    const Share share = frame_.share();
    const Scope group(frame_, share);
    Scope row = group.at(row_axis, share.row_begin);
    row.hoist(0);
    for (int k = 0; k < bins_each_; ++k) {
      next_free_.push_back(builder_.local(start_of(frame_, share, minimum(own_bin(k), schedule_.radix.digits - 1))));
    }
    builder_.for_(share.column_begin, share.column_end, tile_, [&](Value begin) {
      const Value last = builder_.cast(minimum(share.column_end - begin, tile_), DType::i32) - 1;
      const Value first = subgroup_ * (width_ * schedule_.unroll) + lane_;
      std::vector<Item> items = load(row, begin + builder_.cast(first, frame_.index_type), last - first);
      for (int k = 0; k < subgroups_ * bins_each_; ++k)
        builder_.store(counters_, thread_ + k * schedule_.threads, word(0));
      builder_.barrier();
      for (int k = 0; k < schedule_.unroll; ++k)
        rank(items[k], schedule_.ragged ? last - first >= k * width_ : Value{});
      builder_.barrier();
      scan_counters();
      builder_.barrier();
      stage(items);
      builder_.barrier();
      write(row, last - thread_);
    });
  }

 private:
  struct Item {
    Value key;
    Value place;
    Value digit;
    Value counter{};
    Value rank{};  ///< Among the subgroup's keys with this digit.
  };

  [[nodiscard]] bool carries() const { return terms_.carried != no_term; }
  Value word(int number) { return builder_.integer({DType::u32}, number); }
  Value own_bin(int k) { return thread_ * bins_each_ + k; }

  /// An offset from a thread's first place in the tile, held back at the `room` that is left before the tile's end.
  Value within(int offset, Value room) {
    return schedule_.ragged ? minimum(room, offset) : constant_like(room, offset);
  }

  std::vector<Item> load(const Scope& row, Value first, Value room) {
    std::vector<Item> items;
    for (int k = 0; k < schedule_.unroll; ++k) {
      Scope scope = row.at(column_axis, first + builder_.cast(within(k * width_, room), frame_.index_type));
      const Value key = scope.value(terms_.key);
      items.push_back({key, carries() ? scope.value(terms_.carried) : Value{}, scope.value(terms_.by)});
    }
    return items;
  }

  /// The threads of the subgroup that have the same digit, as a set of bits.
  Value peers_of(Value digit) {
    Value others = word(0);
    for (int bit = 1; bit < schedule_.radix.digits; bit *= 2) {
      // In this form NVIDIA's compiler tests all the bits with one instruction.
      const Value clear = equal(digit & bit, 0);
      others = others | (builder_.ballot(clear) ^ where(clear, word(-1), 0));
    }
    return ~others & ((std::int64_t{1} << width_) - 1);
  }

  /// Keys past the end of the row take the last digit, and so stay at the end of the tile.
  void rank(Item& item, Value valid) {
    const Value digit = valid ? where(valid, item.digit, schedule_.radix.digits - 1) : item.digit;
    item.counter = subgroup_ * bins_ + digit;
    if (width_ == 1) {
      item.rank = builder_.atomic(Op::add, counters_, item.counter, word(1));
      return;
    }
    const Value peers = peers_of(digit);
    const Value earlier = builder_.unchecked(Op::shift_left, word(1), builder_.cast(lane_, DType::u32)) - 1;
    const Value before = builder_.compute(Op::popcount, {peers & earlier});
    item.rank = schedule_.radix.meets ? rank_by_meeting(item.counter, peers, before)
                                      : rank_by_atomic(item.counter, peers, before);
  }

  // Each of these adds `before` to the counter's old value, and has the last of the peers count them all.

  Value rank_by_meeting(Value counter, Value peers, Value before) {
    const Value rank = builder_.load(counters_, counter) + before;
    matrices_.subgroup_barrier();
    const Value is_last = equal(builder_.unchecked(Op::shift_right, peers, builder_.cast(lane_, DType::u32)), 1);
    builder_.if_(is_last, [&] { builder_.store(counters_, counter, rank + 1); });
    matrices_.subgroup_barrier();
    return rank;
  }

  Value rank_by_atomic(Value counter, Value peers, Value before) {
    const Value last = 31 - builder_.cast(builder_.compute(Op::countl_zero, {peers}), DType::i32);
    const kir::Local counted = builder_.local(word(0));
    builder_.if_(equal(lane_, last), [&] { counted.set(builder_.atomic(Op::add, counters_, counter, before + 1)); });
    return builder_.shuffle_from(counted.get(), last) + before;
  }

  /// The sum of what the threads before this one bring.
  Value sum_before(Value own) {
    Value before = word(0);
    for (int span = 1; span < width_; span *= 2) {
      const Value other = builder_.shuffle_xor(own, span);
      before = before + where(not_equal(lane_ & span, 0), other, 0);
      own = own + other;
    }
    builder_.if_(equal(lane_, 0), [&] { builder_.store(totals_, subgroup_, own); });
    builder_.barrier();
    for (int other = 0; other + 1 < subgroups_; ++other) {
      before = before + where(subgroup_ > other, builder_.load(totals_, constant_like(thread_, other)), 0);
    }
    return before;
  }

  /// Turns each count into the slot of the first of its keys, and notes how far each digit's slots are from its places.
  void scan_counters() {
    const auto counter = [&](int k, int subgroup) { return own_bin(k) + subgroup * bins_; };
    std::vector<Value> before{word(0)};
    for (int k = 0; k < bins_each_; ++k) {
      for (int subgroup = 0; subgroup < subgroups_; ++subgroup) {
        before.push_back(before.back() + builder_.load(counters_, counter(k, subgroup)));
      }
    }
    const Value first = sum_before(before.back());
    const auto slot = [&](int k, int subgroup) { return first + before[k * subgroups_ + subgroup]; };
    for (int k = 0; k < bins_each_; ++k) {
      for (int subgroup = 0; subgroup < subgroups_; ++subgroup) {
        builder_.store(counters_, counter(k, subgroup), slot(k, subgroup));
      }
      const Value shift = next_free_[k].get() - builder_.cast(slot(k, 0), frame_.index_type);
      builder_.store(shifts_, own_bin(k), shift);
      next_free_[k].set(shift + builder_.cast(slot(k + 1, 0), frame_.index_type));
    }
  }

  void stage(const std::vector<Item>& items) {
    std::vector<Value> slots(items.size());
    for (std::size_t k = 0; k < items.size(); ++k) {
      slots[k] = builder_.cast(builder_.load(counters_, items[k].counter) + items[k].rank, DType::i32);
    }
    for (std::size_t k = 0; k < items.size(); ++k) {
      builder_.store(keys_, slots[k], items[k].key);
      if (carries()) builder_.store(places_, slots[k], items[k].place);
    }
  }

  /// A slot past the end repeats the last one, which stores the same values again and needs no branch.
  void write(const Scope& row, Value room) {
    std::vector<Scope> scopes;
    std::vector<StoreValues> values;
    for (int k = 0; k < schedule_.unroll; ++k) {
      const Value slot = thread_ + within(k * schedule_.threads, room);
      const Value key = builder_.load(keys_, slot);
      Scope of_key = row.at(column_axis, frame_.index(0));
      of_key.define(terms_.key, key);
      const Value column = builder_.load(shifts_, of_key.value(terms_.by)) + builder_.cast(slot, frame_.index_type);
      scopes.push_back(row.at(column_axis, column));
      values.push_back(terms_.finish(scopes.back(), key, carries() ? builder_.load(places_, slot) : Value{}));
    }
    for (int k = 0; k < schedule_.unroll; ++k) scopes[k].write(values[k]);
  }

  Frame& frame_;
  kir::Builder& builder_;
  kir::Matrices matrices_;
  const Schedule& schedule_;
  SortTerms terms_;
  int width_;
  int subgroups_;
  int bins_;  ///< The digits, and idle bins so that every thread has at least one.
  int bins_each_;
  int tile_;
  Value thread_;
  Value lane_;
  Value subgroup_;
  kir::MemoryId counters_;
  kir::MemoryId totals_;
  kir::MemoryId shifts_;
  kir::MemoryId keys_;
  kir::MemoryId places_;
  std::vector<kir::Local> next_free_;  ///< In the row, for each of this thread's bins.
};

}  // namespace

void build_gpu_radix(Frame& frame) { GroupRadix(frame).build(); }

void build_cpu_radix(Frame& frame) {
  kir::Builder& builder = frame.builder;
  const SortTerms terms(frame.stage);
  const Share share = frame.share();
  const Scope group(frame, share);
  Scope row = group.at(row_axis, share.row_begin);
  row.hoist(0);

  const int digits = frame.schedule.radix.digits;
  const kir::MemoryId next_free = frame.scratch(frame.index_type, digits);
  builder.for_(frame.index(0), frame.index(digits), 1,
               [&](Value digit) { builder.store(next_free, digit, start_of(frame, share, digit)); });
  builder.for_(share.column_begin, share.column_end, 1, [&](Value column) {
    Scope from = row.at(column_axis, column);
    const Value digit = from.value(terms.by);
    const Value destination = builder.load(next_free, digit);
    builder.store(next_free, digit, destination + 1);
    Scope to = row.at(column_axis, destination);
    to.write(terms.finish(to, from.value(terms.key), terms.carried == no_term ? Value{} : from.value(terms.carried)));
  });
}

}  // namespace accy::jit
