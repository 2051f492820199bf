// The shape of lowered code: only what emitters were promised, wide accesses kept wide, and nothing unused.
#include "jit/kir/lower.hpp"

#include <algorithm>

#include <gtest/gtest.h>

#include "jit/kir/builder.hpp"

namespace accy::kir {
namespace {

/// What `lower.hpp` lists for a dialect with nothing native, on a device that does not fuse.
bool is_promised(const Instruction& instruction, DType operand) {
  const Op op = instruction.op;
  const DType result = instruction.type.element;
  if (op == Op::where || op == Op::equal || op == Op::not_equal || (op >= Op::bit_and && op <= Op::bit_not))
    return true;
  if (op == Op::cast || op == Op::bit_cast) {
    return result != DType::boolean && operand != DType::boolean &&
           (op == Op::bit_cast || is_float(result) || !is_float(operand) || instruction.unchecked);
  }
  if (operand == DType::boolean || op == Op::floor_divide || op == Op::remainder) return false;
  if (is_integer(operand)) {
    const bool can_fail = op == Op::divide || op == Op::modulo || op == Op::shift_left || op == Op::shift_right;
    return op != Op::fma && (!can_fail || instruction.unchecked);
  }
  if (op == Op::maximum || op == Op::minimum) return instruction.unchecked;
  if (op == Op::fma || op == Op::divide || op == Op::sqrt || op == Op::rsqrt) return instruction.math != Math::exact;
  return op < Op::pow || op > Op::erfc;
}

class Lower : public ::testing::Test {
 protected:
  Kernel kernel{.name = "lowered"};
  Builder builder{kernel};
  Value index = builder.group_id();

  MemoryId memory(DType type = DType::f32) { return builder.declare({.element = type}); }
  [[nodiscard]] Kernel lowered() const { return lower(kernel, {}, {}); }

  [[nodiscard]] std::vector<int> lanes_of(Kind kind) const {
    std::vector<int> lanes;
    for (const Instruction& instruction : lowered().code) {
      if (instruction.kind == kind) lanes.push_back(instruction.type.lanes);
    }
    return lanes;
  }

  void apply_every_op(DType type, Math math) {
    const Value x = builder.load(memory(type), index, 2);
    const Value y = builder.splat(builder.argument(type, 1), 2);
    const auto keep = [&](Value value) { builder.store(memory(value.element()), index, value); };
    for (int number = 0; number < ir::op_count; ++number) {
      const auto op = static_cast<Op>(number);
      const bool on_bits = op == Op::modulo || (op >= Op::bit_and && op <= Op::countl_zero);
      const bool on_floats = op >= Op::floor && op <= Op::erfc;
      if (!ir::is_elementwise(op) || op == Op::cast || op == Op::bit_cast || (is_float(type) ? on_bits : on_floats))
        continue;
      const Value operands[] = {op == Op::where ? x < y : x, y, x};
      keep(builder.compute(op, std::span(operands).first(info(op).arity), math));
    }
    for (int to = 0; to < dtype_count; ++to) keep(builder.cast(x, static_cast<DType>(to)));
    keep(builder.shuffle_xor(builder.extract(x, 1), 1));
  }
};

TEST_F(Lower, LeavesOnlyThePromisedInstructions) {
  for (int type = 0; type < dtype_count; ++type) {
    for (const Math math : {Math::exact, Math::fast}) apply_every_op(static_cast<DType>(type), math);
  }
  const Kernel result = lowered();
  for (const Memory& array : result.memories) EXPECT_TRUE(array.element != DType::boolean && !is_half(array.element));
  for (const Instruction& instruction : result.code) {
    const Kind kind = instruction.kind;
    const DType type = instruction.type.element;
    const bool vector_allowed = kind == Kind::load || kind == Kind::store || kind == Kind::pack;
    ASSERT_TRUE(
        !is_half(type) && (instruction.type.lanes == 1 || vector_allowed) &&
        (kind != Kind::argument || type != DType::boolean) && (kind != Kind::shuffle_xor || type == DType::u32) &&
        (kind != Kind::compute || is_promised(instruction, result.code[instruction.operands.back()].type.element)))
        << to_string(instruction.type) << " = " << to_string(instruction);
  }
}

TEST_F(Lower, KeepsWhatTheDialectCallsNative) {
  const Value x = builder.load(memory(), index, 4);
  builder.store(memory(), index, builder.compute(Op::exp, {builder.compute(Op::log, {x})}));
  const Kernel result = lower(kernel, {true, [](Op op, DType, DType, Math) { return op == Op::exp; }}, {});
  EXPECT_EQ(std::ranges::count(result.code, Op::exp, &Instruction::op), 1);
  EXPECT_EQ(std::ranges::count(result.code, Op::log, &Instruction::op), 0);
}

TEST_F(Lower, SplitsAccessesByTheirAlignment) {
  builder.store(memory(), index, builder.load(memory(), index, 8, {}, {.alignment = 64}), {}, {.alignment = 8});
  EXPECT_EQ(lanes_of(Kind::load), (std::vector{4, 4}));
  EXPECT_EQ(lanes_of(Kind::store), (std::vector{2, 2, 2, 2}));
}

TEST_F(Lower, KeepsAMaskedAccessWideWhereAllLanesAreSet) {
  const Value x = builder.load(memory(), index, 4, index < 9, {.alignment = 16});
  builder.store(memory(), index, x, builder.iota({DType::i32, 4}) < index, {.alignment = 16});
  EXPECT_EQ(lanes_of(Kind::load), (std::vector{4}));
  EXPECT_EQ(lanes_of(Kind::store), (std::vector{4, 1, 1, 1, 1}));
}

TEST_F(Lower, RemovesUnusedValuesLocalsAndLoops) {
  const MemoryId data = memory(DType::i32);
  const Local unused = builder.local(index);
  builder.for_(index, index * 2, 1, [&](Value k) { unused.set(unused.get() + builder.load(data, k)); });
  builder.if_(index < 3, [&] { builder.store(data, index, index); }, [&] { unused.set(index); });
  EXPECT_EQ(to_string(lowered()),
            "kernel lowered threads 1 words 1\n"
            "  m0: i32 global #0\n"
            "  %0: i32 = group_id\n"
            "  %1: i32 = constant 3\n"
            "  %2: bool = less %0 %1\n"
            "  if %2\n"
            "    store m0 %0 %0 align 4\n"
            "  else\n"
            "  end if\n");
}

TEST_F(Lower, KeepsALoopThatWaitsForAnotherGroup) {
  const MemoryId flags = builder.declare({.element = DType::i32, .coherent = true});
  builder.while_([&] { return equal(builder.load(flags, index), 0); }, [] {});
  EXPECT_EQ(lanes_of(Kind::load).size(), 1U);
}

}  // namespace
}  // namespace accy::kir
