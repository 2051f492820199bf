// Descriptors built from their fields, as an outside tool would.
#include <gtest/gtest.h>

#include <accy/ir/descriptor.hpp>

namespace accy {
namespace {

TEST(Descriptor, AProductOfU32WritesItsResultAlone) {
  static constexpr BufferDescriptor buffers[] = {{"a", Access::read, DType::u32, 4 * 8},
                                                 {"b", Access::read, DType::u32, 8 * 16},
                                                 {"c", Access::write, DType::u32, 4 * 16}};
  constexpr Descriptor product = Descriptor::from("product", buffers, 1);
  EXPECT_EQ(product.buffer_count, 3U);
  EXPECT_EQ(product.rw_bytes_lower_bound, 256U);
  EXPECT_EQ(product.workgroup_size, (Descriptor::WorkgroupSize{256, 1, 1}));
}

TEST(Descriptor, WorkgroupMemoryIsLeftOut) {
  static constexpr BufferDescriptor buffers[] = {{"in", Access::read, DType::f32, 64},
                                                 {"scratch", Access::workgroup, DType::f32, 256},
                                                 {"peak", Access::workgroup, DType::f32, 1},
                                                 {"out", Access::write, DType::f32, 64}};
  constexpr Descriptor softmax = Descriptor::from("softmax", buffers, 9);
  EXPECT_EQ(softmax.buffer_count, 4U);
  EXPECT_EQ(softmax.rw_bytes_lower_bound, 256U);
  EXPECT_EQ(softmax.entry_node_count, 9U);
}

TEST(Descriptor, WrittenBytesSaturate) {
  const BufferDescriptor product[] = {{"a", Access::read_write, DType::f64, std::uint64_t{1} << 62U}};
  EXPECT_EQ(Descriptor::from("k", product, 1).rw_bytes_lower_bound, UINT64_MAX);
  const BufferDescriptor half{"a", Access::write, DType::u8, std::uint64_t{1} << 63U};
  const BufferDescriptor sum[] = {half, half};
  EXPECT_EQ(Descriptor::from("k", sum, 2).rw_bytes_lower_bound, UINT64_MAX);
}

}  // namespace
}  // namespace accy
