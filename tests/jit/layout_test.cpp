// Checks the strides of reshaped views against the offsets of all their elements.
#include "jit/layout.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace accy::jit {
namespace {

using Numbers = std::vector<std::int64_t>;

Numbers offsets(const Numbers& shape, const Numbers& strides) {
  Numbers all{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Numbers longer;
    for (const std::int64_t offset : all) {
      for (std::int64_t k = 0; k < shape[axis]; ++k) longer.push_back(offset + k * strides[axis]);
    }
    all = longer;
  }
  return all;
}

TEST(Layout, ReshapeFindsStridesExactlyWhenThereAreAny) {
  const std::vector<Numbers> shapes{{12}, {2, 6}, {6, 2}, {3, 4}, {4, 1, 3}, {2, 2, 3}, {1, 2, 3, 2, 1}};
  const Numbers choices{0, 1, 2, 3, 4, 6, 12, -1, -2, -6};
  std::mt19937 engine(1);
  int views = 0;
  for (int round = 0; round < 5000; ++round) {
    const Numbers& from = shapes[engine() % shapes.size()];
    const Numbers& to = shapes[engine() % shapes.size()];
    Numbers strides(from.size());
    std::generate(strides.begin(), strides.end(), [&] { return choices[engine() % choices.size()]; });
    const Numbers wanted = offsets(from, strides);

    // The only candidate for an axis's stride is the offset of its second element.
    Numbers candidate(to.size());
    set_row_major(to, candidate);
    for (std::int64_t& stride : candidate) stride = wanted[stride % 12];

    Numbers found(to.size());
    const bool exists = reshape_strides(from, strides, to, found);
    ASSERT_EQ(exists, offsets(to, candidate) == wanted) << "round " << round;
    if (!exists) continue;
    ASSERT_EQ(offsets(to, found), wanted) << "round " << round;
    ++views;
  }
  EXPECT_GT(views, 1000);
}

TEST(Layout, AHugeStepTakesOnePosition) {
  const SliceRange range = resolve_slice("slice", Numbers{5}, 0, -2, 5, INT64_MAX);
  EXPECT_EQ(range.first, 3);
  EXPECT_EQ(range.count, 1);
  EXPECT_EQ(range.step, 1);
}

}  // namespace
}  // namespace accy::jit
