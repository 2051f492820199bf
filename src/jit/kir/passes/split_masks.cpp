// Keeps each mask of a loop's unrolled step as one mask for each register of 32-bit lanes. A code generator that is
// given the whole packs the parts together and takes them apart again on every turn.
#include <algorithm>
#include <unordered_map>
#include <vector>

#include "jit/kir/lanes.hpp"
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

using Parts = std::vector<Value>;

class Splitter {
 public:
  explicit Splitter(int lanes) : lanes_(lanes) {}

  Value replace(const Site& site) {
    Builder& builder = site.builder;
    const Instruction& whole = site.instruction;
    const std::size_t count = site.operand(0).lanes() / lanes_;
    if (whole.kind == Kind::any_lane) {
      Value some = part(site.operand(0), 0);
      for (std::size_t k = 1; k < count; ++k) some = some | part(site.operand(0), k);
      return builder.any_lane(some);
    }
    Parts parts;
    parts.reserve(count);
    for (std::size_t k = 0; k < count; ++k) {
      Instruction own = whole;
      own.type.lanes = lanes_;
      for (ValueId& operand : own.operands) operand = part({&builder, operand}, k).id;
      parts.push_back(builder.append(std::move(own)));
    }
    if (whole.kind == Kind::set) return parts.back();
    // A local of the whole only stands for its parts, and is never read.
    const Value joined = whole.kind == Kind::local ? builder.append(whole) : join(parts);
    parts_[joined.id] = std::move(parts);
    return joined;
  }

 private:
  Value part(Value whole, std::size_t k) {
    if (const auto found = parts_.find(whole.id); found != parts_.end()) return found->second[k];
    if (const auto bits = whole.constant()) return whole.builder->constant({whole.element(), lanes_}, *bits);
    return whole.builder->shuffle(whole, whole, lanes_from(static_cast<int>(k) * lanes_, lanes_));
  }

  static Value join(Parts parts) {
    for (std::size_t next = 0; next + 1 < parts.size(); next += 2) {
      const Value low = parts[next];
      parts.push_back(low.builder->shuffle(low, parts[next + 1], lanes_from(0, 2 * low.lanes())));
    }
    return parts.back();
  }

  int lanes_;
  std::unordered_map<ValueId, Parts> parts_;
};

}  // namespace

void split_masks(Kernel& kernel, int lanes) {
  const auto is_wide_mask = [&](Type type) { return type.element == DType::boolean && type.lanes > lanes; };
  // Only a loop that waits for its lanes tests a mask on every turn.
  const bool waits = std::ranges::any_of(kernel.code, [&](const Instruction& instruction) {
    if (instruction.kind != Kind::loop_while) return false;
    const Instruction& condition = kernel.code[instruction.operands[0]];
    return condition.kind == Kind::any_lane && is_wide_mask(kernel.code[condition.operands[0]].type);
  });
  if (!waits) return;
  const auto selects = [&](const Instruction& instruction) {
    const Kind kind = instruction.kind;
    if (kind != Kind::compute && kind != Kind::any_lane && kind != Kind::local && kind != Kind::get &&
        kind != Kind::set)
      return false;
    return is_wide_mask(instruction.type) || is_wide_mask(kernel.code[instruction.operands[0]].type);
  };
  Splitter splitter(lanes);
  rewrite(kernel, selects, [&](const Site& site) { return splitter.replace(site); });
}

}  // namespace accy::kir
