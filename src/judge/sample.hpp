// Shrinks a large call to one that the interpreter can afford, and whose outputs are some of the original's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "jit/plan/shapes.hpp"
#include "judge/interpreter.hpp"

namespace accy::judging {

/// For each axis, the positions that are taken. An empty list stands for all of them.
using Selection = std::vector<std::vector<std::int64_t>>;

/// Elements in host memory.
struct HostView {
  DType dtype = DType::f32;
  const std::byte* data = nullptr;
  std::vector<std::int64_t> shape{};
  std::vector<std::int64_t> strides{};  ///< In elements.
};

Array select(const HostView& view, const Selection& selection);

/// A part of one of the original's buffers, or a table of positions.
struct SampledBuffer {
  std::uint32_t original = 0;
  Selection selection{};
  std::vector<std::int64_t> table{};  ///< If not empty, the contents.
};

struct Sample {
  [[nodiscard]] ir::ProgramView view(const jit::Signature& signature) const {
    return {signature.name, signature.math, parameters, signature.scalars, nodes, statements};
  }

  std::vector<ir::BufferParameter> parameters;
  std::vector<SampledBuffer> buffers;  ///< One for each parameter.
  std::vector<ir::Node> nodes;
  std::vector<ir::Statement> statements;
  bool is_partial = false;
  double steps = 0;  ///< About how many elements the interpreter will work out.
};

/// Takes as many positions as fit in `steps`, along each axis on which outputs are independent of one another.
Sample sample_of(const jit::Program& program, const jit::Shapes& shapes, double steps);

}  // namespace accy::judging
