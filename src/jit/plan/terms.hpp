// Builds the terms of a stage, merging equal ones and keeping positions in a linear normal form.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "jit/plan/arguments.hpp"
#include "jit/plan/intervals.hpp"
#include "jit/plan/stage.hpp"

namespace accy::jit {

/// How much the structure of a plan may owe to the values of its sizes.
enum class Fit : std::uint8_t {
  /// Axes of extent 1 vanish, contiguous axes merge, equal layouts share their index arithmetic.
  this_layout,
  /// Only fixed sizes are looked at, so every call of the kernel gets the same code.
  any_layout,
};

/// One position for each axis of an array.
using Index = boost::container::static_vector<TermId, max_rank>;

/// A view and a position in it.
struct Place {
  std::uint32_t view = 0;
  TermId position = no_term;
};

class Terms {
 public:
  explicit Terms(Fit fit) : fit_(fit) {}

  [[nodiscard]] Stage& stage() { return stage_; }
  [[nodiscard]] const Term& operator[](TermId id) const { return stage_.terms[id]; }
  [[nodiscard]] Fit fit() const { return fit_; }
  /// Whether the plan may rely on `size` being `value`.
  [[nodiscard]] bool known(Size size, std::int64_t value) const {
    return size.value == value && (size.fixed || fit_ == Fit::this_layout);
  }

  /// Only a plan for this layout may rely on it.
  [[nodiscard]] Interval interval(TermId id) const { return intervals_[id]; }

  TermId add(Term term);
  TermId constant(DType dtype, Bits bits);
  /// With a `position` it is a search, whose result is the position of the best element.
  TermId reduce(ir::Op op, TermId element, TermId position = no_term);
  TermId compute(ir::Op op, DType dtype, std::initializer_list<TermId> operands, Math math = Math::exact);

  TermId number(DType dtype, int value) {
    return constant(dtype, is_float(dtype) ? float_bits(dtype, value) : integer_bits(dtype, value));
  }
  TermId where(TermId condition, TermId a, TermId b) {
    return compute(ir::Op::where, stage_[a].dtype, {condition, a, b});
  }
  /// An op of two operands under `Math::exact`.
  TermId apply(ir::Op op, TermId a, TermId b) {
    return compute(op, info(op).op_class == ir::OpClass::predicate ? DType::boolean : stage_[a].dtype, {a, b});
  }
  TermId check(TermId holds, TermId index, Fault fault);
  TermId parameter(DType dtype, int level, TermId count = no_term);
  TermId project(TermId of, std::size_t result, DType dtype);

  /// Adds an axis and gives the position along it.
  TermId new_axis(Size extent, bool reduced = false);
  /// Summands may be positions themselves, and may repeat.
  TermId position(Size amount, std::span<const Summand> summands = {});
  TermId position(Size amount, std::initializer_list<Summand> summands) {
    return position(amount, std::span(summands.begin(), summands.size()));
  }
  /// The row-major position of `index` in an array of `shape`.
  TermId linear(std::span<const TermId> index, std::span<const Size> shape);
  /// The reverse. Each coordinate is a difference of quotients, which cancel wherever an access is contiguous.
  std::vector<TermId> coordinates(TermId linear, std::span<const Size> shape);

  /// An index, brought into range, as a position.
  TermId bounded(TermId index, TermId extent, Bound bound);
  /// The same for one that is known to be in range. Equal indices give one term, however they were reached.
  TermId in_range(TermId index);
  /// The position with what `in_range` keeps whole written out.
  TermId opened(TermId index);

  /// `index` is broadcast against the layout's shape.
  Place place(const Layout& layout, const Index& index);
  /// Moves the constant part of `position` into the view, so that accesses with equal strides share a position.
  Place place(View view, TermId position);
  TermId load(Place place, TermId guard = no_term);
  void store(Place place, TermId value) { stage_.stores.push_back({place.view, place.position, value}); }

 private:
  Fit fit_;
  Stage stage_;
  std::vector<Interval> intervals_;
  std::uint64_t parameters_ = 0;
  std::unordered_multimap<std::size_t, TermId> known_terms_;
};

/// Copies terms from one stage into another, with some of them replaced. What is never asked for is left behind.
class TermCopier {
 public:
  TermCopier(const Stage& from, Terms& to) : from_(from), to_(to), copies_(from.terms.size(), no_term) {}

  void replace(TermId term, TermId with) { copies_[term] = with; }
  void replace_axis(std::size_t axis, TermId with);
  TermId copy(TermId term);
  void copy(const Store& store);

 private:
  const Stage& from_;
  Terms& to_;
  std::vector<TermId> copies_;
};

}  // namespace accy::jit
