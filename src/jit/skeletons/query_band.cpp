// Four neighbouring threads share each row, so a peak takes two shuffles, and a total none until the end.
#include "jit/skeletons/query_band.hpp"

#include <bit>
#include <limits>
#include <numbers>

#include "jit/schedule/attention.hpp"
#include "jit/schedule/gpu_products.hpp"
#include "jit/skeletons/gpu_products.hpp"

namespace accy::jit {
namespace {

using ir::Op;

int row_of(int element) { return element / 2 % 2; }
/// From the first column of the thread.
int column_of(int element) { return element / 4 * 8 + element % 2; }

/// Whether a term is a constant above 0, or such over the root of an integer. If that integer is not above 0, every
/// weight is NaN however it is worked out.
bool is_positive(const Stage& stage, TermId id) {
  const Term& term = stage[id];
  const auto is = [&](TermId of, Op op) { return stage[of].kind == TermKind::compute && stage[of].op == op; };
  const auto is_root = [&](TermId of, Op op) {
    return is(of, op) && is(stage[of].operands[0], Op::cast) &&
           is_integer(stage[stage[stage[of].operands[0]].operands[0]].dtype);
  };
  if (term.kind == TermKind::constant)
    return float_value(term.dtype, term.payload) > 0x1p-20 && float_value(term.dtype, term.payload) < 0x1p20;
  return is_root(id, Op::rsqrt) ||
         (is(id, Op::divide) && is_positive(stage, term.operands[0]) && is_root(term.operands[1], Op::sqrt));
}

TermId scale_of(const Stage& stage, const AttentionParts& parts) {
  const Term& score = stage[parts.score];
  if (score.kind != TermKind::compute || score.op != Op::multiply) return no_term;
  for (int k = 0; k < 2; ++k) {
    const TermId other = score.operands[1 - k];
    if (score.operands[k] == parts.dot && stage[other].axes == 0 && stage[other].levels == 0 &&
        is_positive(stage, other))
      return other;
  }
  return no_term;
}

}  // namespace

AttentionSources::AttentionSources(const Attention& attention, int multiple) {
  const Product& product = attention.product;
  const auto source = [&](Factor factor, TermId term, std::size_t own_axis, int features, std::size_t step_axis,
                          int step) {
    factor.term = term;
    const auto length = multiple != 0 ? round_up(features, multiple) : std::bit_ceil(static_cast<unsigned>(features));
    return TileSource{factor, own_axis, step_axis, static_cast<int>(length), step, own_axis == feature_axis};
  };
  query = source(product.queries, attention.parts.query, feature_axis, product.features, row_axis, product.tile.rows);
  key = source(product.keys, attention.parts.key, feature_axis, product.features, depth_axis, product.tile.depth);
  value =
      source(product.right, attention.parts.value, column_axis, product.tile.columns, depth_axis, product.tile.depth);
}

FragmentRow::FragmentRow(kir::Matrices& matrices, int columns, int width)
    : matrices(matrices), each(width / 2), fragments(columns / width) {
  for (Value& fragment : fragments) fragment = matrices.fragment(kir::Role::sum, DType::f32, QueryBand::rows, width);
}

QueryBand::QueryBand(Frame& frame, const Attention& attention, const Scope& group, Value top, int width)
    : frame_(frame),
      builder_(frame.builder),
      matrices_(frame.builder),
      attention_(attention),
      group_(group),
      top_(top),
      thread_(frame.builder.thread_id() & (frame.schedule.subgroup - 1)),
      sums_(matrices_, attention.product.tile.columns, width),
      weights_(attention.product.tile.depth / 16) {
  if (const TermId scale = scale_of(frame.stage, attention.parts); scale != no_term) scale_ = Scope(group).value(scale);
  for (Value& weights : weights_)
    weights = matrices_.fragment(kir::Role::left, frame.stage[attention.parts.value].dtype, rows, 16);
  const ProductShare& share = attention.share;
  rows_.reserve(2);
  for (int k = 0; k < 2; ++k) {
    const Value row =
        minimum(share.row_begin + builder_.cast(top + (thread_ >> 2) + 8 * k, frame.index_type), share.row_end - 1);
    rows_.push_back({group.at(row_axis, row), last_key(row), builder_.local(attention.first_peak()),
                     builder_.local(attention.zero()), builder_.local(attention.zero())});
    rows_.back().scope.hoist(0);
  }
}

Value QueryBand::last_key(Value row) {
  const Value last = attention_.share.depth_end - 1;
  Scope scope = group_.at(row_axis, row);
  return attention_.is_causal() ? minimum(last, attention_.last_key(scope)) : last;
}

void QueryBand::score(const FragmentRow& dots, Value first_key) {
  const Value first = first_key + builder_.cast((thread_ & 3) * 2, frame_.index_type);
  for (int k = 0; k < dots.size(); ++k) {
    const Value key = minimum(first + column_of(k), attention_.share.depth_end - 1);
    dots.set(k, attention_.score(rows_[row_of(k)].scope.at(depth_axis, key), dots.get(k)));
  }
}

void QueryBand::hide(const FragmentRow& dots, Value first_key) {
  const Value first = first_key + builder_.cast((thread_ & 3) * 2, frame_.index_type);
  for (int k = 0; k < dots.size(); ++k) {
    dots.set(k, where(rows_[row_of(k)].last_key - first < column_of(k), -std::numeric_limits<double>::infinity(),
                      dots.get(k)));
  }
}

/// The difference is taken first, since a fused product would leave the rounding of a large peak in the exponent.
Value QueryBand::shrink(Value score, Value peak) {
  const Value rate = scale_ ? scale_ * std::numbers::log2e : builder_.real({DType::f32}, std::numbers::log2e);
  return builder_.compute(Op::exp2, {(score - peak) * rate}, Math::fast);
}

void QueryBand::weigh(const FragmentRow& dots, Value first_key) {
  if (!scale_) score(dots, first_key);
  const Value seen_by_all = last_key(attention_.share.row_begin + builder_.cast(top_, frame_.index_type));
  builder_.if_rarely(seen_by_all - first_key < attention_.product.tile.depth - 1, [&] { hide(dots, first_key); });

  std::array peaks{rows_[0].peak.get(), rows_[1].peak.get()};
  for (int k = 0; k < dots.size(); ++k) peaks[row_of(k)] = attention_.higher(peaks[row_of(k)], dots.get(k));
  std::array<Value, 2> totals;
  for (int k = 0; k < 2; ++k) {
    for (const int distance : {1, 2}) peaks[k] = attention_.higher(peaks[k], builder_.shuffle_xor(peaks[k], distance));
    rows_[k].decay.set(shrink(rows_[k].peak.get(), peaks[k]));
    rows_[k].peak.set(peaks[k]);
    totals[k] = rows_[k].total.get() * rows_[k].decay.get();
  }
  for (int k = 0; k < dots.size(); ++k) {
    const Value weight = shrink(dots.get(k), peaks[row_of(k)]);
    totals[row_of(k)] = totals[row_of(k)] + weight;
    dots.set(k, weight);
  }
  for (int k = 0; k < 2; ++k) rows_[k].total.set(totals[k]);
}

void QueryBand::prepare(const FragmentRow& dots) {
  for (int k = 0; k < sums_.size(); ++k) sums_.set(k, sums_.get(k) * rows_[row_of(k)].decay.get());
  for (int k = 0; k < dots.size(); k += 2)
    matrices_.fragment_set(weights_[k / 8], k / 2 % 4, dots.get(k), dots.get(k + 1));
}

/// Each row's peak and total lie in the padding of the patch.
void QueryBand::write(kir::MemoryId patches) {
  const int width = attention_.product.patch;
  const int pitch = patch_pitch(width);
  const Value place = split_by(builder_.thread_id(), frame_.schedule.subgroup).first * (rows * pitch);
  const Value own_row = place + (thread_ >> 2) * pitch;
  const auto store_pair = [&](Value at, Value first, Value second) {
    builder_.store(patches, at, builder_.pack(std::array{first, second}), {}, {.alignment = 8});
  };
  for (int k = 0; k < 2; ++k) {
    Value total = rows_[k].total.get();
    for (const int distance : {1, 2}) total = total + builder_.shuffle_xor(total, distance);
    const Value peak =
        scale_ ? attention_.higher(rows_[k].peak.get() * scale_, attention_.first_peak()) : rows_[k].peak.get();
    builder_.if_(equal(thread_ & 3, 0), [&] { store_pair(own_row + (8 * k * pitch + width), peak, total); });
  }
  const auto fill = [&](int patch) {
    for (int k = 0; k < width / 2; k += 2) {
      const int element = patch * width / 2 + k;
      store_pair(own_row + (thread_ & 3) * 2 + (8 * row_of(k) * pitch + column_of(k)), sums_.get(element),
                 sums_.get(element + 1));
    }
  };
  const auto define = [&](Scope& scope, Value sums, Value row) {
    const Value pair = builder_.load(patches, place + row * pitch + width, 2, {}, {.alignment = 8});
    const Value results[] = {sums, builder_.extract(pair, 0), builder_.extract(pair, 1)};
    for (const TermId id : frame_.stage.projections(attention_.product.sum))
      scope.define(id, results[frame_.stage[id].payload]);
  };
  for_each_patch(frame_, attention_.product.tile.columns / width, fill, [&](Value patch) {
    matrices_.subgroup_barrier();
    write_patch(frame_, group_, attention_.share,
                {patches, place, rows, width, pitch, 1, frame_.schedule.subgroup, thread_,
                 [&](Value row) { return top_ + row; }, patch * width, define});
    matrices_.subgroup_barrier();
  });
}

}  // namespace accy::jit
