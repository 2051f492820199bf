// Writes the instructions of kernel IR that multiply matrices and feed them, and says what their payloads hold.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "jit/kir/builder.hpp"

namespace accy::kir {

enum class Role : std::uint8_t { left, right, sum };

/// A matrix in the registers of one subgroup. Sums are f32, and factors of type f32 are multiplied as TF32.
///
/// `Feature::tensor_cores` fixes the layout. Element `e` of a sum, in thread `t` of the subgroup, is in row
/// `t / 4 + 8 * (e / 2 % 2)` and column `8 * (e / 4) + 2 * (t % 4) + e % 2`. Register `r` of a left factor holds what
/// would be elements `2r` and `2r + 1` of a sum, or for f32, row `t / 4 + 8 * (r % 2)` of column `t % 4 + 4 * (r / 2)`.
struct FragmentType {
  Role role = Role::sum;
  DType element = DType::f32;
  std::uint16_t rows = 0;
  std::uint32_t columns = 0;

  /// In each thread, where the layout is fixed.
  [[nodiscard]] int registers() const { return static_cast<int>(rows * columns) * size_of(element) / 128; }
};

/// How a fragment lies in shared memory. Its lines start at multiples of 16 bytes.
struct FragmentLayout {
  std::uint32_t pitch = 0;       ///< The elements from one line to the next.
  std::uint32_t by_columns = 0;  ///< 1 if its lines are columns.
};

/// A tile in shared memory is lines of this many bytes. It starts at a multiple of eight lines, and the pieces of 16
/// bytes in each line are permuted by an xor with the line's number among its eight.
inline constexpr int tile_line_bytes = 128;
/// So many subgroups, whose first number is a multiple of it, make a `tile_multiply` together. Each has 16 rows.
inline constexpr int squad_subgroups = 4;

/// A kernel that has a copy `to_pair` runs its groups in pairs: each even one and the next, at the same time.
struct TileCopy {
  std::uint32_t map = 0;
  std::uint32_t to_pair = 0;  ///< 1 if it goes to the same place, and counts towards the same signal, in both groups.
};

/// A `tile_multiply` takes 32 bytes of depth. The lines of a tile run along the depth unless it is `across`, which only
/// 16-bit factors can be.
struct TileProduct {
  DType element = DType::f16;
  bool left_across = false;
  bool right_across = false;
  bool overwrites = false;  ///< The sum's old value is not added.
  /// For a right factor that is `across`: the elements from the tile with its first columns to the one with the next.
  std::uint32_t right_stride = 0;
};

template <class Payload>
Payload payload_of(const Instruction& instruction) {
  return std::bit_cast<Payload>(instruction.payload);
}

inline bool runs_in_pairs(const Kernel& kernel) {
  return std::ranges::any_of(kernel.code, [](const Instruction& instruction) {
    return instruction.kind == Kind::tile_copy && payload_of<TileCopy>(instruction).to_pair != 0;
  });
}

/// Each member is the instruction of the same name.
class Matrices {
 public:
  explicit Matrices(Builder& builder) : builder_(builder) {}

  void subgroup_barrier() { add(Kind::subgroup_barrier, {}); }
  void copy_async(MemoryId to, Value place, MemoryId from, Value index, Value count) {
    add(Kind::copy_async, {place, index, count}, std::uint64_t{from}, to);
  }
  void copy_wait(std::uint64_t unfinished) { add(Kind::copy_wait, {}, unfinished); }

  Value fragment(Role role, DType element, int rows, int columns) {
    return add(Kind::fragment, {},
               FragmentType{role, element, static_cast<std::uint16_t>(rows), static_cast<std::uint32_t>(columns)});
  }
  void fragment_load(Value fragment, MemoryId memory, Value index, int pitch, bool by_columns) {
    add(Kind::fragment_load, {fragment, index}, FragmentLayout{static_cast<std::uint32_t>(pitch), by_columns ? 1U : 0U},
        memory);
  }
  void fragment_store(Value sum, MemoryId memory, Value index, int pitch) {
    add(Kind::fragment_store, {sum, index}, FragmentLayout{static_cast<std::uint32_t>(pitch)}, memory);
  }
  void fragment_multiply(Value sum, Value left, Value right) { add(Kind::fragment_multiply, {sum, left, right}); }
  Value fragment_get(Value sum, std::uint64_t element) { return add(Kind::fragment_get, {sum}, element); }
  void fragment_set(Value fragment, std::uint64_t position, Value first, Value second = {}) {
    add(Kind::fragment_set, {fragment, first, second}, position);
  }

  /// Declares `count` signals, and gives the number of the first.
  int signals(int count, int arrivals) {
    std::vector<int>& all = builder_.kernel().pipeline.signals;
    all.insert(all.end(), count, arrivals);
    return static_cast<int>(all.size()) - count;
  }
  void signal_expect(Value signal, std::uint64_t bytes) { add(Kind::signal_expect, {signal}, bytes); }
  void signal_arrive(Value signal, Value group = {}) { add(Kind::signal_arrive, {signal, group}); }
  void signal_wait(Value signal, Value parity) { add(Kind::signal_wait, {signal, parity}); }

  std::uint32_t declare(const TileMap& map) {
    std::vector<TileMap>& all = builder_.kernel().pipeline.maps;
    all.push_back(map);
    for (const MapNumber number : {map.length, map.lines, map.pitch}) {
      if (!number.fixed) builder_.argument(DType::i64, static_cast<std::uint32_t>(number.value));
    }
    return static_cast<std::uint32_t>(all.size() - 1);
  }
  void tile_copy(MemoryId to, Value place, Value signal, TileCopy copy, Value origin, Value line, Value along) {
    add(Kind::tile_copy, {place, signal, origin, line, along}, copy, to);
  }
  void tiles_begin(std::span<const Value> fragments) { append(Kind::tiles_begin, fragments, 0, 0); }
  void tile_multiply(Value sum, MemoryId tiles, Value left, Value right, TileProduct product) {
    add(Kind::tile_multiply, {sum, left, right}, product, tiles);
  }
  void tiles_end() { add(Kind::tiles_end, {}); }
  void tiles_wait(std::uint64_t unfinished, std::span<const Value> fragments = {}) {
    append(Kind::tiles_wait, fragments, unfinished, 0);
  }
  void keep_registers(std::uint64_t count) { add(Kind::keep_registers, {}, count); }

 private:
  template <class Payload = std::uint64_t>
  Value add(Kind kind, std::initializer_list<Value> operands, Payload payload = {}, MemoryId memory = 0) {
    return append(kind, {operands.begin(), operands.size()}, std::bit_cast<std::uint64_t>(payload), memory);
  }

  Value append(Kind kind, std::span<const Value> operands, std::uint64_t payload, MemoryId memory) {
    Instruction instruction{.kind = kind, .type = {DType::f32}, .memory = memory, .payload = payload};
    for (const Value operand : operands) {
      if (operand) instruction.operands.push_back(operand.id);
    }
    return builder_.append(std::move(instruction));
  }

  Builder& builder_;
};

}  // namespace accy::kir
