// The verifier refuses each kind of broken kernel, and says which instruction is wrong.
#include <gtest/gtest.h>

#include "backends/errors.hpp"
#include "jit/kir/builder.hpp"

namespace accy::kir {
namespace {

::testing::AssertionResult refuses(std::string_view words, const std::function<void(Builder&, Value)>& build) {
  Kernel kernel{.name = "broken"};
  Builder builder(kernel);
  build(builder, builder.group_id());
  return test::fails_with(ErrorCode::internal, words, [&] { verify(kernel); });
}

TEST(Verifier, NamesTheInstructionAndItsTypes) {
  EXPECT_TRUE(refuses("kernel IR of broken: operand types differ, at %2: i64 = add %0 %1, on i32 i64",
                      [](Builder& builder, Value id) { id + builder.argument(DType::i64, 0); }));
}

TEST(Verifier, RefusesOpsOnTheWrongTypes) {
  EXPECT_TRUE(refuses("does not take this type", [](Builder& builder, Value id) { builder.compute(Op::exp, {id}); }));
  EXPECT_TRUE(refuses("changes the size", [](Builder& builder, Value id) { builder.bit_cast(id, DType::f64); }));
  EXPECT_TRUE(refuses("no power of two", [](Builder& builder, Value id) { builder.splat(id, 3); }));
  EXPECT_TRUE(refuses("needs a scalar boolean", [](Builder& builder, Value id) { builder.if_(id, [] {}); }));
  EXPECT_TRUE(refuses("no such lane",
                      [](Builder& builder, Value id) { builder.extract(id + builder.iota({DType::i32, 4}), 4); }));
}

TEST(Verifier, RefusesWrongAccesses) {
  EXPECT_TRUE(
      refuses("not the memory's", [](Builder& builder, Value id) { builder.store(builder.declare({}), id, id); }));
  EXPECT_TRUE(refuses("writes read-only memory", [](Builder& builder, Value id) {
    builder.store(builder.declare({.element = DType::i32, .read_only = true}), id, id);
  }));
  EXPECT_TRUE(refuses("neither i32 nor i64", [](Builder& builder, Value id) {
    builder.load(builder.declare({}), builder.cast(id, DType::u32));
  }));
  EXPECT_TRUE(refuses("no such atomic", [](Builder& builder, Value id) {
    builder.atomic(Op::maximum, builder.declare({}), id, builder.cast(id, DType::f32));
  }));
}

TEST(Verifier, RefusesWrongScopes) {
  EXPECT_TRUE(refuses("an operand's block has ended", [](Builder& builder, Value id) {
    Value inner;
    builder.if_(id < 1, [&] { inner = id * id; });
    inner + id;
  }));
  EXPECT_TRUE(refuses("only get and set", [](Builder& builder, Value id) { builder.local(id).declaration + id; }));
  EXPECT_TRUE(refuses("never closed", [](Builder& builder, Value) { builder.append({.kind = Kind::loop_begin}); }));
  EXPECT_TRUE(refuses("ends no such block", [](Builder& builder, Value) {
    builder.append({.kind = Kind::loop_begin});
    builder.append({.kind = Kind::loop_end});
  }));
  EXPECT_TRUE(refuses("misplaced loop exit", [](Builder& builder, Value id) {
    builder.append({.kind = Kind::loop_while, .operands = {(id < 1).id}});
  }));
}

}  // namespace
}  // namespace accy::kir
