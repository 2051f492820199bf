// Attention on cores, for many queries. Each lane holds a query, so that a softmax never combines lanes.
//
// A group packs one block of keys and values at a time, and takes it past each part of its queries: dot products,
// scores, weights, and the weighted values. Both products multiply vectors of queries by single packed elements.
#include <algorithm>

#include "jit/skeletons/attention.hpp"
#include "jit/skeletons/cpu_tiles.hpp"
#include "jit/skeletons/skeletons.hpp"

namespace accy::jit {
namespace {

/// A matrix in scratch memory.
struct Block {
  kir::MemoryId memory = 0;
  int pitch = 0;
};

/// Some positions along an axis.
struct Span {
  std::size_t axis = 0;
  Value begin;
  Value count;
};

class CpuAttention {
 public:
  explicit CpuAttention(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        attention_(frame),
        share_(attention_.share),
        tile_(attention_.product.tile),
        part_(attention_.product.part),
        features_(attention_.product.features),
        lanes_(frame.schedule.lanes),
        vectors_(part_.rows / lanes_),
        parts_(tile_.rows / part_.rows),
        group_(frame, share_),
        by_rows_(block(part_.rows, std::max(features_, tile_.columns))),
        queries_(block(parts_ * features_, part_.rows)),
        keys_(block(tile_.depth, features_)),
        values_(block(tile_.depth, tile_.columns)),
        weights_(block(tile_.depth, part_.rows)),
        sums_(block(parts_ * tile_.columns, part_.rows)),
        peaks_(block(parts_, part_.rows)),
        totals_(block(parts_, part_.rows)) {}

  void build() {
    const bool resident = frame_.schedule.resident;
    const Span all_features{feature_axis, frame_.index(0), frame_.extent(feature_axis)};
    const Span columns{column_axis, share_.column_begin, share_.column_end - share_.column_begin};
    for_each_part([&](Value part, const Span& rows) {
      start(part);
      if (resident) pack_queries(part, rows, all_features);
    });
    builder_.for_(share_.depth_begin, share_.depth_end, tile_.depth, [&](Value first) {
      const Span keys{depth_axis, first, minimum(share_.depth_end - first, tile_.depth)};
      if (resident) pack(attention_.parts.key, keys, all_features, keys_);
      pack(attention_.parts.value, keys, columns, values_);
      for_each_part([&](Value part, const Span& rows) {
        const Span seen = seen_by(rows, keys);
        builder_.if_(seen.count > 0, [&] {
          resident ? find_dots(part, seen.count, all_features.count, false) : find_dots_in_runs(part, rows, seen);
          add_values(part, seen.count, find_weights(part, rows, seen));
        });
      });
    });
    for_each_part([&](Value part, const Span& rows) { finish(part, rows, columns); });
  }

 private:
  using Vectors = std::vector<Value>;

  Block block(int rows, int pitch) { return {frame_.scratch(attention_.dtype, std::int64_t{rows} * pitch), pitch}; }
  Value load(const Block& from, Value row, int vector) {
    return builder_.load(from.memory, row * from.pitch + vector * lanes_, lanes_);
  }
  void store(const Block& to, Value row, int vector, Value value) {
    builder_.store(to.memory, row * to.pitch + vector * lanes_, value);
  }
  Value tail_mask(Value count) { return frame_.schedule.ragged ? frame_.first_lanes(count, lanes_) : Value{}; }

  void for_each_part(const std::function<void(Value, const Span&)>& body) {
    const Value count = share_.row_end - share_.row_begin;
    builder_.for_(frame_.index(0), frame_.divide(count + (part_.rows - 1), {part_.rows}), 1, [&](Value part) {
      body(part, {row_axis, share_.row_begin + part * part_.rows, minimum(count - part * part_.rows, part_.rows)});
    });
  }

  Span seen_by(const Span& rows, Span keys) {
    if (!attention_.is_causal()) return keys;
    Scope last = group_.at(row_axis, rows.begin + rows.count - 1);
    keys.count = minimum(keys.count, builder_.cast(attention_.last_key(last), frame_.index_type) + 1 - keys.begin);
    return keys;
  }

  void start(Value part) {
    for (int v = 0; v < vectors_; ++v) {
      store(peaks_, part, v, attention_.first_peak(lanes_));
      store(totals_, part, v, attention_.zero(lanes_));
    }
    builder_.for_(part * tile_.columns, (part + 1) * tile_.columns, 1, [&](Value column) {
      for (int v = 0; v < vectors_; ++v) store(sums_, column, v, attention_.zero(lanes_));
    });
  }

  /// With `repeats`, the last row fills the block to so many, since whatever else is there may be slow to multiply.
  void pack(TermId term, const Span& rows, const Span& columns, const Block& to, Value repeats = {}) {
    builder_.for_(frame_.index(0), repeats ? repeats : rows.count, 1, [&](Value row) {
      const Scope line = group_.at(rows.axis, rows.begin + (repeats ? minimum(row, rows.count - 1) : row));
      builder_.for_(frame_.index(0), columns.count, lanes_, [&](Value column) {
        const Scope some = line.over(columns.axis, columns.begin + column, lanes_, tail_mask(columns.count - column));
        builder_.store(to.memory, row * to.pitch + column, attention_.operand(some, term));
      });
    });
  }

  void copy_transposed(const Block& from, Value from_row, const Block& to, Value to_row, Value rows, Value columns) {
    builder_.for_(frame_.index(0), rows, lanes_, [&](Value row) {
      builder_.for_(frame_.index(0), columns, lanes_, [&](Value column) {
        Vectors square(lanes_);
        for (int k = 0; k < lanes_; ++k)
          square[k] = builder_.load(from.memory, (from_row + row + k) * from.pitch + column, lanes_);
        square = transposed(std::move(square));
        for (int k = 0; k < lanes_; ++k) builder_.store(to.memory, (to_row + column + k) * to.pitch + row, square[k]);
      });
    });
  }

  void pack_queries(Value part, const Span& rows, const Span& features) {
    const Value height = frame_.index(part_.rows);
    pack(attention_.parts.query, rows, features, by_rows_, height);
    copy_transposed(by_rows_, frame_.index(0), queries_, part * features_, height, features.count);
  }

  /// Adds to `count` rows of `target`, from `first`, the products of `steps` rows of `source` with single elements.
  void multiply(const Block& target, Value first, int count, const std::function<Value(Value, int)>& initial,
                const Block& source, Value source_row, Value steps, const std::function<Value(int, Value)>& element) {
    std::vector<kir::Local> sums(static_cast<std::size_t>(count) * vectors_);
    for (int k = 0; k < count * vectors_; ++k) sums[k] = builder_.local(initial(first + k / vectors_, k % vectors_));
    builder_.for_(frame_.index(0), steps, 1, [&](Value step) {
      Vectors line(vectors_);
      for (int v = 0; v < vectors_; ++v) line[v] = load(source, source_row + step, v);
      for (int k = 0; k < count; ++k) {
        const Value single = element(k, step);
        for (int v = 0; v < vectors_; ++v) {
          const kir::Local sum = sums[k * vectors_ + v];
          sum.set(attention_.multiply_add(line[v], single, sum.get()));
        }
      }
    });
    for (int k = 0; k < count * vectors_; ++k) store(target, first + k / vectors_, k % vectors_, sums[k].get());
  }

  void find_dots(Value part, Value keys, Value features, bool continues) {
    const auto initial = [&](Value key, int v) { return continues ? load(weights_, key, v) : attention_.zero(lanes_); };
    builder_.for_(frame_.index(0), keys, part_.depth, [&](Value key) {
      multiply(weights_, key, part_.depth, initial, queries_, part * features_, features, [&](int k, Value feature) {
        return builder_.load(keys_.memory, key * keys_.pitch + feature + k * keys_.pitch);
      });
    });
  }

  /// For more features than the packed blocks hold.
  void find_dots_in_runs(Value part, const Span& rows, const Span& keys) {
    builder_.for_(frame_.index(0), frame_.index(tile_.depth), 1, [&](Value key) {
      for (int v = 0; v < vectors_; ++v) store(weights_, key, v, attention_.zero(lanes_));
    });
    builder_.for_(frame_.index(0), frame_.extent(feature_axis), features_, [&](Value first) {
      const Span features{feature_axis, first, minimum(frame_.extent(feature_axis) - first, features_)};
      pack_queries(part, rows, features);
      pack(attention_.parts.key, keys, features, keys_);
      find_dots(part, keys.count, features.count, true);
    });
  }

  /// Turns the dot products into weights, and gives the factors by which the earlier sums shrink.
  Vectors find_weights(Value part, const Span& rows, const Span& keys) {
    std::vector<Scope> queries;
    queries.reserve(vectors_);
    std::vector<kir::Local> running(vectors_);
    Vectors last_keys(vectors_);
    for (int v = 0; v < vectors_; ++v) {
      // A load that all lanes share ignores the mask, so a vector past the last row starts at that row.
      const Value first = rows.begin + minimum(rows.count - 1, v * lanes_);
      Scope& some = queries.emplace_back(
          group_.over(row_axis, first, lanes_, frame_.first_lanes(rows.count - v * lanes_, lanes_)));
      some.hoist(0);
      if (attention_.is_causal()) last_keys[v] = attention_.last_key(some);
      running[v] = builder_.local(load(peaks_, part, v));
    }
    builder_.for_(frame_.index(0), keys.count, 1, [&](Value k) {
      const Value key = keys.begin + k;
      for (int v = 0; v < vectors_; ++v) {
        const Value visible = last_keys[v] ? builder_.cast(key, frame_.lane_type) <= last_keys[v] : Value{};
        const Value score = attention_.score(queries[v].at(depth_axis, key), load(weights_, k, v), visible);
        running[v].set(attention_.higher(running[v].get(), score));
        store(weights_, k, v, score);
      }
    });

    Vectors peaks(vectors_);
    Vectors shrink(vectors_);
    for (int v = 0; v < vectors_; ++v) {
      peaks[v] = running[v].get();
      shrink[v] = attention_.weight(load(peaks_, part, v), peaks[v]);
      store(peaks_, part, v, peaks[v]);
      running[v].set(attention_.zero(lanes_));
    }
    builder_.for_(frame_.index(0), keys.count, 1, [&](Value k) {
      for (int v = 0; v < vectors_; ++v) {
        const Value weight = attention_.weight(load(weights_, k, v), peaks[v]);
        running[v].set(running[v].get() + weight);
        store(weights_, k, v, weight);
      }
    });
    for (int v = 0; v < vectors_; ++v)
      store(totals_, part, v, attention_.multiply_add(load(totals_, part, v), shrink[v], running[v].get()));
    return shrink;
  }

  void add_values(Value part, Value keys, const Vectors& shrink) {
    const auto add = [&](Value column, int count) {
      multiply(
          sums_, part * tile_.columns + column, count,
          [&](Value row, int v) { return load(sums_, row, v) * shrink[v]; }, weights_, frame_.index(0), keys,
          [&](int k, Value key) { return builder_.load(values_.memory, key * values_.pitch + column + k); });
    };
    const int rest = tile_.columns % part_.columns;
    builder_.for_(frame_.index(0), frame_.index(tile_.columns - rest), part_.columns,
                  [&](Value column) { add(column, part_.columns); });
    if (rest != 0) add(frame_.index(tile_.columns - rest), rest);
  }

  void finish(Value part, const Span& rows, const Span& columns) {
    copy_transposed(sums_, part * tile_.columns, by_rows_, frame_.index(0), columns.count, rows.count);
    builder_.for_(frame_.index(0), rows.count, 1, [&](Value row) {
      const Scope line = group_.at(row_axis, rows.begin + row);
      const Value peak = builder_.load(peaks_.memory, part * part_.rows + row);
      const Value total = builder_.load(totals_.memory, part * part_.rows + row);
      builder_.for_(frame_.index(0), columns.count, lanes_, [&](Value column) {
        Scope some = line.over(column_axis, columns.begin + column, lanes_, tail_mask(columns.count - column));
        const Value weighted = builder_.load(by_rows_.memory, row * by_rows_.pitch + column, lanes_);
        some.write(attention_.epilogue(some, weighted, peak, total));
      });
    });
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Attention attention_;
  const ProductShare& share_;
  const ProductBlock& tile_;
  const ProductBlock& part_;
  const int features_;
  const int lanes_;
  const int vectors_;  ///< In a part.
  const int parts_;    ///< In the tile.
  const Scope group_;

  // Those that hold queries along their rows have a run of rows for each part.
  const Block by_rows_;  ///< One part's queries or results, as they lie in memory.
  const Block queries_;
  const Block keys_;
  const Block values_;
  const Block weights_;
  const Block sums_;
  const Block peaks_;
  const Block totals_;
};

}  // namespace

void build_cpu_attention(Frame& frame) { CpuAttention(frame).build(); }

}  // namespace accy::jit
