// The part of a schedule that only a matrix product has.
#pragma once

#include <tuple>

#include "jit/plan/stage.hpp"

namespace accy::jit {

/// A scheduled product has a fifth axis, the only one that it reduces. Its rows and columns are those of the result,
/// and its `piece_axis` counts the splits of the depth.
inline constexpr std::size_t depth_axis = 4;
/// An attention has a sixth, as attention.hpp describes.
inline constexpr std::size_t feature_axis = 5;

struct Factor {
  /// Without any cast from a 16-bit float, so it may be narrower than the sum. Whatever makes it is its prologue.
  TermId term = no_term;
  /// Whether its elements lie closer together along the depth than along its own rows or columns.
  bool along_depth = false;
  int lanes = 1;        ///< On a GPU, the elements that a thread reads at once in that direction.
  bool copied = false;  ///< It is a load that goes to shared memory in the background.
  bool packed = false;  ///< On cores, it goes through scratch memory.
  /// On a GPU: its position divides the depth, as a convolution's does, which makes each step of it dear to address.
  bool windowed = false;

  [[nodiscard]] auto key() const { return std::tie(term, along_depth, lanes, copied, packed, windowed); }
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
  int features = 0;     ///< Of an attention's queries and keys, those that a group holds at a time.
  int buffers = 1;      ///< Tiles of each factor that are on their way at once.
  int band = 1;         ///< Blocks of rows that consecutive groups go down before they move to the next columns.

  // On a GPU.
  ProductBlock fragment{};  ///< What a subgroup multiplies at once.
  int patch = 0;         ///< Of the sums that the epilogue takes at a time: a thread's rows, or a subgroup's columns.
  int tile_choices = 0;  ///< How many the tuner has. The code does not depend on it.

  // On cores.
  bool dots = false;     ///< Vectors run along the depth, and not along the columns.
  bool shallow = false;  ///< The depth is one block, and the epilogue takes each part straight from the registers.
  bool single = false;   ///< Each matrix is one shallow part, so there is nothing to loop over.
  /// A keen prefetcher follows the right factor. It misses masked loads, so only the last part of a row has them.
  bool followed = false;
  /// Rows are so short that the prefetcher misses most of them, so a core asks for the memory beyond those at hand.
  bool fetches_beyond = false;
  /// The right factor is fetched while it is packed, since too few multiply-adds follow to fetch it among them.
  bool fetches_to_transpose = false;
  bool fetches_rows = true;  ///< The next strip of a left factor that is read in place is asked for, all at once.
  /// Each strip asks for some of the next block of a right factor that is read in place.
  bool shares_requests = false;
  bool fetches_below = false;   ///< A shallow part asks for the results of the next strip, which are far.
  bool fetches_panels = false;  ///< The packed right factor is asked into the first-level cache ahead of its use.
  bool keeps_order = false;     ///< Becomes the kernel's hint of that name.
  int short_rows = 0;           ///< The rows of a second, lower part, for a last strip that has no more.
  /// Unless 0, the right factor is packed in runs of so many columns, within which no quotient of theirs changes.
  Size run_length{0};
  /// Unless 0, each quotient of the depth goes up evenly over so many steps, and the right factor's guard repeats.
  Size period{0};

  Factor queries{};  ///< How tensor cores read these two of an attention, whose terms are not named here.
  Factor keys{};
  Size groups{0};  ///< Unless 0, only so many groups run, and take the `tiles` in turn.
  Size tiles{0};

  Size splits{1};
  Size split_length{0};    ///< A whole number of the tile's depth. Unused with one split.
  Size splits_divisor{1};  ///< In a blueprint, `splits` as a divisor.

  /// All that the code depends on.
  [[nodiscard]] auto key() const {
    return std::tuple_cat(
        queries.key(), keys.key(), std::tie(features), left.key(), right.key(),
        std::tie(sum, tile.rows, tile.columns, tile.depth, part.rows, part.columns, part.depth, buffers, band,
                 fragment.rows, fragment.columns, fragment.depth, patch, dots, shallow, single, followed,
                 fetches_beyond, fetches_to_transpose, fetches_rows, shares_requests, fetches_below, fetches_panels,
                 keeps_order, short_rows, run_length, period, groups, tiles, splits, split_length, splits_divisor));
  }
};

}  // namespace accy::jit
