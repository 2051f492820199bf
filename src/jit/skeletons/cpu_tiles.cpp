// Transposes square blocks in registers, first within chunks of 16 bytes, and then the chunks themselves.
#include "jit/skeletons/cpu_tiles.hpp"

#include <algorithm>

#include "jit/kir/lanes.hpp"
#include "jit/skeletons/sweep.hpp"

namespace accy::jit {
namespace {

/// Shuffles are quickest within chunks of this many bytes, or of whole ones.
constexpr int chunk_bytes = 16;

/// The low or the high halves of each chunk of `a` and `b`, in turn.
Value interleave(Value a, Value b, int chunk, int half) {
  const int lanes = a.lanes();
  std::vector<std::uint8_t> selection(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    selection[lane] = lane / chunk * chunk + half * chunk / 2 + lane % chunk / 2 + lane % 2 * lanes;
  return a.builder->shuffle(a, b, std::move(selection));
}

}  // namespace

std::vector<Value> transposed(std::vector<Value> block) {
  const auto side = static_cast<int>(block.size());
  const int chunk = std::min(chunk_bytes / size_of(block.front().element()), side);
  const int chunks = side / chunk;
  std::vector<Value> next(side);
  for (int round = 1; round < chunk; round *= 2, block.swap(next)) {
    for (int k = 0; k < side; ++k) {
      const int from = k / chunk * chunk + k % chunk / 2;
      next[k] = interleave(block[from], block[from + chunk / 2], chunk, k % 2);
    }
  }
  for (int round = 1; round < chunks; round *= 2, block.swap(next)) {
    for (int k = 0; k < side; ++k) {
      const int from = k % (side / 2) / chunk * 2 * chunk + k % chunk;
      next[k] = kir::every_other(block[from], block[from + chunk], k / (side / 2), side, chunk);
    }
  }
  return block;
}

TransposedTile::TransposedTile(Frame& frame, const Scope& group, const Share& share, TermId load)
    : frame_(frame),
      share_(share),
      load_(load),
      pitch_(transposed_pitch(frame.schedule.piece_length == Size{0} ? frame.extent(column_axis)
                                                                     : frame.size(frame.schedule.piece_length))),
      // Reads are never masked, so there is room for a step past the end.
      tile_(frame.scratch(frame.stage[load].dtype, frame.schedule.tile_room + wide_lanes(frame.schedule))) {
  kir::Builder& builder = frame.builder;
  const int side = std::min(frame.schedule.lanes, widest_transposed_block);
  builder.for_(share.column_begin, share.column_end, side, [&](Value column) {
    builder.for_(share.row_begin, share.row_end, side, [&](Value row) {
      const Scope rows = group.over(row_axis, row, side, frame.first_lanes(share.row_end - row, side));
      std::vector<Value> block;
      block.reserve(side);
      for (int k = 0; k < side; ++k)
        block.push_back(rows.at(column_axis, minimum(column + k, share.column_end - 1)).value(load));
      if (frame.schedule.prefetch) fetch_next(group, row, column, side);
      block = transposed(std::move(block));
      const Value corner = (row - share.row_begin) * pitch_ + (column - share.column_begin);
      for (int k = 0; k < side; ++k) builder.store(tile_, corner + pitch_ * k, block[k]);
    });
  });
}

/// A tile's runs are too short for the hardware to follow. After the last columns come the first of the next tile's
/// rows.
void TransposedTile::fetch_next(const Scope& group, Value row, Value column, int side) const {
  const Term& load = frame_.stage[load_];
  if (!frame_.stage.is_direct(load.operands[0])) return;
  const Value last = frame_.extent(column_axis) - 1;
  const Value goes_on = column + side <= last;
  const Scope rows = group.at(row_axis, where(goes_on, row, row + (share_.row_end - share_.row_begin)));
  const Value first = where(goes_on, column + side, 0);
  for (int k = 0; k < side; ++k) {
    frame_.builder.prefetch(static_cast<kir::MemoryId>(load.payload),
                            rows.at(column_axis, minimum(first + k, last)).position(load.operands[0]));
  }
}

void TransposedTile::define(Scope& scope, Value row, Value first) const {
  const Value at = (row - share_.row_begin) * pitch_ + (first - share_.column_begin);
  scope.define(load_, frame_.builder.load(tile_, at, scope.lanes()));
}

}  // namespace accy::jit
