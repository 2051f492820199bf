// The boundary between the typed front end and the compiled library: one kernel call, with its types erased.
#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <accy/export.hpp>
#include <accy/ir/egraph_view.hpp>
#include <accy/ir/program.hpp>
#include <accy/runtime/options.hpp>
#include <accy/runtime/profile.hpp>

namespace accy {

/// Returns when background compilation is idle.
ACCY_EXPORT void wait_for_jit();

}  // namespace accy

namespace accy::detail {

class DeviceState;
class KernelState;
class QueueState;
class Storage;
struct CheckedOptions;

/// A tensor or host range as an argument. The program knows its element type and rank.
struct BufferRef {
  std::uintptr_t address = 0;
  const std::int64_t* shape = nullptr;
  const std::int64_t* strides = nullptr;  ///< In elements; any sign.
  Storage* storage = nullptr;             ///< Null for a host range, which is on the CPU.
};

/// A returned tensor, which the call fills in. It is contiguous, and the caller takes over one reference to `storage`.
struct ResultRef {
  Storage* storage = nullptr;
  std::int64_t shape[max_rank];
};

struct Call {
  KernelState* kernel = nullptr;
  const CheckedOptions* options = nullptr;  ///< Null for the defaults.
  QueueState* queue = nullptr;              ///< Null for the current queue of the arguments' device.
  std::span<const BufferRef> buffers;       ///< Without the results.
  std::span<const Bits> scalars;
  std::span<ResultRef> results;
};

/// Copies the program and its e-graph. The state lasts as long as the process.
ACCY_EXPORT KernelState* register_kernel(const ir::ProgramView& program, const ir::EGraphView& egraph);
/// The same for a kernel traced at run time, whose state goes with its last handle.
ACCY_EXPORT std::shared_ptr<KernelState> share_kernel(const ir::ProgramView& program, const ir::EGraphView& egraph);

/// Validates the options. Equal options give the same pointer, which lasts as long as the process.
ACCY_EXPORT const CheckedOptions* check_options(const Options& options);

ACCY_EXPORT void launch(const Call& call);
/// Fills in the shapes of the results, and runs nothing.
ACCY_EXPORT void infer_result_shapes(const Call& call);
ACCY_EXPORT std::future<void> prepare(const Call& call);
ACCY_EXPORT void tune(const Call& call);
ACCY_EXPORT Explanation explain(const Call& call);
ACCY_EXPORT std::string graphviz(const Call& call);
/// Code for the layout of the call's arguments.
ACCY_EXPORT std::vector<Artifact> emit(const Call& call, Target target);
/// Code for large contiguous arguments.
ACCY_EXPORT std::vector<Artifact> emit(KernelState& kernel, const CheckedOptions* options, Target target);
ACCY_EXPORT KernelStats stats(KernelState& kernel, DeviceState& device);

}  // namespace accy::detail
