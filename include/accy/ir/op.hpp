// The op table: every primitive of the language, one row each.
#pragma once

#include <cstdint>
#include <string_view>

namespace accy::detail::ir {

enum class OpClass : std::uint8_t {
  leaf,
  elementwise,  ///< Operands broadcast. They have the result's type, except in `cast`, `bit_cast` and `where`'s first.
  predicate,    ///< Elementwise, on operands of one type, with a boolean result.
  view,         ///< Rearranges its first operand; any second one only describes a shape.
  reduction,    ///< Reduces the axes in the payload's bit mask to extent 1. f16 and bf16 accumulate in f32.
  binder,       ///< Gives values to variables. binders.hpp has the conventions of these and of the next class.
  reordering,   ///< An element of the result may come from anywhere in the first operand.
  product,      ///< A sum of products over labelled axes, as products.hpp describes.
  structure,
};

// Name, class, operand count, and cost per element where an addition costs 1.
#define ACCY_OPS(ROW)                                                                                         \
  ROW(literal, leaf, 0, 0) /* payload: its bits; rank 0 */                                                    \
  ROW(scalar, leaf, 0, 0)  /* payload: which of the call's host scalars; rank 0 */                            \
  ROW(read, leaf, 0, 0)    /* payload: `read_payload` */                                                      \
  ROW(add, elementwise, 2, 1)                                                                                 \
  ROW(subtract, elementwise, 2, 1)                                                                            \
  ROW(multiply, elementwise, 2, 1)                                                                            \
  ROW(divide, elementwise, 2, 8)  /* integers truncate */                                                     \
  ROW(modulo, elementwise, 2, 10) /* integers only; the sign of the dividend */                               \
  ROW(floor_divide, elementwise, 2, 14)                                                                       \
  ROW(remainder, elementwise, 2, 14) /* the sign of the divisor */                                            \
  ROW(negate, elementwise, 1, 1)                                                                              \
  ROW(abs, elementwise, 1, 1)                                                                                 \
  ROW(maximum, elementwise, 2, 2) /* propagates NaN; either zero when given both */                           \
  ROW(minimum, elementwise, 2, 2)                                                                             \
  ROW(fma, elementwise, 3, 1)     /* one rounding under `exact`; one or two otherwise */                      \
  ROW(bit_and, elementwise, 2, 1) /* the bit operations are the logical ones on booleans */                   \
  ROW(bit_or, elementwise, 2, 1)                                                                              \
  ROW(bit_xor, elementwise, 2, 1)                                                                             \
  ROW(bit_not, elementwise, 1, 1)                                                                             \
  ROW(shift_left, elementwise, 2, 1)                                                                          \
  ROW(shift_right, elementwise, 2, 1)                                                                         \
  ROW(popcount, elementwise, 1, 2)                                                                            \
  ROW(countl_zero, elementwise, 1, 2)                                                                         \
  ROW(where, elementwise, 3, 1)                                                                               \
  ROW(cast, elementwise, 1, 1) /* to bool: whether it differs from 0 */                                       \
  ROW(bit_cast, elementwise, 1, 0)                                                                            \
  ROW(floor, elementwise, 1, 1) /* floating point from here to `erfc` */                                      \
  ROW(ceil, elementwise, 1, 1)                                                                                \
  ROW(trunc, elementwise, 1, 1)                                                                               \
  ROW(round, elementwise, 1, 1)                                                                               \
  ROW(sqrt, elementwise, 1, 8)                                                                                \
  ROW(rsqrt, elementwise, 1, 8)                                                                               \
  ROW(pow, elementwise, 2, 60)                                                                                \
  ROW(exp, elementwise, 1, 14)                                                                                \
  ROW(exp2, elementwise, 1, 12)                                                                               \
  ROW(expm1, elementwise, 1, 20)                                                                              \
  ROW(log, elementwise, 1, 20)                                                                                \
  ROW(log2, elementwise, 1, 20)                                                                               \
  ROW(log1p, elementwise, 1, 26)                                                                              \
  ROW(sin, elementwise, 1, 24)                                                                                \
  ROW(cos, elementwise, 1, 24)                                                                                \
  ROW(tan, elementwise, 1, 32)                                                                                \
  ROW(asin, elementwise, 1, 28)                                                                               \
  ROW(acos, elementwise, 1, 28)                                                                               \
  ROW(atan, elementwise, 1, 26)                                                                               \
  ROW(atan2, elementwise, 2, 36)                                                                              \
  ROW(hypot, elementwise, 2, 24)                                                                              \
  ROW(sinh, elementwise, 1, 32)                                                                               \
  ROW(cosh, elementwise, 1, 26)                                                                               \
  ROW(tanh, elementwise, 1, 26)                                                                               \
  ROW(erf, elementwise, 1, 28)                                                                                \
  ROW(erfc, elementwise, 1, 44)                                                                               \
  ROW(equal, predicate, 2, 1)                                                                                 \
  ROW(not_equal, predicate, 2, 1) /* true for NaN, where the other three are false */                         \
  ROW(less, predicate, 2, 1)                                                                                  \
  ROW(less_equal, predicate, 2, 1)                                                                            \
  ROW(permute, view, 1, 0)        /* payload: four bits for each axis of the result name its source axis */   \
  ROW(reshape, view, 2, 0)        /* a list of extents, of which one may be -1 */                             \
  ROW(slice, view, 2, 0)          /* a list of begin, end and a positive step; payload: the axis */           \
  ROW(flip, view, 1, 0)           /* payload: a bit mask of axes */                                           \
  ROW(expand_dims, view, 1, 0)    /* payload: a bit mask of the result's new axes */                          \
  ROW(squeeze, view, 1, 0)        /* payload: a bit mask of the operand's axes, each of extent 1 */           \
  ROW(broadcast_to, view, 2, 0)   /* a list of extents */                                                     \
  ROW(broadcast_with, view, 2, 0) /* both operands broadcast together; the values are the first's */          \
  ROW(sum, reduction, 1, 1)                                                                                   \
  ROW(prod, reduction, 1, 1)                                                                                  \
  ROW(max, reduction, 1, 2)                                                                                   \
  ROW(min, reduction, 1, 2)                                                                                   \
  ROW(any, reduction, 1, 1)                                                                                   \
  ROW(all, reduction, 1, 1)                                                                                   \
  ROW(argmax, reduction, 1, 4) /* i64: the row-major position among the reduced axes */                       \
  ROW(argmin, reduction, 1, 4)                                                                                \
  ROW(extent, structure, 1, 0)       /* i64 of rank 0; payload: the axis. Needs only its operand's shape */   \
  ROW(list, structure, 2, 0)         /* a rank-0 i64 and the rest of the list; the empty list is `no_node` */ \
  ROW(variable, leaf, 0, 0)          /* payload: `variable_payload`; rank 0 */                                \
  ROW(nothing, leaf, 0, 0)           /* the empty tuple */                                                    \
  ROW(thread, leaf, 0, 0)            /* i64 of rank 0; payload: `ThreadValue` */                              \
  ROW(outcome, leaf, 0, 0)           /* rank 0; payload: the statement that gave it */                        \
  ROW(shared, leaf, 0, 0)            /* `read` for a shared array; only while tracing */                      \
  ROW(tuple, structure, 2, 0)        /* a value and the rest of the tuple */                                  \
  ROW(project, structure, 1, 0)      /* payload: which result of a loop or a scan */                          \
  ROW(materialize, structure, 1, 1)  /* its operand, by way of memory */                                      \
  ROW(tabulate, binder, 2, 0)        /* a body and a list of extents */                                       \
  ROW(fold, binder, 3, 2)            /* tuples: begin and end, first states, next states */                   \
  ROW(while_loop, binder, 3, 2)      /* a condition, and tuples: first states, next states */                 \
  ROW(scan, binder, 3, 4)            /* tuples: inputs, identities, the operator's results */                 \
  ROW(element, reordering, 2, 2)     /* an array and a tuple of indices; payload: `OutOfRange` */             \
  ROW(sort, reordering, 1, 100)      /* payload: `sort_payload` */                                            \
  ROW(argsort, reordering, 1, 100)   /* i64; payload: `sort_payload` */                                       \
  ROW(matmul, product, 2, 1)         /* the summed extents must be equal */                                   \
  ROW(scores, product, 2, 1)         /* the same, of the queries and keys of `attention` */                   \
  ROW(einsum, product, 2, 1)         /* a summed extent of 1 broadcasts */                                    \
  ROW(tensor_product, product, 2, 3) /* an `einsum` on tensor cores, which only a rule makes */               \
  ROW(attend, reordering, 2, 16)     /* scores and values; payload: `attend_payload` */                       \
  ROW(convolvable, view, 3, 0)       /* images, a list of `ConvolutionNumber`s, and filters */                \
  ROW(scatter_add, reordering, 3, 8) /* base, indices and values */

enum class Op : std::uint8_t {
#define ACCY_OP_NAME(name, op_class, arity, cost) name,
  ACCY_OPS(ACCY_OP_NAME)
#undef ACCY_OP_NAME
};

struct OpInfo {
  std::string_view name;
  OpClass op_class;
  int arity;
  int cost;
};

inline constexpr OpInfo op_table[] = {
#define ACCY_OP_INFO(name, op_class, arity, cost) {#name, OpClass::op_class, arity, cost},
    ACCY_OPS(ACCY_OP_INFO)
#undef ACCY_OP_INFO
};
#undef ACCY_OPS

inline constexpr int op_count = sizeof(op_table) / sizeof(OpInfo);

constexpr const OpInfo& info(Op op) { return op_table[static_cast<int>(op)]; }

constexpr bool is_elementwise(Op op) {
  return info(op).op_class == OpClass::elementwise || info(op).op_class == OpClass::predicate;
}

/// Whether the first two operands may change places.
constexpr bool commutes(Op op) {
  return op == Op::add || op == Op::multiply || op == Op::fma || op == Op::maximum || op == Op::minimum ||
         op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor || op == Op::equal || op == Op::not_equal;
}

/// Whether the elements of that operand are needed, rather than just its shape or a number that the host works out.
constexpr bool uses_elements(Op op, int operand) {
  if (op == Op::extent || op == Op::list) return false;
  return operand == 0 || (info(op).op_class != OpClass::view && op != Op::tabulate);
}

}  // namespace accy::detail::ir
