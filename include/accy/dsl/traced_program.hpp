// A program that was traced at run time, with everything that its kernel's handles share.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <accy/dsl/builder_threads.hpp>
#include <accy/export.hpp>
#include <accy/ir/descriptor.hpp>
#include <accy/runtime/call.hpp>

namespace accy::detail {

struct ACCY_EXPORT TracedProgram {
  TracedProgram(std::string_view name, Math math);
  ~TracedProgram();

  /// Hands what the builder has recorded to the JIT. Throws `invalid_argument` if tracing met a mistake.
  void finish();

  [[nodiscard]] Descriptor descriptor() const;
  /// What the C++ compiler would have embedded.
  [[nodiscard]] EGraphSummary egraph() const;

  std::string spelling;
  Builder builder;
  std::vector<BufferDescriptor> buffers;
  std::shared_ptr<KernelState> state;
};

}  // namespace accy::detail
