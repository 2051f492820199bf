// One workload at one size, as `run.py` describes it, and its pseudo-random inputs.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

namespace bench {

/// The constants of the workloads. `workloads.py` has those that PyTorch needs.
inline constexpr float saxpy_scale = 0.5F;
inline constexpr float epsilon = 1e-5F;
inline constexpr float interest_rate = 0.02F;
inline constexpr float volatility = 0.3F;
inline constexpr float blur_weights[5] = {0.0625F, 0.25F, 0.375F, 0.25F, 0.0625F};
inline constexpr float harris_sensitivity = 0.04F;
inline constexpr float diffusivity = 0.1F;
inline constexpr float softening = 0.01F;
/// The Mandelbrot image covers a square of this side, from this corner.
inline constexpr float mandelbrot_side = 2.5F;
inline constexpr float mandelbrot_left = -2;
inline constexpr float mandelbrot_top = -1.25F;
inline constexpr int mandelbrot_steps = 256;

/// `workloads.py` lists them in the same order.
enum class Format : std::uint8_t { f32, bf16, f16, f64 };

/// An array of floats, or of 32-bit integers. Whatever it holds, its memory is passed as `float*`.
struct Operand {
  bool is_read = false;
  bool is_written = false;
  bool is_integer = false;
  Format format = Format::f32;
  std::vector<std::int64_t> shape;
  /// In elements. All but the inputs of the sweep are row-major, and start where their memory does.
  std::vector<std::int64_t> strides;
  std::int64_t offset = 0;
  float low = 0;
  float high = 0;
  std::uint32_t seed = 0;

  [[nodiscard]] std::int64_t size() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : shape) count *= extent;
    return count;
  }

  /// The elements of its memory, gaps included.
  [[nodiscard]] std::int64_t span() const {
    std::int64_t last = offset;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
    return last + 1;
  }

  /// The same in floats.
  [[nodiscard]] std::int64_t words() const {
    return format == Format::f32 ? span() : format == Format::f64 ? 2 * span() : (span() + 1) / 2;
  }

  /// Where an element of an array with three axes lies.
  [[nodiscard]] std::int64_t position(std::int64_t i, std::int64_t j, std::int64_t k) const {
    return offset + i * strides[0] + j * strides[1] + k * strides[2];
  }

  /// What an input holds at first: uniform from `low` to `high`, by a hash, so that a reference needs no copy of it.
  [[nodiscard]] float operator[](std::int64_t position) const {
    const float value =
        low + (high - low) * 0x1p-24F * static_cast<float>(static_cast<std::int32_t>(hash(position) >> 8U));
    const std::uint32_t kept = format == Format::bf16 ? 0xffff0000 : format == Format::f16 ? 0xffffe000 : ~0U;
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & kept);
  }

  /// The same for integers, which start from 0.
  [[nodiscard]] std::uint32_t integer(std::int64_t position) const {
    return static_cast<std::uint32_t>(hash(position) * static_cast<std::uint64_t>(high) >> 32U);
  }

  [[nodiscard]] std::uint32_t hash(std::int64_t position) const {
    std::uint32_t bits = static_cast<std::uint32_t>(position) + seed * 0x9e3779b9U;
    bits = (bits ^ bits >> 16U) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13U) * 0xc2b2ae35U;
    return bits ^ bits >> 16U;
  }
};

/// The memory of an operand of integers.
template <class Integer = std::int32_t>
Integer* integers(float* memory) {
  return reinterpret_cast<Integer*>(memory);
}

struct Case {
  std::string workload;
  int sets = 1;         ///< Copies of the operands, used in turn so that none is still in cache.
  double seconds = 0;   ///< To spend on timing. With none the case is only compiled.
  bool queued = false;  ///< Whether to leave out the host's time for a launch, where the machine can.
  int turns = 1;        ///< Each takes `seconds`.
  std::vector<Operand> operands;

  /// The first operand as a matrix.
  [[nodiscard]] std::int64_t columns() const { return operands.front().shape.back(); }
  [[nodiscard]] std::int64_t rows() const { return operands.front().size() / columns(); }
};

/// A case of a matrix product. A vector is a row on the left and a column on the right.
struct ProductSizes {
  explicit ProductSizes(const Case& which) : has_bias(which.operands.size() == 4) {
    const Operand& a = which.operands[0];
    batch = a.shape.size() == 3 ? a.shape[0] : 1;
    depth = a.shape.back();
    rows = a.size() / batch / depth;
    columns = which.operands[1].size() / batch / depth;
  }

  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  bool has_bias;  ///< If so it is the third operand, and tanh-GELU follows it.
};

}  // namespace bench
