// Attention for groups of threads, with plain multiply-adds, for any type and any number of features.
//
// A team of threads shares some rows. Its members take every so many keys of a block while they find scores, and then
// runs of columns while they weigh values. Operands and weights pass through shared memory, a few features or keys at a
// time. Where it has room for all features, the queries are resident there, and a block takes one round of each kind.
#include <algorithm>

#include "jit/schedule/attention.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/skeletons/attention.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/team.hpp"

namespace accy::jit {
namespace {

constexpr int run = attention_run;

/// Positions along an axis, of which those from `end` on do not exist.
struct Span {
  std::size_t axis = 0;
  Value begin;
  Value end;
  int count = 0;
};

class GpuAttention {
 public:
  explicit GpuAttention(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        attention_(frame),
        share_(attention_.share),
        tile_(attention_.product.tile),
        part_(attention_.product.part),
        features_(attention_.product.features),
        members_(frame.schedule.team),
        slots_(frame.schedule.threads / members_),
        team_(frame),
        group_(frame, share_),
        resident_(frame.schedule.resident),
        weighed_keys_(resident_ ? tile_.depth : features_),
        operands_(frame.scratch(attention_.dtype, operand_elements(frame.schedule))),
        weights_(frame.scratch(attention_.dtype, std::int64_t{tile_.rows} * (tile_.depth + run))),
        mailbox_(shuffles() ? 0 : frame.scratch(attention_.dtype, std::int64_t{tile_.rows} * members_)),
        sums_(locals(part_.rows * part_.columns, attention_.zero())),
        peaks_(locals(part_.rows, attention_.first_peak())),
        totals_(locals(part_.rows, attention_.zero())) {}

  void build() {
    if (resident_) stage_queries(frame_.index(0));
    builder_.for_(share_.depth_begin, share_.depth_end, tile_.depth, [&](Value first) {
      find_weights(first, find_dots(first));
      add_values(first);
    });
    std::vector<Value> totals(part_.rows);
    std::ranges::transform(totals_, totals.begin(), &kir::Local::get);
    totals = across_team(totals, std::plus{});
    for (int r = 0; r < part_.rows; ++r) finish(r, totals[r]);
  }

 private:
  using Locals = std::vector<kir::Local>;

  [[nodiscard]] bool shuffles() const { return frame_.schedule.subgroup >= members_; }
  [[nodiscard]] int key_place() const { return tile_.rows * (features_ + run); }
  [[nodiscard]] int value_place() const { return resident_ ? key_place() : 0; }

  Locals locals(int count, Value initial) {
    Locals all(count);
    for (kir::Local& local : all) local = builder_.local(initial);
    return all;
  }

  /// Within the tile: a thread's rows, its keys, and the first of each of its runs of columns.
  Value row(int r) { return team_.slot() + r * slots_; }
  Value key(int k) { return team_.member() + k * members_; }
  Value column(int c) { return team_.member() * run_from(c) + c * members_; }
  /// The last run of columns may be short.
  [[nodiscard]] int run_from(int c) const { return std::min(run, part_.columns - c); }

  Value load_run(kir::MemoryId memory, Value at, int length = run) {
    return builder_.load(memory, at, length, {}, {.alignment = std::min(16, length * size_of(attention_.dtype))});
  }

  /// Copies a block of an operand into shared memory, with zeros for what does not exist.
  void stage(TermId term, const Span& rows, const Span& columns, int offset) {
    const int lanes = frame_.schedule.lanes;
    const int per_row = columns.count / lanes;
    const int count = rows.count * per_row;
    for (int first = 0; first < count; first += frame_.schedule.threads) {
      // Spare threads repeat the last vector.
      const Value number = first + frame_.schedule.threads > count ? minimum(frame_.thread() + first, count - 1)
                                                                   : frame_.thread() + first;
      const Value down = frame_.divide(number, {per_row});
      const Value along = (number - down * per_row) * lanes;
      const Value exists = (rows.begin + down < rows.end) & (columns.begin + along < columns.end);
      const Scope line = group_.at(rows.axis, minimum(rows.begin + down, rows.end - 1));
      const Value found =
          attention_.operand(line.over(columns.axis, minimum(columns.begin + along, columns.end - lanes), lanes), term);
      builder_.store(operands_, down * (columns.count + run) + along + offset, where(exists, found, 0.0), {},
                     {.alignment = std::min(16, lanes * size_of(attention_.dtype))});
    }
  }

  void add_product(kir::Local sum, Value a, int a_lane, Value b, int b_lane) {
    sum.set(attention_.multiply_add(builder_.extract(a, a_lane), builder_.extract(b, b_lane), sum.get()));
  }

  /// A turn takes several runs, so that the loads of one overlap the multiply-adds of another.
  void for_runs(int count, const std::function<void(Value)>& body) {
    const int runs = power_dividing(count / run, frame_.schedule.unroll);
    builder_.for_(frame_.index(0), frame_.index(count), runs * run, [&](Value first) {
      for (int k = 0; k < runs; ++k) body(first + k * run);
    });
  }

  Span features_from(Value begin) { return {feature_axis, begin, frame_.extent(feature_axis), features_}; }

  void stage_queries(Value begin) {
    stage(attention_.parts.query, {row_axis, share_.row_begin, share_.row_end, tile_.rows}, features_from(begin), 0);
  }

  Locals find_dots(Value first) {
    const int pitch = features_ + run;
    Locals dots = locals(part_.rows * part_.depth, attention_.zero());
    const auto take_features = [&](Value begin) {
      if (!resident_) stage_queries(begin);
      stage(attention_.parts.key, {depth_axis, first, share_.depth_end, tile_.depth}, features_from(begin),
            key_place());
      builder_.barrier();
      for_runs(features_, [&](Value feature) {
        std::vector<Value> keys(part_.depth);
        for (int k = 0; k < part_.depth; ++k) keys[k] = load_run(operands_, (key(k) + tile_.rows) * pitch + feature);
        for (int r = 0; r < part_.rows; ++r) {
          const Value query = load_run(operands_, row(r) * pitch + feature);
          for (int k = 0; k < part_.depth * run; ++k)
            add_product(dots[r * part_.depth + k % part_.depth], query, k / part_.depth, keys[k % part_.depth],
                        k / part_.depth);
        }
      });
      builder_.barrier();
    };
    resident_ ? take_features(frame_.index(0))
              : builder_.for_(frame_.index(0), frame_.extent(feature_axis), features_, take_features);
    return dots;
  }

  /// Gives every member the combination of all members' values, for each row. A barrier must lie between two calls.
  std::vector<Value> across_team(std::vector<Value> values, const std::function<Value(Value, Value)>& combine) {
    if (shuffles()) {
      for (int distance = 1; distance < members_; distance *= 2) {
        for (Value& value : values) value = combine(value, builder_.shuffle_xor(value, distance));
      }
      return values;
    }
    for (int r = 0; r < part_.rows; ++r) builder_.store(mailbox_, row(r) * members_ + team_.member(), values[r]);
    builder_.barrier();
    for (int r = 0; r < part_.rows; ++r) {
      Value some = load_run(mailbox_, row(r) * members_);
      for (int member = run; member < members_; member += run)
        some = combine(some, load_run(mailbox_, row(r) * members_ + member));
      values[r] = builder_.extract(some, 0);
      for (int lane = 1; lane < run; ++lane) values[r] = combine(values[r], builder_.extract(some, lane));
    }
    return values;
  }

  void find_weights(Value first, const Locals& dots) {
    std::vector<Value> scores(dots.size());
    std::vector<Value> peaks(part_.rows);
    for (int r = 0; r < part_.rows; ++r) {
      Scope query = group_.at(row_axis, minimum(share_.row_begin + row(r), share_.row_end - 1));
      const Value last = share_.depth_end - 1;
      const Value last_seen = attention_.is_causal() ? minimum(attention_.last_key(query), last) : last;
      peaks[r] = peaks_[r].get();
      for (int k = 0; k < part_.depth; ++k) {
        const int at = r * part_.depth + k;
        scores[at] = attention_.score(query.at(depth_axis, minimum(first + key(k), last)), dots[at].get(),
                                      first + key(k) <= last_seen);
        peaks[r] = attention_.higher(peaks[r], scores[at]);
      }
    }
    peaks = across_team(peaks, [&](Value a, Value b) { return attention_.higher(a, b); });
    for (int r = 0; r < part_.rows; ++r) {
      const Value shrink = attention_.weight(peaks_[r].get(), peaks[r]);
      peaks_[r].set(peaks[r]);
      Value total = totals_[r].get() * shrink;
      for (int k = 0; k < part_.depth; ++k) {
        const Value weight = attention_.weight(scores[r * part_.depth + k], peaks[r]);
        total = total + weight;
        builder_.store(weights_, row(r) * (tile_.depth + run) + key(k), weight);
      }
      totals_[r].set(total);
      for (int c = 0; c < part_.columns; ++c)
        sums_[r * part_.columns + c].set(sums_[r * part_.columns + c].get() * shrink);
    }
  }

  void add_values(Value first) {
    const auto take_keys = [&](Value begin) {
      stage(attention_.parts.value, {depth_axis, begin, share_.depth_end, weighed_keys_},
            {column_axis, share_.column_begin, share_.column_end, tile_.columns}, value_place());
      builder_.barrier();
      for_runs(weighed_keys_, [&](Value step) {
        std::vector<Value> weights(part_.rows);
        for (int r = 0; r < part_.rows; ++r)
          weights[r] = load_run(weights_, row(r) * (tile_.depth + run) + (begin - first + step));
        for (int k = 0; k < run; ++k) {
          for (int c = 0; c < part_.columns; c += run) {
            const int length = run_from(c);
            const Value values =
                load_run(operands_, (step + k) * (tile_.columns + run) + column(c) + value_place(), length);
            for (int r = 0; r < part_.rows; ++r) {
              for (int lane = 0; lane < length; ++lane)
                add_product(sums_[r * part_.columns + c + lane], weights[r], k, values, lane);
            }
          }
        }
      });
      builder_.barrier();
    };
    resident_ ? take_keys(first)
              : builder_.for_(first, minimum(first + tile_.depth, share_.depth_end), features_, take_keys);
  }

  void finish(int r, Value total) {
    const Scope query = group_.at(row_axis, share_.row_begin + row(r));
    const auto write = [&](int c, int lanes, Value at, bool per_column) {
      const Value is_wanted = per_column ? at < share_.column_end : equal(at, 0);
      builder_.if_((share_.row_begin + row(r) < share_.row_end) & is_wanted, [&] {
        std::vector<Value> weighted(lanes);
        for (int lane = 0; lane < lanes; ++lane) weighted[lane] = sums_[r * part_.columns + c + lane].get();
        Scope some = query.over(column_axis, at, lanes);
        StoreValues values = attention_.epilogue(some, builder_.pack(weighted), peaks_[r].get(), total);
        std::erase_if(values, [&](const auto& value) { return has_columns(*value.first) != per_column; });
        some.write(values);
      });
    };
    for (int c = 0; c < part_.columns; c += frame_.schedule.lanes) {
      write(c, std::min(frame_.schedule.lanes, run_from(c / run * run)),
            share_.column_begin + column(c / run * run) + c % run, true);
    }
    if (!std::ranges::all_of(frame_.stage.stores, [&](const Store& store) { return has_columns(store); }))
      write(0, 1, share_.column_begin + column(0), false);
  }

  [[nodiscard]] bool has_columns(const Store& store) const {
    return has_axis(frame_.stage[store.position].axes, column_axis);
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Attention attention_;
  const ProductShare& share_;
  const ProductBlock& tile_;
  const ProductBlock& part_;
  const int features_;
  const int members_;
  const int slots_;
  const Team team_;
  const Scope group_;
  const bool resident_;
  const int weighed_keys_;        ///< Those whose values are in shared memory at a time.
  const kir::MemoryId operands_;  ///< Queries and then keys. Values take the place of what is not resident.
  const kir::MemoryId weights_;
  const kir::MemoryId mailbox_;
  const Locals sums_;
  const Locals peaks_;
  const Locals totals_;  ///< Of this thread's keys alone.
};

}  // namespace

void build_gpu_attention(Frame& frame) { GpuAttention(frame).build(); }

}  // namespace accy::jit
