// Orders a product's tiles, and runs its epilogue over patches of sums.
#include "jit/skeletons/gpu_products.hpp"

#include <algorithm>
#include <deque>

#include "jit/skeletons/chunks.hpp"

namespace accy::jit {

ProductShare banded_share(Frame& frame, Value number) {
  const Schedule& schedule = frame.schedule;
  const int band = schedule.product.value().band;
  ProductShare share = product_share(frame, number);
  if (band == 1) return share;
  const Value row_block = frame.divide(share.row_begin, schedule.rows_per_group);
  const Value top = row_block & -band;
  const Value height = minimum(frame.size(schedule.row_blocks) - top, band);
  const Value place =
      (row_block - top) * frame.size(schedule.pieces) + frame.divide(share.column_begin, schedule.piece_length);
  const Value piece = frame.builder.unchecked(ir::Op::divide, place, height);
  share.row_begin = (top + place - piece * height) * frame.size(schedule.rows_per_group);
  share.row_end = minimum(share.row_begin + frame.size(schedule.rows_per_group), frame.extent(row_axis));
  share.column_begin = piece * frame.size(schedule.piece_length);
  share.column_end = minimum(share.column_begin + frame.size(schedule.piece_length), frame.extent(column_axis));
  return share;
}

TileSource left_source(const Product& product) {
  return {product.left, row_axis, depth_axis, product.tile.rows, product.tile.depth};
}

TileSource right_source(const Product& product) {
  return {product.right, column_axis, depth_axis, product.tile.columns, product.tile.depth};
}

Steps::Steps(Frame& frame, const ProductShare& share) {
  const int depth = frame.schedule.product.value().tile.depth;
  count = frame.divide(share.depth_end - share.depth_begin + (depth - 1), {depth});
  ragged = share.depth_begin + (count - 1) * depth;
}

void write_patch(Frame& frame, const Scope& group, const Share& share, const SumPatch& patch) {
  kir::Builder& builder = frame.builder;
  const TermId sum = frame.schedule.product.value().sum;
  const int lanes = std::min(frame.schedule.lanes, patch.rows * patch.columns / patch.threads);
  const int abreast = std::min(patch.columns / lanes, patch.threads);
  const auto [first_row, vector] = split_by(patch.thread, abreast);
  const Value first = patch.place + first_row * patch.pitch + vector * lanes;
  const kir::AccessHints aligned{.alignment = std::min(lanes * size_of(frame.stage[sum].dtype), 16)};

  std::deque<Scope> columns;
  std::vector<Chunk> chunks;
  for (int right = 0; right < patch.columns; right += abreast * lanes) {
    const Value column =
        share.column_begin + builder.cast(patch.column_in_tile + vector * lanes + right, frame.index_type);
    columns.push_back(group.over(column_axis, minimum(column, share.column_end - lanes), lanes));
    columns.back().hoist(0);
    for (int down = 0; down < patch.rows; down += patch.threads / abreast) {
      Value sums;
      for (int slice = 0; slice < patch.slices; ++slice) {
        const Value part =
            builder.load(patch.memory, first + ((slice * patch.rows + down) * patch.pitch + right), lanes, {}, aligned);
        sums = sums ? sums + part : part;
      }
      const Value row = share.row_begin + builder.cast(patch.row_in_tile(first_row + down), frame.index_type);
      chunks.push_back({columns.back().at(row_axis, minimum(row, share.row_end - 1)),
                        (row < share.row_end) & (column < share.column_end)});
      patch.define ? patch.define(chunks.back().scope, sums, first_row + down) : chunks.back().scope.define(sum, sums);
    }
  }
  store_chunks(frame, chunks, true);
}

void for_each_patch(Frame& frame, int count, const std::function<void(int)>& fill,
                    const std::function<void(Value)>& write) {
  kir::Builder& builder = frame.builder;
  builder.for_(builder.integer({DType::i32}, 0), builder.integer({DType::i32}, count), 1, [&](Value patch) {
    for (int k = 0; k < count; ++k) builder.if_(equal(patch, k), [&] { fill(k); });
    write(patch);
  });
}

}  // namespace accy::jit
