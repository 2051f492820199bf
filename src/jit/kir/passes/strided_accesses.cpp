// Replaces gathers and scatters of evenly spaced elements. Close ones are loaded as whole vectors and shuffled. Others
// go lane by lane where the machine would do so anyway, but from scalar addresses, which need not be taken out of a
// vector.
#include <optional>
#include <vector>

#include "jit/kir/lanes.hpp"
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

/// Lane k holds `first + k * step`.
struct Progression {
  Value first;
  Value step;
};

/// `depth` bounds the search, since values share their operands.
std::optional<Progression> progression_of(Value lanes, int depth = 6) {
  Builder& builder = *lanes.builder;
  const Instruction instruction = builder[lanes];
  const auto number = [&](std::int64_t value) { return builder.integer(instruction.type.scalar(), value); };
  if (instruction.kind == Kind::iota) return Progression{number(0), number(1)};
  if (instruction.kind == Kind::constant || instruction.kind == Kind::splat)
    return Progression{builder.extract(lanes, 0), number(0)};
  const bool adds = instruction.op == Op::add;
  if (instruction.kind != Kind::compute || (!adds && instruction.op != Op::multiply) || depth == 0) return std::nullopt;
  const auto a = progression_of({&builder, instruction.operands[0]}, depth - 1);
  const auto b = a ? progression_of({&builder, instruction.operands[1]}, depth - 1) : std::nullopt;
  if (!a || !b) return std::nullopt;
  if (adds) return Progression{a->first + b->first, a->step + b->step};
  if (a->step.constant() == Bits{0}) return Progression{a->first * b->first, a->first * b->step};
  if (b->step.constant() == Bits{0}) return Progression{a->first * b->first, a->step * b->first};
  return std::nullopt;
}

/// Reads nothing before the first element or after the last, so its last load overlaps the one before. With a `count`
/// of lanes, its loads are masked to end with the last of those.
Value load_every(MemoryId memory, Value first, int step, int lanes, Value count) {
  Builder& builder = *first.builder;
  const int span = (lanes - 1) * step + 1;
  const Value reach = count ? builder.cast(minimum(maximum(count, 0), lanes), DType::i32) * step - (step - 1) : Value{};
  Value result;
  for (int next = 0; next < span; next += lanes) {
    const int start = std::min(next, span - lanes);
    const Value mask = reach ? builder.iota({DType::i32, lanes}) < reach - start : Value{};
    const Value piece = builder.load(memory, first + start, lanes, mask);
    std::vector<std::uint8_t> selection(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const int place = lane * step;
      selection[lane] = place >= next && place < next + lanes ? lanes + place - start : lane;
    }
    result = builder.shuffle(result ? result : piece, piece, std::move(selection));
  }
  return result;
}

/// Under a mask of the first `count` lanes, the others read the last of those again.
Value load_first_lanes(const Instruction& gather, Value first, Value step, Value mask, Value count) {
  Builder& builder = *first.builder;
  const Value last = builder.cast(count, DType::i64) - 1;
  const Value zeros = builder.constant(gather.type, 0);
  const Local result = builder.local(zeros);
  builder.if_(last >= 0, [&] {
    std::vector<Value> elements;
    elements.reserve(gather.type.lanes);
    for (int lane = 0; lane < gather.type.lanes; ++lane)
      elements.push_back(builder.load(gather.memory, first + minimum(last, lane) * step));
    result.set(where(mask, builder.pack(elements), zeros));
  });
  return result.get();
}

Value replace(Site& site, const Machine& machine) {
  Builder& builder = site.builder;
  const Instruction& access = site.instruction;
  const auto places = progression_of(site.operand(0));
  if (!places) return site.keep();
  const int lanes = access.type.lanes;
  const Value step = builder.cast(places->step, DType::i64);
  Value place = builder.cast(places->first, DType::i64);
  const Bits known = step.constant().value_or(0);
  const bool is_close = access.kind == Kind::gather && known >= 2 && known <= widest_shuffled_stride && lanes >= 4;
  if (access.kind == Kind::gather && access.operands.size() == 2) {
    const Value count = count_of(site.operand(1));
    if (!count) return site.keep();
    return is_close && machine.profile.supports(Feature::masked_vectors)
               ? load_every(access.memory, place, static_cast<int>(known), lanes, count)
               : load_first_lanes(access, place, step, site.operand(1), count);
  }
  if (is_close) return load_every(access.memory, place, static_cast<int>(known), lanes, {});
  if (access.kind == Kind::gather ? machine.dialect.gathers : machine.dialect.scatters) return site.keep();
  std::vector<Value> elements;
  for (int lane = 0; lane < lanes; ++lane, place = place + step) {
    if (access.kind == Kind::gather) {
      elements.push_back(builder.load(access.memory, place));
    } else {
      builder.store(access.memory, place, builder.extract(site.operand(1), lane));
    }
  }
  return elements.empty() ? place : builder.pack(elements);
}

}  // namespace

void lower_strided_accesses(Kernel& kernel, const Machine& machine) {
  const auto selects = [&](const Instruction& access) {
    return (access.kind == Kind::gather && (access.operands.size() == 1 || !machine.dialect.gathers)) ||
           (access.kind == Kind::scatter && access.operands.size() == 2);
  };
  rewrite(kernel, selects, [&](Site& site) { return replace(site, machine); });
}

}  // namespace accy::kir
