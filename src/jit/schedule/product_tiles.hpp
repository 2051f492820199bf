// The part of a schedule that only a matrix product has.
#pragma once

#include <tuple>

#include "jit/plan/stage.hpp"

namespace accy::jit {

/// A scheduled product has a fifth axis, the only one that it reduces. Its rows and columns are those of the result,
/// and its `piece_axis` counts the splits of the depth.
inline constexpr std::size_t depth_axis = 4;

struct Factor {
  /// Without any cast from a 16-bit float, so it may be narrower than the sum. Whatever makes it is its prologue.
  TermId term = no_term;
  /// Whether its elements lie closer together along the depth than along its own rows or columns.
  bool along_depth = false;
};

struct ProductBlock {
  int rows = 0;
  int columns = 0;
  int depth = 0;
};

/// A group takes `rows_per_group` rows and `piece_length` columns of one batch, over one split of the depth.
struct Product {
  Factor left;           ///< Changes along no column.
  Factor right;          ///< Changes along no row.
  TermId sum = no_term;  ///< The `reduce`. Whatever follows it is the epilogue.

  ProductBlock tile{};  ///< What a group holds in scratch memory at a time.
  ProductBlock part{};  ///< What a thread, or the threads that multiply together, hold in registers.
  int buffers = 1;      ///< Tiles of each factor that are on their way at once.
  int band = 1;         ///< Blocks of rows that consecutive groups go down before they move to the next columns.

  Size splits{1};
  Size split_length{0};    ///< A whole number of the tile's depth. Unused with one split.
  Size splits_divisor{1};  ///< In a blueprint, `splits` as a divisor.

  /// All that the code depends on.
  [[nodiscard]] auto key() const {
    return std::tie(left.term, left.along_depth, right.term, right.along_depth, sum, tile.rows, tile.columns,
                    tile.depth, part.rows, part.columns, part.depth, buffers, band, splits, split_length,
                    splits_divisor);
  }
};

}  // namespace accy::jit
