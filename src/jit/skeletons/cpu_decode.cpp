// Attention on cores, for one query at a time. Vectors run along the features, and nothing is packed.
#include <algorithm>
#include <functional>

#include "jit/kir/lanes.hpp"
#include "jit/schedule/products.hpp"
#include "jit/skeletons/attention.hpp"
#include "jit/skeletons/skeletons.hpp"

namespace accy::jit {
namespace {

Value across_lanes(Value vector, const std::function<Value(Value, Value)>& combine) {
  const int lanes = vector.lanes();
  for (int left = lanes; left > 1; left /= 2)
    vector = combine(kir::every_other(vector, vector, 0, lanes), kir::every_other(vector, vector, 1, lanes));
  return vector.builder->extract(vector, 0);
}

class CpuDecode {
 public:
  explicit CpuDecode(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        attention_(frame),
        share_(attention_.share),
        tile_(attention_.product.tile),
        lanes_(frame.schedule.lanes),
        columns_(share_.column_end - share_.column_begin),
        group_(frame, share_),
        row_(group_.at(row_axis, share_.row_begin)),
        weights_(frame.scratch(attention_.dtype, tile_.depth)),
        sums_(frame.scratch(attention_.dtype, tile_.columns)),
        fetched_keys_(load_to_fetch(frame.stage, frame.schedule, attention_.parts.key)),
        fetched_values_(load_to_fetch(frame.stage, frame.schedule, attention_.parts.value)) {}

  void build() {
    row_.hoist(0);
    builder_.for_(frame_.index(0), frame_.index(tile_.columns), lanes_,
                  [&](Value column) { builder_.store(sums_, column, attention_.zero(lanes_)); });
    const kir::Local peak = builder_.local(attention_.first_peak());
    const kir::Local totals = builder_.local(attention_.zero(lanes_));
    builder_.for_(share_.depth_begin, share_.depth_end, tile_.depth, [&](Value first) {
      const Value count = minimum(share_.depth_end - first, tile_.depth);
      const Value higher = attention_.higher(peak.get(), find_scores(first, count));
      const Value shrink = attention_.weight(peak.get(), higher);
      peak.set(higher);
      totals.set(totals.get() * shrink);
      builder_.for_(frame_.index(0), count, lanes_, [&](Value k) {
        const Value weight = attention_.weight(builder_.load(weights_, k, lanes_), higher);
        totals.set(totals.get() + weight);
        builder_.store(weights_, k, weight);
      });
      add_values(first, count, shrink);
    });
    const Value total = across_lanes(totals.get(), std::plus{});
    builder_.for_(frame_.index(0), columns_, lanes_, [&](Value column) {
      Scope some = row_.over(column_axis, share_.column_begin + column, lanes_, tail_mask(columns_ - column));
      some.write(attention_.epilogue(some, builder_.load(sums_, column, lanes_), peak.get(), total));
    });
  }

 private:
  Value tail_mask(Value count) { return frame_.schedule.ragged ? frame_.first_lanes(count, lanes_) : Value{}; }

  static void fetch(Scope later, TermId load) {
    if (load != no_term) later.prefetch(load);
  }

  /// Those of a vector of keys. Past the last key it is repeated.
  Value find_dots(Value first) {
    const Value features = frame_.extent(feature_axis);
    std::vector<kir::Local> sums(lanes_);
    for (kir::Local& sum : sums) sum = builder_.local(attention_.zero(lanes_));
    builder_.for_(frame_.index(0), features, lanes_, [&](Value feature) {
      const Value mask = tail_mask(features - feature);
      const Scope some = row_.over(feature_axis, feature, lanes_, mask);
      const Value query = attention_.operand(some, attention_.parts.query);
      for (int k = 0; k < lanes_; ++k) {
        const Value key =
            attention_.operand(some.at(depth_axis, minimum(first + k, share_.depth_end - 1)), attention_.parts.key);
        fetch(some.at(depth_axis, first + (k + tile_.depth)), fetched_keys_);
        const Value sum = attention_.multiply_add(query, key, sums[k].get());
        sums[k].set(mask ? where(mask, sum, sums[k].get()) : sum);
      }
    });
    std::vector<Value> dots(lanes_);
    std::ranges::transform(sums, dots.begin(), &kir::Local::get);
    return kir::add_lanes(std::move(dots));
  }

  /// Stores the scores of a block, and gives the greatest.
  Value find_scores(Value first, Value count) {
    const kir::Local peaks = builder_.local(attention_.first_peak(lanes_));
    builder_.for_(frame_.index(0), count, lanes_, [&](Value k) {
      const Value exists = frame_.first_lanes(count - k, lanes_);
      const Value score =
          attention_.score(row_.over(depth_axis, first + k, lanes_, exists), find_dots(first + k), exists);
      peaks.set(attention_.higher(peaks.get(), score));
      builder_.store(weights_, k, score);
    });
    return across_lanes(peaks.get(), [&](Value a, Value b) { return attention_.higher(a, b); });
  }

  void add_values(Value first, Value count, Value shrink) {
    const int vectors = attention_.product.part.columns / lanes_;
    builder_.for_(frame_.index(0), columns_, attention_.product.part.columns, [&](Value column) {
      std::vector<kir::Local> sums(vectors);
      for (int v = 0; v < vectors; ++v)
        sums[v] = builder_.local(builder_.load(sums_, column + v * lanes_, lanes_) * shrink);
      builder_.for_(frame_.index(0), count, 1, [&](Value k) {
        const Scope key = row_.at(depth_axis, first + k);
        const Value weight = builder_.load(weights_, k);
        for (int v = 0; v < vectors; ++v) {
          const Value at = column + v * lanes_;
          const Scope some = key.over(column_axis, share_.column_begin + at, lanes_, tail_mask(columns_ - at));
          fetch(some.at(depth_axis, first + k + tile_.depth), fetched_values_);
          sums[v].set(attention_.multiply_add(attention_.operand(some, attention_.parts.value), weight, sums[v].get()));
        }
      });
      for (int v = 0; v < vectors; ++v) builder_.store(sums_, column + v * lanes_, sums[v].get());
    });
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Attention attention_;
  const ProductShare& share_;
  const ProductBlock& tile_;
  const int lanes_;
  const Value columns_;
  const Scope group_;
  Scope row_;
  const kir::MemoryId weights_;
  const kir::MemoryId sums_;
  const TermId fetched_keys_;
  const TermId fetched_values_;
};

}  // namespace

void build_cpu_decode(Frame& frame) { CpuDecode(frame).build(); }

}  // namespace accy::jit
