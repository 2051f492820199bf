// All that planning may know about one call: the layout of its buffers, and the scalars that decide shapes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/plan/footprint.hpp"
#include "jit/plan/size.hpp"
#include "jit/program.hpp"

namespace accy::jit {

/// The widest alignment that is told apart, in bytes.
inline constexpr int cache_line = 64;

/// The greatest power of two, up to a cache line, that divides `bytes`.
inline int alignment_of(std::int64_t bytes) { return static_cast<int>((bytes | cache_line) & -(bytes | cache_line)); }

/// Where the elements of an array are.
struct Layout {
  DType dtype = DType::f32;
  Shape shape;
  Shape strides;  ///< In elements.
  /// Buffers that share memory are all placed from the address of the first of them, which is their origin.
  std::uint32_t origin = 0;
  std::int64_t offset = 0;      ///< In bytes from the origin's address.
  int alignment = cache_line;   ///< Of the origin's address.
  std::uint32_t temporary = 0;  ///< Which temporary it is, counted from 1.

  static Layout dense(DType dtype, const Shape& shape, std::uint32_t origin, std::int64_t offset = 0) {
    return {dtype, shape, dense_strides(shape), origin, offset};
  }
  [[nodiscard]] Footprint footprint() const;
};

struct Arguments {
  std::vector<Layout> buffers;  ///< Without the results.
  std::vector<Bits> scalars;
};

/// A buffer as a caller gives it.
struct GivenBuffer {
  std::uintptr_t address = 0;
  std::span<const std::int64_t> shape;
  std::span<const std::int64_t> strides;
};

/// Checks the buffers against their parameters and each other, and works out which of them share memory.
Arguments bind_arguments(const Signature& signature, std::span<const GivenBuffer> buffers,
                         std::span<const Bits> scalars);

/// Lets code depend on an extent, and on the strides that follow from fixed extents.
void fix_extent(Layout& layout, std::size_t axis);

/// The number of buffers that a caller gives.
std::size_t given_buffer_count(const Signature& signature);

}  // namespace accy::jit
