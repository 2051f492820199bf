// Every mistake that the language refuses, with the words that it uses for each.
#pragma once

#include <cstdint>
#include <string_view>

namespace accy::detail {

// clang-format off
#define ACCY_MISTAKES(ROW) \
  ROW(mixed_types, "these operands have different element types; convert one with cast<T>") \
  ROW(float_with_integer, "a floating-point number cannot take an integer operand's type; convert the operand with cast<T>") \
  ROW(needs_float, "this operation needs floating-point elements; convert with cast<T>") \
  ROW(needs_integer, "this operation needs integer elements; convert with cast<T>, or for % use remainder") \
  ROW(needs_number, "there is no arithmetic on bool; convert with cast<T>") \
  ROW(needs_bool, "the condition of where must be bool; compare it, or convert with cast<bool>") \
  ROW(bad_element, "an element type is bool, an integer type, f16, bf16, float or double") \
  ROW(bit_cast_size, "bit_cast needs two types of one size, neither of them bool") \
  ROW(unfit_literal, "a literal does not fit the element type of its operand; widen the operand with cast<T>") \
  ROW(host_branch, "a traced value is not known to C++, so it cannot drive a plain `if` or become a host number; use where(condition, a, b)") \
  ROW(lazy_value, "an inline expression has no value yet; compute it with eval(...)") \
  ROW(tensor_in_kernel, "a Tensor, or an array made from host numbers alone, cannot meet a traced value; pass it to the kernel as an In parameter, or give it a traced extent") \
  ROW(bad_axis, "an axis is out of range for the operand's rank, or is named twice") \
  ROW(bad_reduction, "a reduction takes axis<...> and then keepdims; for two operands use maximum or minimum") \
  ROW(bad_rank, "a rank is from 0 to 8, an extent in dims<...> is dyn or not negative, and one of Shared is positive") \
  ROW(needs_matrix, "transpose needs an operand of rank 2 or more") \
  ROW(bad_permutation, "permute names every axis of its operand once") \
  ROW(lowers_rank, "broadcast_to cannot lower the rank") \
  ROW(bad_bound, "a bound or an extent is an integer of rank 0") \
  ROW(bound_on_device, "a bound or an extent may come from Scalar parameters and shapes, but not from a buffer's elements, an index or a loop") \
  ROW(bad_subscript, "a subscript is an integer of rank 0; convert it with cast<T>, or for an array of indices use take") \
  ROW(subscript_count, "an element takes one subscript for each axis") \
  ROW(needs_indices, "indices are integers; convert with cast<T>") \
  ROW(needs_axis, "this operation needs an operand of rank 1 or more") \
  ROW(rank_mismatch, "these operands must have the same rank; add axes with expand_dims") \
  ROW(inner_sizes, "the inner sizes of a product differ; BothShapes, in the instantiation that leads here, gives its operands' extents") \
  ROW(einsum_letter, "an einsum equation is made of letters, commas, one ... in each term and one ->; AtPosition, in the instantiation that leads here, counts from 0 to the mistake") \
  ROW(einsum_terms, "an einsum equation has one term for each operand; AtPosition, in the instantiation that leads here, counts from 0 to the mistake") \
  ROW(einsum_rank, "an einsum term has one letter for each axis of its operand, or ... for the rest; AtPosition, in the instantiation that leads here, counts from 0 to the term") \
  ROW(einsum_result, "each letter of an einsum's result comes from an operand and stands once; AtPosition, in the instantiation that leads here, counts from 0 to the mistake") \
  ROW(conv2d_rank, "conv2d takes images [batch, channel, height, width] and filters [output, channel, height, width]") \
  ROW(attention_rank, "attention takes queries, keys and values [..., position, feature], of rank 2 or more") \
  ROW(attention_mask, "the mask of attention is bool, where true keeps, or is added to the scores and has the type of the queries") \
  ROW(bad_seed, "the seed of a random array is an integer of rank 0") \
  ROW(bad_option, "this operation does not take that option, or not in that place") \
  ROW(body_arguments, "this function takes the wrong number of arguments: tabulate gives one for each axis, fold the counter and each state, while_loop each state, and scan a left and a right operand") \
  ROW(body_rank, "the function of tabulate, scan or reduce gives single elements; read an array with x(i), or reduce it") \
  ROW(state_type, "a loop's body or a scan's operator gives one value for each state, of that state's element type; convert with cast<T>, or write a literal state as 0.f or std::int64_t{0}") \
  ROW(loop_condition, "the condition of while_loop gives a traced bool") \
  ROW(array_state, "a loop's state may be an array only if it is used elementwise; otherwise write a plain C++ loop, or launch once for each step") \
  ROW(nothing_traced, "at least one extent, bound or state must be traced; take it from x.shape(a) or a Scalar, or write a plain C++ loop") \
  ROW(escaped_variable, "a value made from an index or a state is used outside the function that was given it; return it instead") \
  ROW(store_in_body, "the function of tabulate, a loop or a scan cannot write a buffer; return the value instead") \
  ROW(inline_captures, "a function in an inline expression cannot capture; write a kernel instead") \
  ROW(store_type, "the value and its target have different element types; convert the value with cast<T>") \
  ROW(store_rank, "the value has a higher rank than its target") \
  ROW(variable_type, "a traced variable keeps its element type and rank; use a new variable, cast<T> or broadcast_to") \
  ROW(assigns_temporary, "`=` on a view or a temporary would write nothing; write a view of an Out or InOut with .assign(value)") \
  ROW(writes_input, "an In cannot be written; declare the parameter as Out or InOut") \
  ROW(reads_unwritten, "an Out is read before it is written; declare the parameter as InOut") \
  ROW(bad_group, "a Group is a kernel's first parameter and has from 1 to a million threads each way; only such a kernel has Shared parameters, and it returns nothing") \
  ROW(bad_dimension, "a group's dimensions are 0, 1 and 2") \
  ROW(needs_group, ".at(i) and Var are for a kernel whose first parameter is a Group; elsewhere write whole arrays or views") \
  ROW(whole_array, "a Group kernel works on single elements: read a parameter with x(i), write it with x.at(i) = value, and loop with g.for_") \
  ROW(block_condition, "the condition of if_, while_ or a vote must be bool; compare it, or convert with cast<bool>") \
  ROW(block_function, "if_ and while_ take functions without arguments, for_ one that takes the counter, and only the condition of while_ returns a value; keep results in a g.var(...)") \
  ROW(escapes_block, "a value escapes its branch or loop: it is made inside and used outside, or assigned to a variable from outside; declare that variable with g.var(...)") \
  ROW(divergent_barrier, "a barrier stands under a condition or in a loop that may differ between the threads of a group; move it outside") \
  ROW(divergent_subgroup, "a shuffle, vote or subgroup reduction stands under a condition or in a loop that may differ between the threads of a subgroup; move it outside, or branch on g.subgroup_id()") \
  ROW(partial_subgroup, "a kernel that uses subgroups needs a Group whose threads are a multiple of 32") \
  ROW(atomic_type, "an atomic operation takes an integer of 32 or 64 bits, float or double") \
  ROW(needs_launch, "a Group kernel, and only a Group kernel, runs with .launch(groups(n), arguments...), and takes groups(n) first in its other members") \
  ROW(unknown_member, "this member is not among those that the struct adapts for Hana") \
  ROW(bad_function, "a kernel is a lambda that is neither generic nor mutable; for a kernel generic in type or rank, write a variable template") \
  ROW(captures, "the lambda of kernel<> cannot capture; use a Scalar parameter, or trace(...)") \
  ROW(bad_parameter, "a kernel's parameters are In, Out, InOut and Scalar, or Group and Shared, taken by value") \
  ROW(bad_scalar, "a Scalar holds an element type, or a struct of element types that is adapted for Hana") \
  ROW(bad_result, "a kernel returns nothing, a traced value, or a std::tuple of traced values") \
  ROW(bad_names, "write the kernel's name as name or name(a, b), with one name for each parameter") \
  ROW(argument_count, "the kernel takes another number of arguments") \
  ROW(argument_kind, "a buffer parameter takes a Tensor, or for rank 1 a contiguous host range") \
  ROW(argument_type, "an argument's element type differs from its parameter's; convert it with cast<T>") \
  ROW(argument_rank, "an argument's rank differs from its parameter's") \
  ROW(argument_read_only, "an Out or InOut parameter needs an argument that can be written") \
  ROW(argument_scalar, "a Scalar parameter takes a host value of its type; a value on the device is an In<T, 0>") \
  ROW(bad_inline, "eval and assign take an expression of Tensors; assign also takes a number")
// clang-format on

enum class Mistake : std::uint8_t {
  none,
  reported,  ///< The compiler has already refused the kernel, so nothing more is said about it.
#define ACCY_MISTAKE_NAME(name, words) name,
  ACCY_MISTAKES(ACCY_MISTAKE_NAME)
#undef ACCY_MISTAKE_NAME
};

/// Culprits whose names show, in the compiler's message, what a `static_assert` cannot put into words.
template <int Position>
struct AtPosition {};
template <std::int64_t... Extent>
struct OperandShape {};
template <class First, class Second>
struct BothShapes {};

/// For the mistakes that depend on values, which a kernel traced at run time can only throw.
constexpr std::string_view words_for(Mistake mistake) {
#define ACCY_MISTAKE_WORDS(name, words) \
  if (mistake == Mistake::name) return words;
  ACCY_MISTAKES(ACCY_MISTAKE_WORDS)
#undef ACCY_MISTAKE_WORDS
  return {};
}

template <Mistake Found>
constexpr void report() {
#define ACCY_MISTAKE_ASSERTION(name, words) static_assert(Found != Mistake::name, "accy: " words);
  ACCY_MISTAKES(ACCY_MISTAKE_ASSERTION)
#undef ACCY_MISTAKE_ASSERTION
}
#undef ACCY_MISTAKES

/// A compile error. `report` is instantiated but never run, so tracing goes on and no second error follows from it.
/// `Culprit` must depend on the caller's template parameters, or clang reports the mistake before it is made.
///
/// g++ names the user's line only if every function between it and here is instantiated at once, which a deduced return
/// type brings about. Where there can be none, a call in the `noexcept` clause does the same.
template <Mistake Found, class Culprit>
constexpr auto refuse() {
  if (false) report<Found>();
}

}  // namespace accy::detail
