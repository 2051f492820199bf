// What each op means for whole arrays: its result's shape, and which elements go where.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "judge/interpreter.hpp"

namespace accy::judging {

using Dimensions = std::vector<std::int64_t>;

std::int64_t count_of(const Dimensions& shape);

Dimensions common_shape(Dimensions a, const Dimensions& b);

Array broadcast(const Array& array, const Dimensions& shape);

/// An elementwise op or a predicate.
Array map(const ir::Node& node, std::span<const Array* const> operands);

/// `second` is the second operand, for a view that has one. A list is an i64 array of rank 1.
Array view(const ir::Node& node, const Array& array, const Array& second);

Array reduce(const ir::Node& node, const Array& array);

}  // namespace accy::judging
