// Only the choices that the assembler gets wrong are mended, since each costs a kernel its cubin.
#include "backends/cuda/selections.hpp"

#include <gtest/gtest.h>

namespace accy::backends::cuda {
namespace {

TEST(Selections, BetweenANegativeZeroAndOneAreMadeOnBits) {
  std::string ptx = "\tselp.f32 \t%f1, 0f80000000, 0fBF800000, %p4;\n\tselp.f32 \t%f2, %f1, %f9, %p4;\n";
  EXPECT_TRUE(mend_selections(ptx));
  EXPECT_EQ(ptx, "\tselp.b32 \t%f1, 0f80000000, 0fBF800000, %p4;\n\tselp.f32 \t%f2, %f1, %f9, %p4;\n");
}

TEST(Selections, AreFoundThroughRegisters) {
  std::string ptx = "mov.f32 %f3, 0f80000000;\nmov.f32 %f4, 0f3F800000;\nselp.f32 %f1, %f4, %f3, %p1;\n";
  EXPECT_TRUE(mend_selections(ptx));
  EXPECT_TRUE(ptx.ends_with("selp.b32 %f1, %f4, %f3, %p1;\n"));
}

TEST(Selections, OfOtherNumbersAreLeft) {
  const std::string others =
      "mov.f32 %f3, 0f80000000;\nselp.f32 %f1, %f30, 0f3F800000, %p1;\nselp.f32 %f2, %f3, 0f40000000, %p1;\n";
  std::string ptx = others;
  EXPECT_FALSE(mend_selections(ptx));
  EXPECT_EQ(ptx, others);
}

}  // namespace
}  // namespace accy::backends::cuda
