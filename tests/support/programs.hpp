// Records kernels as programs and runs them in the reference interpreter, with no device and no generated code.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include <accy/accy.hpp>

#include "jit/program.hpp"
#include "judge/interpreter.hpp"

namespace accy::testing {

using judging::Array;

template <class Body>
jit::Program recorded(const Body& body, Math math = Math::exact) {
  detail::Builder builder(math);
  detail::record(builder, "test", body);
  builder.finish();
  if (builder.mistake != detail::Mistake::none) {
    throw Error(ErrorCode::invalid_argument, std::string(detail::words_for(builder.mistake)));
  }
  return jit::Program::copy_of(builder.view());
}

/// All buffers, results included, as the program leaves them.
inline std::vector<Array> interpreted(const jit::Program& program, std::vector<Array> buffers,
                                      const std::vector<detail::Bits>& scalars = {}) {
  return judging::interpret(program.view(), std::move(buffers), scalars);
}

/// The last buffer, which is the last result if there are any.
template <class Body>
Array outcome(const Body& body, std::vector<Array> buffers, const std::vector<detail::Bits>& scalars = {}) {
  return interpreted(recorded(body), std::move(buffers), scalars).back();
}

template <class T>
Array row(const std::vector<T>& values) {
  return Array::of<T>({std::ssize(values)}, values);
}

inline std::ptrdiff_t count_ops(const jit::Program& program, detail::ir::Op op) {
  return std::ranges::count(program.nodes, op, &detail::ir::Node::op);
}

}  // namespace accy::testing
