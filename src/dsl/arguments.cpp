// The errors that the typed call wrapper raises, kept out of line so that it stays small.
#include <accy/dsl/arguments.hpp>

#include "jit/text.hpp"

namespace accy::detail {

void refuse_number(const ir::ProgramView& program, std::size_t scalar, DType given, Bits bits) {
  const ir::ScalarParameter& parameter = program.scalars[scalar];
  fail(ErrorCode::invalid_argument, parameter.name, " in \"", program.name, "\": ", element_text(given, bits),
       " does not fit ", parameter.dtype);
}

}  // namespace accy::detail
