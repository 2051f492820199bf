// Packs factors into scratch memory, applying their prologues on the way, and reads them back.
#include "jit/skeletons/cpu_panels.hpp"

#include <bit>

#include "jit/schedule/products.hpp"
#include "jit/skeletons/cpu_tiles.hpp"

namespace accy::jit {
namespace {

/// How many steps of the depth ahead the packed right factor is fetched into the first-level cache.
constexpr int panel_lead = 8;
/// How many columns ahead a shallow right factor is fetched while it is transposed.
constexpr int transposing_lead = 128;

DType sum_type(const Frame& frame) { return frame.stage[frame.schedule.product.value().sum].dtype; }

Value widened(Frame& frame, Scope scope, const Factor& factor) {
  return frame.builder.splat(frame.builder.cast(scope.value(factor.term), sum_type(frame)), scope.lanes());
}

bool lies_by_rows(const Product& product) { return product.dots || product.left.along_depth; }

/// From one row of the strip to the next, or if it lies by columns, from one column. The spare vector spreads the rows
/// over the cache's sets.
int left_pitch(const Frame& frame) {
  const Product& product = frame.schedule.product.value();
  return lies_by_rows(product) ? product.tile.depth + frame.schedule.lanes
                               : static_cast<int>(std::bit_ceil(static_cast<unsigned>(product.part.rows)));
}

const Term* fetched_load(const Frame& frame, const Factor& factor) {
  const TermId load = load_to_fetch(frame.stage, frame.schedule, factor.term);
  return load == no_term ? nullptr : &frame.stage[load];
}

/// From one line of a block that is worth fetching to the next, or 0 if none is. Windows overlap, so all that is new in
/// a block is what the last step of each period reads. Without a period, finding that would cost more than waiting.
Size fetching_step(const Frame& frame, std::size_t own_axis) {
  const Product& product = frame.schedule.product.value();
  return own_axis == column_axis && product.run_length != Size{0} ? product.period : Size{1};
}

bool is_looked_ahead(const Frame& frame, const Factor& factor, std::size_t own_axis) {
  const bool is_shared = own_axis == column_axis && frame.schedule.product.value().shares_requests;
  return (factor.packed || is_shared) && fetching_step(frame, own_axis) != Size{0};
}

void fetch(Frame& frame, const Term* load, Scope scope) {
  if (load != nullptr)
    frame.builder.prefetch(static_cast<kir::MemoryId>(load->payload), scope.position(load->operands[0]));
}

/// Whole steps with no mask, and then one that gets `true`, if anything is left.
void for_steps(Frame& frame, Span span, int step, const std::function<void(Value first, bool is_last)>& body) {
  const Value middle = span.end - frame.builder.unchecked(ir::Op::modulo, span.length(), frame.index(step));
  frame.builder.for_(span.begin, middle, step, [&](Value first) { body(first, false); });
  frame.builder.if_(middle < span.end, [&] { body(middle, true); });
}

/// Visits the right factor's steps of the depth, in any order. Those that lie a period apart follow each other, which
/// leaves them no division, no guard to work out, and positions that go up evenly.
void for_each_depth(Frame& frame, const Scope& columns, Span depth,
                    const std::function<void(const Scope& step, Value k)>& body) {
  kir::Builder& builder = frame.builder;
  const Product& product = frame.schedule.product.value();
  if (product.period == Size{0})
    return builder.for_(depth.begin, depth.end, 1, [&](Value k) { body(columns.at(depth_axis, k), k); });

  struct Counter {
    TermId quotient;
    kir::Local value;
    Value gain;
  };
  const Value period = frame.size(product.period);
  const TermId guard = frame.stage[main_load(frame.stage, product.right.term)].operands[1];
  builder.for_(depth.begin, minimum(depth.begin + period, depth.end), 1, [&](Value first) {
    Scope start = columns.at(depth_axis, first);
    Scope after_period = columns.at(depth_axis, period);
    const Value holds = guard == no_term ? Value{} : start.value(guard);
    std::vector<Counter> counters;
    for (const TermId quotient : quotients_of(frame.stage, depth_axis))
      counters.push_back({quotient, builder.local(start.value(quotient)), after_period.value(quotient)});
    builder.for_(first, depth.end, period, [&](Value k) {
      Scope step = columns.at(depth_axis, k);
      if (holds) step.define(guard, holds);
      for (const Counter& counter : counters) {
        const Value value = counter.value.get();
        step.define(counter.quotient, value);
        counter.value.set(value + counter.gain);
      }
      body(step, k);
    });
  });
}

}  // namespace

kir::MemoryId LeftStrip::declare(Frame& frame) {
  const Product& product = frame.schedule.product.value();
  const int lines = lies_by_rows(product) ? product.part.rows : product.tile.depth;
  return frame.scratch(sum_type(frame), product.left.packed ? lines * left_pitch(frame) : 1);
}

LeftStrip::LeftStrip(Frame& frame, const Scope& group, kir::MemoryId panel, Span rows, Span depth)
    : frame_(frame), product_(frame.schedule.product.value()), panel_(panel), depth_(depth) {
  if (product_.left.packed) {
    lies_by_rows(product_) ? pack_along_depth(group, rows) : pack_along_rows(group, rows);
    return;
  }
  rows_.reserve(product_.part.rows);
  for (int row = 0; row < product_.part.rows; ++row) {
    rows_.push_back(group.at(row_axis, row == 0 ? rows.begin : minimum(rows.begin + row, rows.end - 1)));
  }
}

void LeftStrip::pack_along_depth(const Scope& group, Span rows) const {
  const int lanes = frame_.schedule.lanes;
  frame_.builder.for_(frame_.index(0), frame_.index(product_.part.rows), 1, [&](Value row) {
    const Scope line = group.at(row_axis, minimum(rows.begin + row, rows.end - 1));
    const Value start = row * left_pitch(frame_) - depth_.begin;
    for_steps(frame_, depth_, lanes, [&](Value k, bool is_last) {
      const Value mask = is_last ? frame_.first_lanes(depth_.end - k, lanes) : Value{};
      frame_.builder.store(panel_, start + k, widened(frame_, line.over(depth_axis, k, lanes, mask), product_.left));
    });
  });
}

void LeftStrip::pack_along_rows(const Scope& group, Span rows) const {
  const int lanes = left_pitch(frame_);
  const Value mask = lanes > 1 ? frame_.first_lanes(rows.length(), lanes) : Value{};
  const Scope strip = group.over(row_axis, rows.begin, lanes, mask);
  frame_.builder.for_(depth_.begin, depth_.end, 1, [&](Value k) {
    frame_.builder.store(panel_, (k - depth_.begin) * lanes, widened(frame_, strip.at(depth_axis, k), product_.left));
  });
}

Value LeftStrip::read(int row, Value k, int step, int lanes) const {
  if (!product_.left.packed) return widened(frame_, rows_[row].at(depth_axis, depth_.begin + k + step), product_.left);
  const int pitch = left_pitch(frame_);
  return frame_.builder.load(
      panel_, lies_by_rows(product_) ? k + (row * pitch + step) : k * pitch + (step * pitch + row), lanes);
}

RightBlock::RightBlock(Frame& frame, const Scope& group, Span columns, Span depth)
    : frame_(frame), product_(frame.schedule.product.value()), group_(group), columns_(columns), depth_(depth) {
  if (!product_.right.packed) return;
  panels_ = frame.scratch(sum_type(frame), std::int64_t{product_.tile.columns} * (product_.tile.depth + 1));
  if (product_.run_length != Size{0}) {
    pack_in_runs();
    return;
  }
  product_.right.along_depth ? pack_transposing() : pack_along_columns();
}

/// A panel holds the columns of one part, step by step of the depth. A spare step spreads panels over the cache's sets.
Value RightBlock::place(Value panel, Value k) const {
  return (panel - columns_.begin) * (product_.tile.depth + 1) + k * product_.part.columns;
}

void RightBlock::pack_along_columns() const {
  const int lanes = frame_.schedule.lanes;
  frame_.builder.for_(depth_.begin, depth_.end, 1, [&](Value k) {
    const Scope line = group_.at(depth_axis, k);
    for_steps(frame_, columns_, product_.part.columns, [&](Value panel, bool is_last) {
      for (int at = 0; at < product_.part.columns; at += lanes) {
        const Value mask = is_last ? frame_.first_lanes(columns_.end - panel - at, lanes) : Value{};
        frame_.builder.store(panels_, place(panel, k - depth_.begin) + at,
                             widened(frame_, line.over(column_axis, panel + at, lanes, mask), product_.right));
      }
    });
  });
}

/// A vector of a panel is filled once for each run that it meets, and each time keeps the lanes of earlier runs.
void RightBlock::pack_in_runs() const {
  kir::Builder& builder = frame_.builder;
  const int lanes = frame_.schedule.lanes;
  const Value length = frame_.size(product_.run_length);
  builder.for_(columns_.begin, columns_.end, product_.part.columns, [&](Value panel) {
    builder.for_(panel, panel + product_.part.columns, lanes, [&](Value first) {
      const Value last = minimum(first + lanes, columns_.end) - 1;
      const Value start = minimum(first, last);
      builder.for_(start - builder.unchecked(ir::Op::modulo, start, length), last + 1, length, [&](Value run) {
        const Value is_earlier = frame_.first_lanes(run - first, lanes);
        Scope at_run = group_.at(column_axis, run);
        Scope part = group_.over(column_axis, first, lanes,
                                 ~is_earlier & frame_.first_lanes(minimum(run + length, last + 1) - first, lanes));
        for (const TermId quotient : quotients_of(frame_.stage, column_axis))
          part.define(quotient, at_run.value(quotient));
        for_each_depth(frame_, part, depth_, [&](const Scope& step, Value k) {
          const Value to = place(panel, k - depth_.begin) + (first - panel);
          const Value factor = widened(frame_, step, product_.right);
          builder.store(panels_, to, where(is_earlier, builder.load(panels_, to, lanes), factor));
        });
      });
    });
  });
}

void RightBlock::pack_transposing() const {
  kir::Builder& builder = frame_.builder;
  const int side = frame_.schedule.lanes;
  const Term* const load = product_.fetches_to_transpose ? fetched_load(frame_, product_.right) : nullptr;
  builder.for_(columns_.begin, columns_.end, product_.part.columns, [&](Value panel) {
    builder.for_(frame_.index(0), frame_.index(product_.part.columns), side, [&](Value at) {
      builder.for_(depth_.begin, depth_.end, side, [&](Value k) {
        const Scope steps = group_.over(depth_axis, k, side, frame_.first_lanes(depth_.end - k, side));
        std::vector<Value> block;
        block.reserve(side);
        for (int line = 0; line < side; ++line) {
          block.push_back(
              widened(frame_, steps.at(column_axis, minimum(panel + at + line, columns_.end - 1)), product_.right));
        }
        for (int line = 0; line < side; ++line)
          fetch(frame_, load, group_.at(depth_axis, k).at(column_axis, panel + at + (line + transposing_lead)));
        block = transposed(std::move(block));
        const Value corner = place(panel, k - depth_.begin) + at;
        for (int line = 0; line < side; ++line)
          builder.store(panels_, corner + line * product_.part.columns, block[line]);
      });
    });
  });
}

std::vector<Value> RightBlock::across(Value column, Value k, int step, bool ragged) const {
  const int lanes = frame_.schedule.lanes;
  const int width = product_.part.columns;
  const Term* const load = product_.shares_requests ? nullptr : fetched_load(frame_, product_.right);
  std::vector<Value> vectors;
  for (int at = 0; at < width; at += lanes) {
    if (product_.right.packed) {
      vectors.push_back(frame_.builder.load(panels_, place(column, k) + (step * width + at), lanes));
      if (product_.fetches_panels)
        frame_.builder.prefetch(panels_, place(column, k) + ((step + panel_lead) * width + at), kir::CacheLevel::first);
      continue;
    }
    const Value mask = ragged ? frame_.first_lanes(columns_.end - column - at, lanes) : Value{};
    const Scope part = group_.over(column_axis, column + at, lanes, mask);
    vectors.push_back(widened(frame_, part.at(depth_axis, depth_.begin + k + step), product_.right));
    if (load != nullptr && at * size_of(load->dtype) % cache_line == 0) {
      const Scope first = group_.at(column_axis, column + at);
      fetch(frame_, load, first.at(depth_axis, depth_.begin + product_.tile.depth + k + step));
    }
  }
  return vectors;
}

std::vector<Value> RightBlock::along(Value column, Value k, Value mask) const {
  const Scope steps = group_.over(depth_axis, depth_.begin + k, frame_.schedule.lanes, mask);
  const Scope first = group_.at(depth_axis, depth_.begin + k);
  const Term* const load = fetched_load(frame_, product_.right);
  std::vector<Value> vectors;
  vectors.reserve(product_.part.columns);
  for (int at = 0; at < product_.part.columns; ++at) {
    const Value own = minimum(column + at, columns_.end - 1);
    vectors.push_back(widened(frame_, steps.at(column_axis, own), product_.right));
    fetch(frame_, load, first.at(column_axis, own + product_.part.columns));
  }
  return vectors;
}

void fetch_strip(Frame& frame, const Scope& group, Span rows, Span depth) {
  const Factor& left = frame.schedule.product.value().left;
  const Term* const load = fetched_load(frame, left);
  if (load == nullptr || left.packed || !left.along_depth) return;
  const int line = cache_line / size_of(load->dtype);
  frame.builder.for_(rows.begin, rows.end, 1, [&](Value row) {
    const Scope run = group.at(row_axis, row);
    frame.builder.for_(depth.begin, depth.end + line, line,
                       [&](Value k) { fetch(frame, load, run.at(depth_axis, k)); });
  });
}

Lookahead::Lookahead(Frame& frame, const Scope& group, const Factor& factor, std::size_t own_axis, Span own, Span depth)
    : frame_(frame),
      group_(group),
      load_(is_looked_ahead(frame, factor, own_axis) ? fetched_load(frame, factor) : nullptr),
      inner_axis_(factor.along_depth ? depth_axis : own_axis),
      outer_axis_(factor.along_depth ? own_axis : depth_axis),
      inner_(factor.along_depth ? depth : own),
      outer_(factor.along_depth ? own : depth),
      outer_step_(frame.size(load_ != nullptr ? fetching_step(frame, own_axis) : Size{1})),
      along_(frame.builder.local(inner_.begin)),
      across_(frame.builder.local(outer_.begin + (outer_step_ - 1) -
                                  frame.builder.unchecked(ir::Op::modulo, outer_.begin, outer_step_))) {}

void Lookahead::step() const {
  if (load_ == nullptr) return;
  const Value along = along_.get();
  const Value across = across_.get();
  const Scope line = group_.at(outer_axis_, across);
  fetch(frame_, load_, line.at(inner_axis_, along));
  // A run that is not aligned reaches into one more line.
  const Value goes_on = along < inner_.end;
  along_.set(where(goes_on, along + cache_line / size_of(load_->dtype), inner_.begin));
  across_.set(where(goes_on, across, minimum(across + outer_step_, outer_.end - 1)));
}

}  // namespace accy::jit
