// Reads what an operand allows from the strides of its loads.
#include "jit/schedule/mapped_loads.hpp"

#include <algorithm>

#include "jit/kir/kernel.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

constexpr int vector_bytes = 16;
/// Origins that do not step evenly are checked one by one, and only so many.
constexpr std::int64_t most_uneven_batches = 4096;

/// A direct position at one batch, and at the start of every other axis.
std::int64_t position_at(const Stage& stage, TermId id, std::int64_t batch) {
  const Term& term = stage[id];
  if (term.kind == TermKind::variable) return term.payload == batch_axis ? batch : 0;
  if (term.kind == TermKind::quotient) return position_at(stage, term.operands[0], batch) / term.amount.value;
  std::int64_t sum = term.amount.value;
  for (const auto& [atom, factor] : term.summands) sum += factor.value * position_at(stage, atom, batch);
  return sum;
}

/// The layout is indexed by the batch, the line and the place in it.
Layout pack(const Stage& stage, const Reading& reading, Sequence& sequence) {
  const auto [term, along, across] = reading;
  const DType dtype = stage[term].dtype;
  const Size batches = has_axis(stage[term].axes, batch_axis) ? stage.axes[batch_axis].extent : Size{1};
  const Size length = stage.axes[along].extent;
  // Lines that start with a cache line are read in the fewest requests.
  const Size pitch{round_up(length.value, 128 / size_of(dtype)), length.fixed};
  Layout layout = sequence.temporaries.allocate(dtype, {batches, stage.axes[across].extent, pitch});
  layout.shape[2] = length;

  Terms terms(Fit::this_layout);
  TermCopier copier(stage, terms);
  Index index;
  for (const std::size_t axis : {batch_axis, across, along}) {
    index.push_back(terms.new_axis(layout.shape[index.size()]));
    copier.replace_axis(axis, index.back());
  }
  terms.store(terms.place(layout, index), copier.copy(term));
  sequence.add(terms);
  return layout;
}

}  // namespace

int line_alignment(const Stage& stage, const Reading& reading) {
  const Term& load = stage[reading.term];
  int alignment = stage.views[load.payload].alignment;
  for (const auto& [atom, factor] : stage[load.operands[0]].summands) {
    if (stage[atom].kind == TermKind::variable && stage[atom].payload == reading.along) continue;
    alignment = std::min(alignment, alignment_of(factor.value * size_of(load.dtype)));
  }
  return alignment;
}

int lanes_along(const Stage& stage, TermId term, std::size_t axis) {
  std::vector<bool> needed(term + 1);
  needed[term] = true;
  int lanes = 1;
  for (TermId id = term + 1; id-- > 0;) {
    if (!needed[id]) continue;
    const Term& load = stage[id];
    load.for_each_input([&](TermId input) { needed[input] = true; });
    if (load.kind != TermKind::load || !has_axis(load.axes, axis)) continue;
    // Where a vector would be a gather, neighbouring threads should have neighbouring elements.
    if (has_axis(stage.uneven_axes(load.operands[0]), axis) || load.operands[1] != no_term) return 1;
    if (stage.factor(load.operands[0], axis) != Size{1}) continue;
    lanes = std::max(lanes, std::min(line_alignment(stage, {id, axis}), vector_bytes) / size_of(load.dtype));
  }
  return power_dividing(stage.axes[axis].extent.value, std::min(lanes, vector_bytes / size_of(stage[term].dtype)));
}

void choose_reading(Factor& factor, const Stage& stage, const Reading& reading, int most_lanes, bool may_copy) {
  const Term& term = stage[reading.term];
  factor.lanes = std::min(lanes_along(stage, reading.term, reading.along), most_lanes);
  factor.copied = may_copy && term.kind == TermKind::load && factor.lanes * size_of(term.dtype) == vector_bytes;
}

int epilogue_lanes(const Stage& stage) {
  int lanes = power_dividing(stage.axes[column_axis].extent.value, 4);
  for (const Store& store : stage.stores) {
    const bool even = stage.factor(store.position, column_axis) == Size{1} &&
                      !has_axis(stage.uneven_axes(store.position), column_axis);
    lanes = std::min(lanes, even ? store.alignment / size_of(stage.views[store.view].dtype) : 1);
  }
  return lanes;
}

bool is_mappable(const Stage& stage, const Reading& reading) {
  const auto [term, along, across] = reading;
  const Term& load = stage[term];
  if (load.kind != TermKind::load || load.operands[1] != no_term) return false;
  const TermId position = load.operands[0];
  const std::int64_t reach = kir::TileMap::reach / size_of(load.dtype);
  const std::int64_t pitch = stage.factor(position, across).value;
  if (!stage.is_direct(position) || (stage.uneven_axes(position) & ~axis_bit(batch_axis)) != 0 ||
      stage.factor(position, along).value != 1 || pitch <= 0 || pitch >= reach ||
      line_alignment(stage, reading) < vector_bytes ||
      std::max(stage.axes[along].extent.value, stage.axes[across].extent.value) >= std::int64_t{1} << 30U) {
    return false;
  }
  const auto in_reach = [&](std::int64_t batch) {
    const std::int64_t origin = position_at(stage, position, batch);
    return origin >= 0 && origin < reach;
  };
  const std::int64_t batches = stage.axes[batch_axis].extent.value;
  if (stage.is_affine(position)) return in_reach(batches - 1);
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    if (batch == most_uneven_batches || !in_reach(batch)) return false;
  }
  return true;
}

bool is_packable(const Stage& stage, const Reading& reading, const DeviceProfile& profile) {
  const Term& term = stage[reading.term];
  return has_axis(term.axes, reading.along) && has_axis(term.axes, reading.across) &&
         points_of(stage, term.axes) * size_of(term.dtype) <= static_cast<double>(profile.limits.memory_bytes) / 32;
}

Stage with_packed(const Stage& stage, std::span<const Reading> readings, Sequence& sequence) {
  Terms terms(Fit::this_layout);
  TermCopier copier(stage, terms);
  Index index;
  for (const Axis& axis : stage.axes) {
    index.push_back(terms.new_axis(axis.extent, axis.reduced));
    copier.replace_axis(index.size() - 1, index.back());
  }
  for (const Reading& reading : readings) {
    const Place place =
        terms.place(pack(stage, reading, sequence), {index[batch_axis], index[reading.across], index[reading.along]});
    copier.replace(reading.term, terms.load(place));
  }
  for (const Store& store : stage.stores) copier.copy(store);
  return prune(terms.stage());
}

}  // namespace accy::jit
