// A stage: the work of one launch, as loops over axes around a graph of scalar terms.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include <accy/ir/binders.hpp>

#include "jit/plan/faults.hpp"
#include "jit/plan/size.hpp"
#include "jit/small_vector.hpp"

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
  load,      ///< (position[, guard]); payload: the view. Where the guard is false it is 0, and touches nothing.
  /// (element[, its position]) combined over all reduced axes by `op`, which is `add`, `multiply`, `maximum`,
  /// `minimum`, `bit_and`, `bit_or`, `argmax` or `argmin`. payload: 0, `on_tensor_cores` or `over_pieces`.
  reduce,
  /// (index, extent): an index into an axis, brought into range as the payload's `Bound` says; 0 if the axis is empty.
  /// The index is a position or any i64.
  bounded,
  inside,  ///< (index, extent): whether the index is in range.
  /// (boolean, index): the boolean, which spoils the launch where it is false; payload: the `Fault`.
  check,
  /// A value that a loop, a scan or a tile gives to its own terms; payload: a number that no other parameter has. A
  /// counter has the count as its operand.
  parameter,
  /// (count, counter) or (condition); see `LoopParts`. The counter starts from 0, and its type holds the count.
  loop,
  scan,  ///< Along the reduced axis; see `ScanParts`; payload: the `ir::ScanKind`.
  sort,  ///< (key), along the reduced axis; payload: 1 if descending. Gives the key and the i64 place it came from.
  /// ([the last key that the query sees, a position]); see `AttentionParts`. payload: 0 or `on_tensor_cores`.
  attention,
  project,  ///< (loop, scan, sort or attention); payload: which of its results.
};

/// Marks a sum of products for which extraction chose the tensor cores.
inline constexpr std::uint64_t on_tensor_cores = 1;
/// Marks a reduction of a relay that runs over the pieces of a row. Its element is made from the stage's other
/// reductions, each of which covers one piece.
inline constexpr std::uint64_t over_pieces = 2;

enum class Bound : std::uint8_t {
  /// It is known to be in range, and the extent may be absent. The term keeps the index whole, so that its neighbours
  /// share a view and a stride.
  none,
  clamp,
  wrap,
  wrap_once,  ///< The same as `wrap`, for an index that is less than one extent out of range.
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
  SmallVector<Summand, 3> summands;  ///< By rising atom; no atom is itself a `position`.
  std::vector<TermId> inputs;        ///< Of a `loop` or a `scan`.
  int level = 0;  ///< Of a `loop` or a `scan`, and of its parameters: above that of any loop whose parameters it uses.
  std::int64_t trips = 0;  ///< `loop`: a guess at its count, on which no result depends.

  // These follow from the rest.
  AxisSet axes = 0;  ///< Those that the value changes along.
  int phase = 0;     ///< How many reductions, scans or sorts in a row must finish before the value is known.
  /// One bit for the level of each parameter that it needs. With any set, it has a value only inside a loop or a scan's
  /// operator, and `axes` says nothing of what those parameters change along.
  std::uint64_t levels = 0;

  // These are the scheduler's.
  int alignment = 0;     ///< `load`: of a vector's address, in bytes.
  bool uniform = false;  ///< `quotient`: the same in all lanes of a vector.
  int unroll = 1;        ///< `loop` with a count: the steps that one turn takes.

  friend bool operator==(const Term&, const Term&) = default;

  template <class Visit>
  void for_each_input(const Visit& visit) const {
    for (const TermId operand : operands) {
      if (operand != no_term) visit(operand);
    }
    for (const Summand& summand : summands) visit(summand.atom);
    for (const TermId input : inputs) visit(input);
  }

  template <class Change>
  void change_inputs(const Change& change) {
    for (TermId& operand : operands) operand = operand == no_term ? no_term : change(operand);
    for (Summand& summand : summands) summand.atom = change(summand.atom);
    for (TermId& input : inputs) input = change(input);
  }
};

/// Run `k` of the `count` equal runs that a term's inputs are made of.
inline std::span<const TermId> input_run(const Term& term, std::size_t k, std::size_t count) {
  const std::size_t length = term.inputs.size() / count;
  return std::span(term.inputs).subspan(k * length, length);
}

/// The inputs of a `loop`, in their order. Each has one term for each state.
struct LoopParts {
  explicit LoopParts(const Term& loop)
      : states(input_run(loop, 0, 3)), first(input_run(loop, 1, 3)), next(input_run(loop, 2, 3)) {}

  std::span<const TermId> states;  ///< Parameters.
  std::span<const TermId> first;
  std::span<const TermId> next;
};

/// The inputs of a `scan`, in their order. Each has one term for each member of the tuple that is scanned.
struct ScanParts {
  explicit ScanParts(const Term& scan)
      : elements(input_run(scan, 0, 5)),
        identities(input_run(scan, 1, 5)),
        left(input_run(scan, 2, 5)),
        right(input_run(scan, 3, 5)),
        combined(input_run(scan, 4, 5)) {}

  std::span<const TermId> elements;
  std::span<const TermId> identities;  ///< They change along no axis.
  std::span<const TermId> left;        ///< Parameters.
  std::span<const TermId> right;       ///< Parameters.
  std::span<const TermId> combined;    ///< They change along no axis, but for their parameters.
};

/// The inputs and results of an `attention`. The first reduced axis counts the keys, and any others the features of the
/// queries and keys. A key's weight is exp(score - peak). The results, `dot` and `score` have the term's type, which is
/// f32 or f64; the query and the key have one type, and like the value may be narrower.
struct AttentionParts {
  enum Result : std::uint8_t {
    weighted,  ///< The sum of weight x value over the keys.
    peak,      ///< Any finite number near enough to the greatest score to keep the weights in range.
    total,     ///< The sum of the weights.
  };

  explicit AttentionParts(const Term& attention)
      : query(attention.inputs[0]),
        key(attention.inputs[1]),
        dot(attention.inputs[2]),
        score(attention.inputs[3]),
        value(attention.inputs[4]),
        last_key(attention.operands[0]) {}

  TermId query;  ///< Does not change along the keys.
  TermId key;
  TermId dot;    ///< A parameter: the sum of query x key over their features.
  TermId score;  ///< Made from `dot`, and perhaps from masks and positions. It is -inf for a hidden key.
  TermId value;
  TermId last_key;  ///< `no_term` unless causal. It goes up by one from each query to the next, and may be negative.
};

/// The least finite f32 or f64, which is the peak before any key is seen.
inline Bits lowest_float(DType dtype) {
  return dtype == DType::f64 ? to_bits(std::numeric_limits<double>::lowest())
                             : to_bits(std::numeric_limits<float>::lowest());
}

/// An address from which a stage indexes elements of one type.
struct View {
  std::uint32_t origin = 0;  ///< A buffer of the kernel, or one past the last for the temporaries.
  std::int64_t offset = 0;   ///< In bytes.
  DType dtype = DType::f32;
  int alignment = 0;            ///< Of the address, offset included.
  std::uint32_t temporary = 0;  ///< Which one, counted from 1. A stage never reads a temporary that it writes.
  bool read_only = false;
  /// The scheduler's: if not 0, the view is this many elements of scratch memory, which a group writes and then reads.
  std::int64_t tile_elements = 0;

  friend bool operator==(const View&, const View&) = default;
};

struct Store {
  std::uint32_t view = 0;
  TermId position = no_term;
  TermId value = no_term;

  // These are the scheduler's.
  int alignment = 0;
  bool streaming = false;
  bool interior = false;  ///< It stands in for the others where no index needs a check.

  /// The value is added to what is there, at every point of the stage where `guard` holds. Positions may repeat.
  bool accumulates = false;
  TermId guard = no_term;  ///< If it accumulates: a boolean, which must be evaluated since it may hold a `check`.
  Size extent{0};          ///< If it accumulates: the target is dense, and these are all its elements from the view on.

  template <class Change>
  void change_terms(const Change& change) {
    for (TermId* term : {&value, &position, &guard}) *term = *term == no_term ? no_term : change(*term);
  }
};

struct Axis {
  Size extent{1};
  bool reduced = false;
};

/// Reductions run over all of the reduced axes, the columns, once for each point of the others, a row. A store happens
/// once for each point of the axes that its position changes along, after every reduction of its row and every load at
/// that point.
///
/// In place of reductions a stage may hold one scan or sort. It then has one reduced axis, and its stores are all made
/// for each column, or for a total all for each row. It may instead hold one attention, with stores for each row. A
/// store that accumulates is alone in a stage with no reduced axis.
struct Stage {
  std::vector<Axis> axes;
  std::vector<Term> terms;  ///< Inputs come first.
  std::vector<View> views;
  std::vector<Store> stores;
  /// No position, nor the number of points, is larger in magnitude.
  std::int64_t reach = 0;
  /// The scheduler's: the turns after which the device cuts a thread's loops short, if there are loops and it does.
  std::int64_t loop_limit = 0;

  [[nodiscard]] const Term& operator[](TermId id) const { return terms[id]; }
  [[nodiscard]] AxisSet columns() const;
  [[nodiscard]] int phase_count() const;
  /// The reductions that run together in a phase, counted from 0.
  [[nodiscard]] std::vector<TermId> reductions(int phase) const;
  [[nodiscard]] bool is_per_column(const Store& store) const { return (terms[store.position].axes & columns()) != 0; }
  [[nodiscard]] bool has_column_stores() const {
    return std::ranges::any_of(stores, [&](const Store& store) { return is_per_column(store); });
  }
  /// How far a position moves for one step along an axis, leaving aside quotients.
  [[nodiscard]] Size factor(TermId position, std::size_t axis) const;
  /// The axes that reach a position through other atoms, and so do not move it in even steps.
  [[nodiscard]] AxisSet uneven_axes(TermId position) const;
  /// Whether a position is made of axes alone.
  [[nodiscard]] bool is_affine(TermId position) const;
  /// Whether it is made of axes and their quotients, and so can be worked out at any point, even past the end.
  [[nodiscard]] bool is_direct(TermId position) const;
  /// The position that an atom only keeps whole, or `no_term` for any other atom.
  [[nodiscard]] TermId seen_through(TermId atom) const;
  /// The first term of a kind, or `no_term`.
  [[nodiscard]] TermId find(TermKind kind) const;
  [[nodiscard]] bool has(TermKind kind) const { return find(kind) != no_term; }
  /// The `project` terms of a loop, a scan or a sort. Results that nothing needs have none.
  [[nodiscard]] std::vector<TermId> projections(TermId of) const;
  [[nodiscard]] bool accumulates() const { return !stores.empty() && stores.front().accumulates; }
  /// Whether it may load an element that it also stores. If so it does both at the same point, and it does not sort or
  /// accumulate.
  [[nodiscard]] bool runs_in_place() const;
  /// Whether its points may differ in how long their loops run.
  [[nodiscard]] bool has_uneven_loops() const;
  [[nodiscard]] bool may_fault() const { return loop_limit != 0 || has(TermKind::check); }
};

/// The stage without the terms and views that no store needs.
Stage prune(const Stage& stage);

std::string to_string(const Stage& stage);

}  // namespace accy::jit
