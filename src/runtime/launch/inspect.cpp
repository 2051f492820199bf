// What a kernel tells of itself without running: its code, the shapes of its results and its counters.
#include <algorithm>
#include <optional>

#include "jit/layout.hpp"
#include "jit/plan/shapes.hpp"
#include "jit/process/exit.hpp"
#include "jit/text.hpp"
#include "runtime/launch/device_kernel.hpp"

namespace accy::detail {
namespace {

std::unique_ptr<jit::Compiler> cross_compiler(Target target) {
  const auto all = jit::backends();
  const auto found = std::ranges::find(all, target.backend(), &jit::BackendFactory::id);
  if (found == all.end()) fail(ErrorCode::device_unavailable, "emit: this build of accy lacks the target's back end");
  return (*found)->cross_compiler(target);
}

std::vector<Artifact> emit_for(KernelState& kernel, const CheckedOptions& options, const jit::Arguments& arguments,
                               Target target) {
  std::optional<jit::InsideGpuTools> inside;
  if (target.backend() != host_device().profile().backend) inside.emplace("emit");
  const auto compiler = cross_compiler(target);
  const Form form(kernel, *compiler);
  const Recipe recipe{form, arguments, options};
  jit::Dump dump(kernel.signature.name, text("emit-", compiler->profile().architecture));
  std::vector<Artifact> artifacts;
  for (const jit::PlanStep& step : recipe.plan(dump).steps) {
    artifacts.push_back(compile(step.blueprint, *compiler, recipe.attributes(), dump).artifact);
  }
  return artifacts;
}

/// Separate contiguous buffers, in which every free extent is `extent`, and scalars that are all 1.
jit::Arguments nominal_arguments(const jit::Signature& signature, std::int64_t extent) {
  jit::Arguments arguments{.scalars = std::vector<Bits>(signature.scalars.size(), 1)};
  for (std::uint32_t index = 0; index < jit::given_buffer_count(signature); ++index) {
    const ir::BufferParameter& buffer = signature.buffers[index];
    jit::Shape shape;
    for (int axis = 0; axis < buffer.rank; ++axis) {
      shape.push_back(buffer.extents[axis] == dyn ? jit::Size{extent, false} : jit::Size{buffer.extents[axis]});
    }
    jit::checked_count(text("emit of \"", signature.name, '"'), values_of(shape), size_of(buffer.dtype));
    arguments.buffers.push_back(jit::Layout::dense(buffer.dtype, shape, index));
  }
  return arguments;
}

/// A size that makes the largest buffer some millions of elements, then those that the parameters declare.
std::vector<std::int64_t> nominal_extents(const jit::Signature& signature) {
  std::vector<std::int64_t> extents{0};
  int rank = 1;
  for (const ir::BufferParameter& buffer : signature.buffers) {
    rank = std::max<int>(rank, buffer.rank);
    std::copy_if(buffer.extents, buffer.extents + buffer.rank, std::back_inserter(extents),
                 [](auto e) { return e != dyn; });
  }
  extents[0] = std::int64_t{1} << (24 / rank);
  return extents;
}

}  // namespace

std::vector<Artifact> emit(const Call& call, Target target) {
  const SlowPath slow;
  return emit_for(*call.kernel, options_or_default(call.options), arguments_of(call), target);
}

std::vector<Artifact> emit(KernelState& kernel, const CheckedOptions* options, Target target) {
  const SlowPath slow;
  std::string reason;
  for (const std::int64_t extent : nominal_extents(kernel.signature)) {
    const jit::Arguments arguments = nominal_arguments(kernel.signature, extent);
    try {
      (void)infer_shapes(kernel.program, arguments);
    } catch (const Error& error) {
      reason = error.what();
      continue;
    }
    return emit_for(kernel, options_or_default(options), arguments, target);
  }
  fail(ErrorCode::invalid_argument, "emit of \"", kernel.signature.name,
       "\": equal extents do not fit this kernel, so pass arguments after the target (", reason, ")");
}

void infer_result_shapes(const Call& call) {
  const SlowPath slow;
  const jit::Shapes shapes = infer_shapes(call.kernel->program, arguments_of(call));
  for (std::size_t k = 0; k < call.results.size(); ++k)
    std::ranges::copy(values_of(shapes.results[k]), call.results[k].shape);
}

KernelStats stats(KernelState& kernel, DeviceState& device) {
  const SlowPath slow;
  return kernel.on(device).stats();
}

}  // namespace accy::detail
