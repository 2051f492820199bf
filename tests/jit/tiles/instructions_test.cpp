// What the verifier refuses of the instructions for matrices.
#include "jit/kir/matrices.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

using kir::Role;

struct MatrixInstructions : ::testing::Test {
  ::testing::AssertionResult is_refused(std::string_view words) {
    return throws(ErrorCode::internal, {words}, [&] { verify(kernel); });
  }

  kir::Kernel kernel{.name = "test", .threads = 32};
  kir::Builder builder{kernel};
  kir::Matrices matrices{builder};
  kir::MemoryId tile = builder.declare({.space = kir::Space::shared, .element = DType::f16, .count = 256});
  kir::Value zero = builder.integer({DType::i32}, 0);
  kir::Value left = matrices.fragment(Role::left, DType::f16, 16, 16);
  kir::Value right = matrices.fragment(Role::right, DType::f16, 16, 16);
  kir::Value sum = matrices.fragment(Role::sum, DType::f32, 16, 16);
};

TEST_F(MatrixInstructions, TakeFragmentsOnlyInTheirRoles) {
  matrices.fragment_multiply(sum, left, right);
  EXPECT_NO_THROW(verify(kernel));
  matrices.fragment_multiply(sum, right, left);
  EXPECT_TRUE(is_refused("a fragment is misplaced"));
}

TEST_F(MatrixInstructions, AloneTakeFragments) {
  builder.local(sum);
  EXPECT_TRUE(is_refused("a fragment is no value"));
}

TEST_F(MatrixInstructions, LoadOnlyFromSharedMemory) {
  matrices.fragment_load(left, builder.declare({.element = DType::f16}), zero, 16, false);
  EXPECT_TRUE(is_refused("no such shared memory"));
}

TEST_F(MatrixInstructions, CopyOnlyThroughDeclaredMaps) {
  matrices.tile_copy(tile, zero, zero, {}, zero, zero, zero);
  EXPECT_TRUE(is_refused("no such tile map"));
}

}  // namespace
}  // namespace accy::testing
