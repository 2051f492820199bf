// What each op means for single elements.
#pragma once

#include <span>

#include <accy/ir/dtype.hpp>
#include <accy/ir/op.hpp>

namespace accy::judging {

using namespace detail;

/// An elementwise op or a predicate. `operand` is the type of its last operand.
Bits apply(ir::Op op, DType result, DType operand, Bits a, Bits b = 0, Bits c = 0);

/// A reduction of `values`, which are not empty for an op without an identity.
Bits reduce(ir::Op op, DType result, DType operand, std::span<const Bits> values);

}  // namespace accy::judging
