// What the GPU's product skeletons share: the order of their tiles, and the way from sums to the epilogue.
#pragma once

#include <functional>

#include "jit/skeletons/products.hpp"
#include "jit/skeletons/tile_reader.hpp"

namespace accy::jit {

/// Like `product_share`, but consecutive tiles go down a band of rows, so that those which run together share factors.
ProductShare banded_share(Frame& frame, Value number = {});

TileSource left_source(const Product& product);
TileSource right_source(const Product& product);

/// The steps along a share's depth. The last one, which alone may be ragged, is taken first.
struct Steps {
  Steps(Frame& frame, const ProductShare& share);

  Value count;
  Value ragged;  ///< Where that one starts.
};

/// Some sums of a tile that lie in shared memory, by rows. From there the epilogue takes them in vectors along the rows
/// of the result, whatever order the registers had, and its code is needed only once.
struct SumPatch {
  kir::MemoryId memory = 0;
  Value place;
  int rows = 0;
  int columns = 0;
  int pitch = 0;
  int slices = 1;  ///< So many patches follow each other, and are added up.

  int threads = 0;  ///< Those that share it.
  Value thread;

  std::function<Value(Value row)> row_in_tile;
  Value column_in_tile;
  /// Gives their values to the terms that the epilogue starts from, if that is not just the product's sum.
  std::function<void(Scope&, Value sums, Value row)> define{};
};

void write_patch(Frame& frame, const Scope& group, const Share& share, const SumPatch& patch);

/// A loop over patches, in which `fill` has code of its own for each, since it names registers.
void for_each_patch(Frame& frame, int count, const std::function<void(int)>& fill,
                    const std::function<void(Value)>& write);

/// The quotient and the remainder of an integer that is not negative.
inline std::pair<Value, Value> split_by(Value value, int power_of_two) {
  return {value >> std::countr_zero(static_cast<unsigned>(power_of_two)), value & (power_of_two - 1)};
}

}  // namespace accy::jit
