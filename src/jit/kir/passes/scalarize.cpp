// Splits vectors into their lanes for machines whose threads are scalar, keeping memory accesses as wide as they can
// be.
#include <algorithm>
#include <span>
#include <vector>

#include "jit/kir/math/bits.hpp"
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

constexpr int widest_access = 16;

using Lanes = std::vector<Value>;

Value shuffle_as_words(Value x, int distance) {
  using math::as_unsigned;
  using math::cast;
  const auto move = [&](Value word) { return x.builder->shuffle_xor(word, distance); };
  if (x.element() == DType::boolean) {
    return not_equal(move(where(x, x.builder->integer({DType::u32}, 1), 0)), 0);
  }
  const Value bits = as_unsigned(x);
  Value moved = cast(move(cast(bits, DType::u32)), bits.element());
  if (size_of(x.element()) == 8) {
    const auto word = constant_like(bits, 32);
    const Value high = move(cast(x.builder->unchecked(Op::shift_right, bits, word), DType::u32));
    moved = moved | x.builder->unchecked(Op::shift_left, cast(high, DType::u64), word);
  }
  return math::bit_cast(moved, x.element());
}

class Scalarizer {
 public:
  explicit Scalarizer(Kernel& result) : builder_(result) {}

  void add(const Instruction& instruction) { lanes_.push_back(split(instruction)); }

 private:
  [[nodiscard]] const Lanes& operand(const Instruction& instruction, std::size_t k) const {
    return lanes_[instruction.operands[k]];
  }

  Lanes split(const Instruction& instruction) {
    switch (instruction.kind) {
      case Kind::load:
      case Kind::store:
      case Kind::gather:
      case Kind::scatter: return split_access(instruction);
      case Kind::extract: return {operand(instruction, 0)[instruction.payload]};
      case Kind::shuffle_xor:
        return {shuffle_as_words(operand(instruction, 0)[0], static_cast<int>(instruction.payload))};
      case Kind::any_lane: {
        Value any = builder_.integer({}, 0);
        for (const Value lane : operand(instruction, 0)) any = any | lane;
        return {any};
      }
      default: break;
    }
    Lanes result;
    for (int lane = 0; lane < instruction.type.lanes; ++lane) result.push_back(one_lane(instruction, lane));
    return result;
  }

  Value one_lane(const Instruction& instruction, int lane) {
    switch (instruction.kind) {
      case Kind::splat: return operand(instruction, 0)[0];
      case Kind::iota: return builder_.integer(instruction.type.scalar(), lane);
      case Kind::pack: return operand(instruction, lane)[0];
      case Kind::shuffle: {
        const std::size_t width = operand(instruction, 0).size();
        return operand(instruction, instruction.selection[lane] / width)[instruction.selection[lane] % width];
      }
      default: {
        Instruction scalar = instruction;
        scalar.type.lanes = 1;
        for (ValueId& id : scalar.operands) id = lanes_[id][lane].id;
        return builder_.append(std::move(scalar));
      }
    }
  }

  static bool writes(const Instruction& access) { return access.kind == Kind::store || access.kind == Kind::scatter; }

  /// Accesses `count` lanes from `first` on at once, and gives those that it loads.
  Lanes whole_access(const Instruction& access, int first, int count) {
    const Lanes& indices = operand(access, 0);
    const Value index = indices.size() > 1 ? indices[first] : indices[0] + first;
    const AccessHints hints{count * size_of(access.type.element), access.streaming};
    Lanes loaded;
    if (writes(access)) {
      builder_.store(access.memory, index, builder_.pack(std::span(&operand(access, 1)[first], count)), {}, hints);
    } else {
      const Value vector = builder_.load(access.memory, index, count, {}, hints);
      for (int lane = 0; lane < count; ++lane) loaded.push_back(builder_.extract(vector, lane));
    }
    return loaded;
  }

  /// One access where the mask has all `count` lanes, and otherwise one for each lane that it has.
  void masked_access(const Instruction& access, int first, int count, const std::vector<Local>& results) {
    const std::span mask(&lanes_[access.operands.back()][first], count);
    Value all = mask[0];
    for (const Value lane : mask) all = lane.id == all.id ? all : all & lane;
    const bool uniform = std::ranges::all_of(mask, [&](Value lane) { return lane.id == mask[0].id; });
    const auto together = [&] {
      int lane = first;
      for (const Value value : whole_access(access, first, count)) results[lane++].set(value);
    };
    const auto one_by_one = [&] {
      for (int lane = first; lane < first + count; ++lane) masked_access(access, lane, 1, results);
    };
    builder_.if_(all, together, uniform ? Builder::Block{} : one_by_one);
  }

  Lanes split_access(const Instruction& access) {
    const int lanes = access.type.lanes;
    const bool consecutive = access.kind == Kind::load || access.kind == Kind::store;
    const auto bytes = static_cast<int>(std::min<std::uint64_t>(access.payload, widest_access));
    const int piece = consecutive ? std::clamp(bytes / size_of(access.type.element), 1, lanes) : 1;
    Lanes loaded;
    if (access.operands.size() == (writes(access) ? 2 : 1)) {
      for (int first = 0; first < lanes; first += piece) {
        for (const Value value : whole_access(access, first, piece)) loaded.push_back(value);
      }
      return loaded;
    }
    std::vector<Local> results;
    for (int lane = 0; lane < lanes && !writes(access); ++lane) {
      results.push_back(builder_.local(builder_.constant(access.type.scalar(), 0)));
    }
    for (int first = 0; first < lanes; first += piece) masked_access(access, first, piece, results);
    for (const Local& result : results) loaded.push_back(result.get());
    return loaded;
  }

  Builder builder_;
  std::vector<Lanes> lanes_;  ///< For each instruction of the old kernel.
};

}  // namespace

void scalarize(Kernel& kernel) {
  Kernel result = without_code(kernel);
  result.code.reserve(4 * kernel.code.size());
  Scalarizer scalarizer(result);
  for (const Instruction& instruction : kernel.code) scalarizer.add(instruction);
  kernel = std::move(result);
}

}  // namespace accy::kir
