// The part of run-time tracing that does not depend on the body's type.
#include <accy/dsl/traced_program.hpp>
#include <accy/ir/embedded.hpp>

#include "jit/text.hpp"

namespace accy::detail {

TracedProgram::TracedProgram(std::string_view name, Math math) : spelling(name), builder(math) {}

TracedProgram::~TracedProgram() = default;

void TracedProgram::finish() {
  builder.finish();
  if (builder.mistake != Mistake::none) {
    fail(ErrorCode::invalid_argument, "tracing \"", spelling, "\": ", words_for(builder.mistake));
  }
  buffers.resize(builder.buffers.size + builder.shared.size);
  describe_buffers(builder.view(), buffers.data());
  state = share_kernel(builder.view(), {});
}

Descriptor TracedProgram::descriptor() const { return descriptor_of(builder.view(), buffers); }

EGraphSummary TracedProgram::egraph() const { return ir::embed(builder.nodes.view()).summary; }

}  // namespace accy::detail
