// `einsum`: reads an equation at compile time, and traces it as products of two operands at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <accy/dsl/matmul.hpp>
#include <accy/dsl/names.hpp>

namespace accy {
namespace detail {

/// The labels of an array's axes. A letter's is its distance from `A`. Those that `...` stands for come after all
/// letters, and are counted from the last, so that they line up as broadcasting has it.
struct EinsumTerm {
  static constexpr int first_unnamed = 'z' - 'A' + 1;
  static constexpr int count = first_unnamed + max_rank;

  constexpr void push(int label) {
    if (rank < max_rank) labels[rank] = label;
    ++rank;
  }

  [[nodiscard]] constexpr int find(int label) const {
    for (int axis = 0; axis < rank && axis < max_rank; ++axis) {
      if (labels[axis] == label) return axis;
    }
    return -1;
  }

  int labels[max_rank]{};
  int rank = 0;
};

template <std::size_t Count>
class Equation {
 public:
  struct Step {
    int rank = 0;
    std::uint64_t payload = 0;
  };
  /// A lone operand is multiplied by 1.
  static constexpr std::size_t step_count = Count > 1 ? Count - 1 : 1;

  constexpr Equation(std::string_view text, const int (&ranks)[Count]) : text_(text) {
    for (std::size_t k = 0; k < Count; ++k) {
      if (k > 0 && !take(",")) refuse_here();
      read_operand(terms_[k], ranks[k]);
    }
    take("->") ? read_result() : imply_result();
    if (!at_end()) refuse_here();
    if (mistake == Mistake::none) make_steps();
  }

  Step steps[step_count]{};
  Mistake mistake = Mistake::none;
  int position = 0;

 private:
  constexpr void note(Mistake found, std::size_t at) {
    if (mistake != Mistake::none) return;
    mistake = found;
    position = static_cast<int>(at);
  }

  /// For what comes where a term should end.
  constexpr void refuse_here() {
    const std::size_t at = at_;
    const bool is_count = !in_result_ && (at_end() || take(",") || take("->"));
    note(is_count ? Mistake::einsum_terms : Mistake::einsum_letter, at);
  }

  constexpr bool at_end() {
    while (at_ < text_.size() && text_[at_] == ' ') ++at_;
    return at_ == text_.size();
  }

  constexpr bool take(std::string_view token) {
    if (at_end()) return false;
    for (std::size_t k = 0; k < token.size(); ++k) {
      if (at_ + k == text_.size() || text_[at_ + k] != token[k]) return false;
    }
    at_ += token.size();
    return true;
  }

  constexpr bool at_letter() {
    return !at_end() && ((text_[at_] >= 'a' && text_[at_] <= 'z') || (text_[at_] >= 'A' && text_[at_] <= 'Z'));
  }

  static constexpr void push_unnamed(EinsumTerm& term, int count) {
    while (count-- > 0) term.push(EinsumTerm::first_unnamed + count);
  }

  constexpr void read_operand(EinsumTerm& term, int rank) {
    const std::size_t begin = at_end() ? text_.size() : at_;
    EinsumTerm after;
    while (at_letter()) term.push(text_[at_++] - 'A');
    if (take("...")) {
      while (at_letter()) after.push(text_[at_++] - 'A');
      const int count = rank - term.rank - after.rank;
      push_unnamed(term, count);
      if (count > unnamed_) unnamed_ = count;
    }
    for (int axis = 0; axis < after.rank; ++axis) term.push(axis < max_rank ? after.labels[axis] : 0);
    const std::size_t end = at_;
    if (!at_end() && !take(",") && !take("->")) note(Mistake::einsum_letter, end);
    at_ = end;
    if (term.rank != rank) return note(Mistake::einsum_rank, begin);
    for (int axis = 0; axis < rank; ++axis) ++uses_[term.labels[axis]];
  }

  constexpr void read_result() {
    in_result_ = true;
    for (bool has_dots = false;;) {
      if (at_letter()) {
        const int label = text_[at_] - 'A';
        if (uses_[label] == 0 || result_.find(label) >= 0) note(Mistake::einsum_result, at_);
        result_.push(label);
        ++at_;
      } else if (!has_dots && take("...")) {
        has_dots = true;
        push_unnamed(result_, unnamed_);
      } else {
        return;
      }
    }
  }

  constexpr void imply_result() {
    push_unnamed(result_, unnamed_);
    for (int label = 0; label < EinsumTerm::first_unnamed; ++label) {
      if (uses_[label] == 1) result_.push(label);
    }
  }

  /// What must be left of `left` and operand `k` for the later operands and the result.
  [[nodiscard]] constexpr EinsumTerm still_needed(const EinsumTerm& left, std::size_t k) const {
    EinsumTerm kept;
    const EinsumTerm factors[] = {left, terms_[k]};
    for (const EinsumTerm& factor : factors) {
      for (int axis = 0; axis < factor.rank; ++axis) {
        const int label = factor.labels[axis];
        bool needed = result_.find(label) >= 0;
        for (std::size_t later = k + 1; later < Count; ++later) needed = needed || terms_[later].find(label) >= 0;
        if (needed && kept.find(label) < 0) kept.push(label);
      }
    }
    return kept;
  }

  constexpr void make_steps() {
    EinsumTerm left = terms_[0];
    for (std::size_t k = 1; k <= step_count; ++k) {
      const EinsumTerm kept = k == step_count ? result_ : still_needed(left, k);
      if (kept.rank > max_rank) return note(Mistake::bad_rank, 0);
      int numbers[EinsumTerm::count]{};  // One more than each label's number in this product, or 0.
      int next = 0;
      for (int axis = 0; axis < kept.rank; ++axis) numbers[kept.labels[axis]] = ++next;
      const EinsumTerm factors[] = {left, terms_[k]};
      Step& step = steps[k - 1];
      for (int operand = 0; operand < 2; ++operand) {
        for (int axis = 0; axis < factors[operand].rank; ++axis) {
          int& number = numbers[factors[operand].labels[axis]];
          if (number == 0) number = ++next;
          step.payload |= ir::label_payload(operand, axis, number - 1);
        }
      }
      step.rank = kept.rank;
      left = kept;
    }
  }

  std::string_view text_;
  std::size_t at_ = 0;
  bool in_result_ = false;
  EinsumTerm terms_[step_count + 1]{};
  EinsumTerm result_;
  int uses_[EinsumTerm::count]{};
  int unnamed_ = 0;
};

template <Spelling Text, int... Rank>
inline constexpr Equation<sizeof...(Rank)> equation_of(Text.view(), {Rank...});

template <Spelling Text, class Wide>
struct Einsum {
  template <class T, int Rank, class... X>
  static constexpr auto trace(const Expr<T, Rank>& first, const X&... rest) {
    using Result = Widened<Wide, T>;
    constexpr auto& equation = equation_of<Text, Rank, X::rank...>;
    constexpr int rank = equation.steps[equation.step_count - 1].rank;
    constexpr Mistake mistake = product_mistake<Wide, T, typename X::value_type...>;
    Builder& builder = *first.handle.builder;
    if constexpr (equation.mistake != Mistake::none) {
      builder.refuse<equation.mistake, AtPosition<equation.position>>();
      return wrap<Result, rank>(builder, node_of(builder, dtype_of<Result>, 0));
    } else if constexpr (mistake != Mistake::none) {
      return refused<mistake, Result, rank>(builder);
    } else {
      const NodeId factors[] = {factor_node<Result>(first), factor_node<Result>(rest)..., no_node};
      NodeId left = factors[0];
      for (std::size_t k = 0; k < equation.step_count; ++k) {
        const DType type = builder.recorded(left).dtype;
        const NodeId right =
            factors[k + 1] == no_node ? node_of(builder, type, 1) : builder.convert(factors[k + 1], type);
        left = product_node(builder, Op::einsum, dtype_of<Result>, equation.steps[k].rank, equation.steps[k].payload,
                            left, right);
      }
      return wrap<Result, rank>(builder, left);
    }
  }
};

}  // namespace detail

/// Multiplies the operands where their letters agree, and sums over the letters that the result lacks. Without `->`
/// the result has the axes of `...`, then the letters that stand once, in order. `Wide` is as for `matmul`.
template <detail::Spelling Equation, class Wide = void, detail::Operand X, detail::Operand... Rest>
constexpr auto einsum(const X& x, const Rest&... rest) {
  return detail::perform<detail::Einsum<Equation, Wide>>(x, rest...);
}

}  // namespace accy
