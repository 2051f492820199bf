// The peer Halide: calls the pipelines that pipelines.cpp has compiled.
#include <blur.h>
#include <harris.h>
#include <stencil_3d.h>

#include <stdexcept>
#include <vector>

#include "harness/harness.hpp"

namespace bench {
namespace {

/// Halide counts axes from the innermost.
std::vector<halide_dimension_t> dimensions_of(const Operand& operand) {
  std::vector<halide_dimension_t> dimensions;
  std::int32_t stride = 1;
  for (auto extent = operand.shape.rbegin(); extent != operand.shape.rend(); ++extent) {
    stride *= dimensions.emplace_back(0, static_cast<std::int32_t>(*extent), stride).extent;
  }
  return dimensions;
}

halide_buffer_t buffer_of(float* values, std::vector<halide_dimension_t>& dimensions) {
  halide_buffer_t buffer{};
  buffer.host = reinterpret_cast<std::uint8_t*>(values);
  buffer.type = halide_type_of<float>();
  buffer.dimensions = static_cast<std::int32_t>(dimensions.size());
  buffer.dim = dimensions.data();
  return buffer;
}

template <int (*Pipeline)(halide_buffer_t*, halide_buffer_t*)>
void run(const Case& which, const Buffers& buffers) {
  std::vector<halide_dimension_t> dimensions[] = {dimensions_of(which.operands[0]), dimensions_of(which.operands[1])};
  halide_buffer_t input = buffer_of(buffers[0], dimensions[0]);
  halide_buffer_t output = buffer_of(buffers[1], dimensions[1]);
  if (Pipeline(&input, &output) != 0) throw std::runtime_error("the pipeline failed");
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  Machine host;
  serve(host, {{"blur", direct(run<blur>)}, {"harris", direct(run<harris>)}, {"stencil_3d", direct(run<stencil_3d>)}});
}
