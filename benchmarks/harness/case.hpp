// One workload at one size, as `run.py` describes it, and its pseudo-random inputs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

/// The constants of the workloads. `workloads.py` has the same ones.
inline constexpr float saxpy_scale = 0.5F;
inline constexpr float epsilon = 1e-5F;
inline constexpr float interest_rate = 0.02F;
inline constexpr float volatility = 0.3F;

/// A contiguous array of floats.
struct Operand {
  bool is_read = false;
  bool is_written = false;
  std::vector<std::int64_t> shape;
  float low = 0;
  float high = 0;
  std::uint32_t seed = 0;

  [[nodiscard]] std::int64_t size() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : shape) count *= extent;
    return count;
  }

  /// What an input holds at first: uniform from `low` to `high`, by a hash, so that a reference needs no copy of it.
  [[nodiscard]] float operator[](std::int64_t position) const {
    std::uint32_t bits = static_cast<std::uint32_t>(position) + seed * 0x9e3779b9U;
    bits = (bits ^ bits >> 16U) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13U) * 0xc2b2ae35U;
    return low + (high - low) * 0x1p-24F * static_cast<float>(static_cast<std::int32_t>((bits ^ bits >> 16U) >> 8U));
  }
};

struct Case {
  std::string workload;
  int sets = 1;        ///< Copies of the operands, used in turn so that none is still in cache.
  double seconds = 0;  ///< To spend on timing.
  std::vector<Operand> operands;

  /// The first operand as a matrix.
  [[nodiscard]] std::int64_t columns() const { return operands.front().shape.back(); }
  [[nodiscard]] std::int64_t rows() const { return operands.front().size() / columns(); }
};

}  // namespace bench
