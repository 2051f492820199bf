// Schedules matrix products on GPUs, and lays out the shared memory of their skeletons.
#pragma once

#include <optional>
#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Nothing unless the stage is a product that fills tiles in both directions, or a small one with a long depth. Of the
/// tuning, `tile` counts through the tile shapes that suit, `waves` is the number of splits and `unroll` the band.
std::optional<std::vector<Launch>> schedule_gpu_product(const Stage& stage, const ScheduleContext& context,
                                                        Temporaries& temporaries);

/// A buffer of a tiled product. A factor that is transposed on its way has lines that are a little longer, so
/// that it meets no bank twice.
struct LineBuffers {
  explicit LineBuffers(const Product& product)
      : left_pitch(product.tile.rows + (product.left.along_depth ? 4 : 0)),
        right_pitch(product.tile.columns + (product.right.along_depth ? 4 : 0)),
        right_place(left_pitch * product.tile.depth),
        buffer_elements(right_place + right_pitch * product.tile.depth) {}

  int left_pitch;
  int right_pitch;
  int right_place;
  int buffer_elements;
};

/// A tile from which fragments are loaded. Its lines are padded so that those of a fragment lie in different banks.
struct PaddedTile {
  PaddedTile(const Factor& factor, int own_length, int depth, DType type)
      : own_stride(factor.along_depth ? depth + 16 / size_of(type) : 1),
        depth_stride(factor.along_depth ? 1 : own_length + 8),
        elements(factor.along_depth ? own_length * own_stride : depth * depth_stride) {}

  [[nodiscard]] int pitch() const { return std::max(own_stride, depth_stride); }

  int own_stride;
  int depth_stride;
  int elements;
};

/// Of a subgroup's patch of sums.
inline int patch_pitch(int columns) { return columns + 8; }

/// Whether the pipeline computes the transpose of a product, with the squads side by side along its columns.
inline bool is_flipped(const Product& product, DType type) { return type == DType::f32 && !product.right.along_depth; }

}  // namespace accy::jit
