// Finds the axes along which a program may be cut down without changing the elements that are left.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "jit/plan/shapes.hpp"

namespace accy::judging {

using namespace detail;

/// Axes that run together form a class. A class is free unless some op moves or combines elements along it.
class FreeAxes {
 public:
  /// Something with a shape: a node, a buffer, or one use of an input. Each use of an input may be cut differently.
  struct Place {
    std::size_t number;
    const jit::Shape& shape;
  };

  FreeAxes(const jit::Program& program, const jit::Shapes& shapes);

  /// Whether the statements need the node for more than an extent.
  [[nodiscard]] bool is_live(ir::NodeId id) const { return is_live_[id]; }
  /// Whether it reads a buffer that no statement has touched yet.
  [[nodiscard]] bool is_input(ir::NodeId id) const;

  [[nodiscard]] Place node(ir::NodeId id) const { return {id, shapes_.nodes[id]}; }
  [[nodiscard]] Place operand(ir::NodeId id, int position) const;
  [[nodiscard]] Place stored(std::size_t statement) const;
  /// As the statement leaves it.
  [[nodiscard]] Place buffer(std::size_t statement) const;

  [[nodiscard]] bool is_free(const Place& place, std::size_t axis) const {
    return class_of(place, axis) != find(pinned);
  }
  [[nodiscard]] std::size_t class_of(const Place& place, std::size_t axis) const { return find(slot(place, axis)); }

 private:
  /// The class of all that are not free.
  static constexpr std::size_t pinned = 0;

  static std::size_t slot(const Place& place, std::size_t axis) { return 1 + place.number * max_rank + axis; }
  [[nodiscard]] std::size_t find(std::size_t slot) const;
  /// The members of a tuple, or else the operand itself.
  [[nodiscard]] std::vector<Place> members(ir::NodeId id, int position) const;
  [[nodiscard]] std::size_t buffer_number(std::uint32_t buffer) const;

  void join(const Place& a, std::size_t a_axis, const Place& b, std::size_t b_axis);
  /// Aligns the last axes, as broadcasting does, and pins those in the mask `except` of `result`'s.
  void join_all(const Place& result, const Place& operand, std::uint64_t except = 0);
  void pin(const Place& place, std::uint64_t axes = ~std::uint64_t{0});
  void relate(ir::NodeId id);
  bool relate_view(ir::NodeId id);
  void relate_product(ir::NodeId id);
  void relate_attention(ir::NodeId id);

  const jit::Program& program_;
  const jit::Shapes& shapes_;
  std::vector<bool> is_live_;
  mutable std::vector<std::size_t> parents_;
};

}  // namespace accy::judging
