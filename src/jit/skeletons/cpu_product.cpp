// The CPU's matrix product. For each block of the depth a task packs its columns of the right factor, which then stay
// in the second-level cache while strips of the left factor pass by. The innermost loop keeps one part of a strip's
// sums in registers. Totals wait in scratch memory, and the epilogue takes each strip as soon as it is complete.
// A shallow product has no totals: its parts go from the registers to the result.
#include "jit/kir/lanes.hpp"
#include "jit/skeletons/cpu_panels.hpp"
#include "jit/skeletons/products.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/sweep.hpp"

namespace accy::jit {
namespace {

constexpr int results_ahead = 2048;  ///< In bytes.

Value multiply_add(Value a, Value b, Value sum) {
  return is_float(sum.element()) ? sum.builder->compute(ir::Op::fma, {a, b, sum}, Math::fast) : a * b + sum;
}

/// The running sums of one part, by rows.
class Registers {
 public:
  Registers(kir::Builder& builder, kir::Type type, int rows, int width) : rows_(rows), width_(width) {
    sums_.reserve(static_cast<std::size_t>(rows) * width);
    for (int k = 0; k < rows * width; ++k) sums_.push_back(builder.local(builder.integer(type, 0)));
  }

  /// Lanes outside `mask` stay as they are, whatever the factors hold there.
  void add(const std::function<Value(int row)>& left, const std::vector<Value>& right, Value mask = {}) const {
    for (int row = 0; row < rows_; ++row) {
      const Value factor = left(row);
      for (int k = 0; k < width_; ++k) {
        const kir::Local& sum = sums_[row * width_ + k];
        const Value more = multiply_add(factor, right[k], sum.get());
        sum.set(mask ? where(mask, more, sum.get()) : more);
      }
    }
  }

  [[nodiscard]] Value at(int row, int k) const { return sums_[row * width_ + k].get(); }

  [[nodiscard]] std::vector<Value> row(int row) const {
    std::vector<Value> values;
    values.reserve(width_);
    for (int k = 0; k < width_; ++k) values.push_back(at(row, k));
    return values;
  }

 private:
  int rows_;
  int width_;
  std::vector<kir::Local> sums_;
};

class Task {
 public:
  Task(Frame& frame, Value number)
      : frame_(frame),
        builder_(frame.builder),
        product_(frame.schedule.product.value()),
        // Stores around the caches need long runs, which a part does not have.
        shallow_(product_.shallow && !frame.stage.stores.front().streaming),
        type_{frame.stage[product_.sum].dtype, frame.schedule.lanes},
        share_(product_share(frame, number)),
        group_(frame, share_),
        columns_{share_.column_begin, share_.column_end},
        pitch_(product_.tile.columns + frame.schedule.lanes),
        panel_(LeftStrip::declare(frame)),
        totals_(frame.scratch(type_.element, std::int64_t{pitch_} * (product_.tile.rows + product_.part.rows))) {}

  void build() {
    group_.hoist(0);
    for_each(share_.depth_begin, share_.depth_end, product_.tile.depth, [&](Value k) {
      const RightBlock right(frame_, group_, columns_, block_at(k));
      // A thread most often goes on to the task with the next columns.
      const Value is_last = equal(block_at(k).end, share_.depth_end);
      const Value first = where(is_last, minimum(columns_.end, frame_.extent(column_axis) - 1), columns_.begin);
      const Span next_columns{first, minimum(first + columns_.length(), frame_.extent(column_axis))};
      const Lookahead next_right(frame_, group_, product_.right, column_axis, next_columns,
                                 block_at(where(is_last, share_.depth_begin, block_at(k).end)));
      for_each(share_.row_begin, share_.row_end, product_.part.rows,
               [&](Value row) { take_strip(right, next_right, strip_at(row), block_at(k)); });
    });
  }

 private:
  /// One strip over one block of the depth.
  struct Pass {
    const LeftStrip& left;
    const RightBlock& right;
    const Lookahead& next_left;
    const Lookahead& next_right;
    Span rows;
    Span depth;
  };

  void for_each(Value begin, Value end, int step, const std::function<void(Value first)>& body) {
    product_.single ? body(begin) : builder_.for_(begin, end, step, body);
  }

  [[nodiscard]] Span strip_at(Value row) const { return {row, minimum(row + product_.part.rows, share_.row_end)}; }
  [[nodiscard]] Span block_at(Value k) const { return {k, minimum(k + product_.tile.depth, share_.depth_end)}; }
  [[nodiscard]] Span block_after(Value k) const {
    return block_at(minimum(k + product_.tile.depth, share_.depth_end - 1));
  }

  void take_strip(const RightBlock& right, const Lookahead& next_right, Span rows, Span depth) {
    const LeftStrip left(frame_, group_, panel_, rows, depth);
    const Value goes_on = rows.end < share_.row_end;
    const Span next_rows = strip_at(where(goes_on, rows.end, share_.row_begin));
    const Span next_depth = block_at(where(goes_on, depth.begin, block_after(depth.begin).begin));
    const Lookahead next_left(frame_, group_, product_.left, row_axis, next_rows, next_depth);
    if (product_.fetches_rows) fetch_strip(frame_, group_, next_rows, next_depth);
    const Pass pass{left, right, next_left, next_right, rows, depth};
    // With one block nothing outlasts its strip, so all strips use the same totals.
    const Value is_whole = share_.depth_end - share_.depth_begin <= product_.tile.depth;
    const Value origin = where(is_whole, frame_.index(0), (rows.begin - share_.row_begin) * pitch_) - columns_.begin;

    const auto take_rows = [&](int count) {
      for_each(columns_.begin, columns_.end, product_.part.columns, [&](Value column) {
        const Value corner = origin + column;
        if (product_.dots) return take_dots(pass, count, column, corner);
        const auto take = [&](bool ragged) { take_part(pass, count, column, corner, ragged); };
        if (!frame_.schedule.ragged || !product_.followed) return take(frame_.schedule.ragged);
        builder_.if_(column + product_.part.columns <= columns_.end, [&] { take(false); }, [&] { take(true); });
      });
    };
    const auto take_all = [&] { take_rows(product_.part.rows); };
    if (const int few = product_.short_rows; few != 0) {
      builder_.if_(rows.length() > few, take_all, [&] { take_rows(few); });
    } else {
      take_all();
    }
    if (!shallow_) builder_.if_(equal(depth.end, share_.depth_end), [&] { finish(rows, origin); });
  }

  /// Each step adds the outer product of a column of the strip and a row of the block.
  void take_part(const Pass& pass, int rows, Value column, Value corner, bool ragged) {
    const int unroll = product_.part.depth;
    const Registers sums(builder_, type_, rows, product_.part.columns / type_.lanes);
    const auto step = [&](Value k, int further) {
      sums.add([&](int row) { return pass.left.read(row, k, further); }, pass.right.across(column, k, further, ragged));
    };
    if (product_.left.packed && product_.right.packed && !shallow_) fetch_results(pass, column, corner);
    const Value middle = pass.depth.length() & -unroll;
    builder_.for_(frame_.index(0), middle, unroll, [&](Value k) {
      for (int further = 0; further < unroll; ++further) step(k, further);
      pass.next_left.step();
      // So that a task of few strips still gets through the whole block.
      for (int line = 0; line < (product_.period == Size{0} ? 2 : 1); ++line) pass.next_right.step();
    });
    if (unroll > 1) builder_.for_(middle, pass.depth.length(), 1, [&](Value k) { step(k, 0); });
    if (shallow_) return finish_part(pass, sums, rows, column);
    add_to_totals(pass, rows, corner, [&](int row) { return sums.row(row); });
  }

  void finish_part(const Pass& pass, const Registers& sums, int rows, Value column) {
    for (int k = 0; k < product_.part.columns / type_.lanes; ++k) {
      const Value first = column + k * type_.lanes;
      const auto write = [&](Value mask) {
        for (int row = 0; row < rows; ++row) {
          builder_.if_(pass.rows.length() > row, [&] {
            const Scope line = group_.at(row_axis, pass.rows.begin + row);
            Scope scope = line.over(column_axis, first, type_.lanes, mask);
            scope.write(compute_epilogue(frame_, scope, sums.at(row, k)));
            if (product_.fetches_beyond) scope.prefetch(frame_.stage.stores.front(), results_ahead);
            if (product_.fetches_below) {
              const Scope below = group_.at(row_axis, pass.rows.begin + (row + product_.part.rows));
              below.over(column_axis, first, type_.lanes).prefetch(frame_.stage.stores.front());
            }
          });
        }
      };
      const Value left = columns_.end - first;
      builder_.if_(left >= type_.lanes, [&] { write({}); }, [&] { write(frame_.first_lanes(left, type_.lanes)); });
    }
  }

  /// The totals of a part, and in the last block the memory that the epilogue will write.
  void fetch_results(const Pass& pass, Value column, Value corner) {
    builder_.for_(pass.rows.begin, pass.rows.end, 1, [&](Value row) {
      for (int at = 0; at < product_.part.columns; at += cache_line / size_of(type_.element))
        builder_.prefetch(totals_, corner + (row - pass.rows.begin) * pitch_ + at, kir::CacheLevel::first);
    });
    const Store& store = frame_.stage.stores.front();
    if (!frame_.schedule.prefetch || store.streaming || !frame_.stage.is_direct(store.position)) return;
    const Value end = where(equal(pass.depth.end, share_.depth_end), pass.rows.end, pass.rows.begin);
    builder_.for_(pass.rows.begin, end, 1, [&](Value row) {
      const Scope line = group_.at(row_axis, row);
      for (int at = 0; at < product_.part.columns; at += cache_line / size_of(frame_.stage.views[store.view].dtype))
        builder_.prefetch(store.view, line.at(column_axis, column + at).position(store.position));
    });
  }

  /// Vectors run along the depth, and their lanes are added up at the end.
  void take_dots(const Pass& pass, int rows, Value column, Value corner) {
    const int lanes = type_.lanes;
    const Registers sums(builder_, type_, rows, product_.part.columns);
    const auto step = [&](Value k, Value mask) {
      sums.add([&](int row) { return pass.left.read(row, k, 0, lanes); }, pass.right.along(column, k, mask), mask);
    };
    const Value length = pass.depth.length();
    const Value middle = length & -lanes;
    builder_.for_(frame_.index(0), middle, lanes, [&](Value k) { step(k, {}); });
    builder_.if_(middle < length, [&] { step(middle, frame_.first_lanes(length - middle, lanes)); });
    add_to_totals(pass, rows, corner, [&](int row) { return std::vector{kir::add_lanes(sums.row(row))}; });
  }

  void add_to_totals(const Pass& pass, int rows, Value corner, const std::function<std::vector<Value>(int)>& sums_of) {
    const auto store = [&](bool adds) {
      for (int row = 0; row < rows; ++row) {
        int at = row * pitch_;
        for (const Value sums : sums_of(row)) {
          builder_.store(totals_, corner + at, adds ? builder_.load(totals_, corner + at, sums.lanes()) + sums : sums);
          at += sums.lanes();
        }
      }
    };
    builder_.if_(pass.depth.begin > share_.depth_begin, [&] { store(true); }, [&] { store(false); });
  }

  void finish(Span rows, Value origin) {
    builder_.for_(rows.begin, rows.end, 1, [&](Value row) {
      Scope line = group_.at(row_axis, row);
      const Value start = origin + (row - rows.begin) * pitch_;
      sweep(frame_, columns_.begin, columns_.end, [&](const Step& step) {
        Scope scope = line.over(column_axis, step.first, step.lanes, step.mask);
        scope.write(compute_epilogue(frame_, scope, builder_.load(totals_, start + step.first, step.lanes)));
      });
    });
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Product& product_;
  bool shallow_;
  kir::Type type_;
  ProductShare share_;
  Scope group_;
  Span columns_;
  int pitch_;
  kir::MemoryId panel_;
  kir::MemoryId totals_;
};

}  // namespace

void build_cpu_product(Frame& frame) {
  const Product& product = frame.schedule.product.value();
  if (product.groups == Size{0}) return Task(frame, {}).build();
  // Small tiles go in runs, so that each group reads and writes long stretches of memory.
  const Value group = frame.builder.cast(frame.builder.group_id(), frame.index_type);
  const Value length = (frame.size(product.tiles) - 1) / frame.size(product.groups) + 1;
  frame.builder.for_(group * length, minimum(group * length + length, frame.size(product.tiles)), 1,
                     [&](Value number) { Task(frame, number).build(); });
}

}  // namespace accy::jit
