// A stage: the work of one launch, as loops over axes around a graph of scalar terms.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <boost/container/small_vector.hpp>

#include <accy/ir/op.hpp>

#include "jit/plan/size.hpp"

namespace accy::jit {

using namespace detail;

using TermId = std::uint32_t;
inline constexpr TermId no_term = ~TermId{0};

/// A set of axes, one bit each.
using AxisSet = std::uint64_t;
inline constexpr AxisSet axis_bit(std::size_t axis) { return AxisSet{1} << axis; }

enum class TermKind : std::uint8_t {
  constant,  ///< payload: the bits.
  scalar,    ///< payload: which of the call's scalars.
  variable,  ///< The position along an axis; payload: the axis.
  position,  ///< `amount` plus the `summands`.
  quotient,  ///< (position that is not negative) over `amount`, rounded down.
  compute,   ///< The elementwise `op` of the operands.
  load,      ///< (position); payload: the view.
  /// (element[, its position]) combined over all reduced axes by `op`, which is `add`, `multiply`, `maximum`,
  /// `minimum`, `bit_and`, `bit_or`, `argmax` or `argmin`.
  reduce,
};

struct Summand {
  TermId atom = no_term;
  Size factor;

  friend bool operator==(const Summand&, const Summand&) = default;
};

struct Term {
  TermKind kind = TermKind::constant;
  ir::Op op = ir::Op::literal;
  DType dtype = DType::i64;
  Math math = Math::exact;
  TermId operands[3] = {no_term, no_term, no_term};
  std::uint64_t payload = 0;
  Size amount;
  boost::container::small_vector<Summand, 3> summands;  ///< By rising atom; no atom is itself a `position`.

  // These follow from the rest.
  AxisSet axes = 0;  ///< Those that the value changes along.
  int phase = 0;     ///< How many reductions in a row must finish before the value is known.

  // These are the scheduler's.
  int alignment = 0;     ///< `load`: of a vector's address, in bytes.
  bool uniform = false;  ///< `quotient`: the same in all lanes of a vector.

  friend bool operator==(const Term&, const Term&) = default;

  template <class Visit>
  void for_each_input(const Visit& visit) const {
    for (const TermId operand : operands) {
      if (operand != no_term) visit(operand);
    }
    for (const Summand& summand : summands) visit(summand.atom);
  }
};

/// An address from which a stage indexes elements of one type.
struct View {
  std::uint32_t origin = 0;  ///< A buffer of the kernel, or one past the last for the temporaries.
  std::int64_t offset = 0;   ///< In bytes.
  DType dtype = DType::f32;
  int alignment = 0;       ///< Of the address, offset included.
  bool temporary = false;  ///< A stage never reads a temporary that it writes.
  bool read_only = false;

  friend bool operator==(const View&, const View&) = default;
};

struct Store {
  std::uint32_t view = 0;
  TermId position = no_term;
  TermId value = no_term;

  // These are the scheduler's.
  int alignment = 0;
  bool streaming = false;
};

struct Axis {
  Size extent{1};
  bool reduced = false;
};

/// Reductions run over all of the reduced axes, the columns, once for each point of the others, a row. A store happens
/// once for each point of the axes that its position changes along, after every reduction of its row and every load at
/// that point.
struct Stage {
  std::vector<Axis> axes;
  std::vector<Term> terms;  ///< Inputs come first.
  std::vector<View> views;
  std::vector<Store> stores;
  /// No position, nor the number of points, is larger in magnitude.
  std::int64_t reach = 0;

  [[nodiscard]] const Term& operator[](TermId id) const { return terms[id]; }
  [[nodiscard]] AxisSet columns() const;
  [[nodiscard]] int phase_count() const;
  /// The reductions that run together in a phase, counted from 0.
  [[nodiscard]] std::vector<TermId> reductions(int phase) const;
  [[nodiscard]] bool is_per_column(const Store& store) const { return (terms[store.position].axes & columns()) != 0; }
  /// How far a position moves for one step along an axis, leaving aside quotients.
  [[nodiscard]] Size factor(TermId position, std::size_t axis) const;
  /// The axes that reach a position through quotients, and so do not move it in even steps.
  [[nodiscard]] AxisSet uneven_axes(TermId position) const;
};

/// The stage without the terms and views that no store needs.
Stage prune(const Stage& stage);

std::string to_string(const Stage& stage);

}  // namespace accy::jit
