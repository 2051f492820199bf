// Random programs of products give the same values in whichever order their shapes have them multiplied.
#include <gtest/gtest.h>

#include <algorithm>

#include "jit/extract/optimizer.hpp"
#include "jit/plan/arguments.hpp"
#include "jit/random/generator.hpp"
#include "judge/arrays.hpp"

namespace accy::testing {
namespace {

TEST(Regrouping, KeepsTheValuesOfRandomProducts) {
  int regrouped = 0;
  for (std::uint32_t seed = 0; seed < 600; ++seed) {
    const RandomCase test = random_case(seed, Repertoire::products);
    jit::Arguments arguments{.scalars = test.scalars};
    std::vector<judging::Array> arrays;
    for (const RandomBuffer& buffer : test.buffers) {
      jit::Shape shape;
      for (const std::int64_t extent : buffer.shape) shape.push_back({extent, false});
      arguments.buffers.push_back(jit::Layout::dense(test.dtype, shape, arrays.size()));
      arrays.push_back(
          {test.dtype, buffer.shape, {test.block.begin(), test.block.begin() + judging::count_of(buffer.shape)}});
    }
    const auto chosen = jit::Optimizer(test.program, {}).extract_for(arguments, {});
    if (!chosen || std::ranges::count(chosen->rules_used, "regroup-products") == 0) continue;
    ++regrouped;
    EXPECT_TRUE(judging::interpret(chosen->program.view(), arrays, test.scalars) ==
                judging::interpret(test.program.view(), arrays, test.scalars))
        << "seed " << seed << "\n"
        << to_string(test.program) << to_string(chosen->program);
  }
  EXPECT_GE(regrouped, 10);
}

}  // namespace
}  // namespace accy::testing
