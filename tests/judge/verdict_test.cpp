// What the judge takes for right, given results that are made up here.
#include "judge/verdict.hpp"

#include <cmath>

#include <gtest/gtest.h>

#include "support/programs.hpp"

namespace accy::testing {
namespace {

using judging::Outputs;
using Verdicts = std::vector<bool>;

/// The verdict on each result, for a kernel of one vector of floats.
template <class T>
Verdicts verdicts(const jit::Program& program, const std::vector<float>& x, const std::vector<std::vector<T>>& results,
                  Referee referee = Referee::interpreter) {
  const judging::HostView view{DType::f32, reinterpret_cast<const std::byte*>(x.data()), {std::ssize(x)}, {1}};
  const jit::GivenBuffer given[] = {{0, view.shape, view.strides}};
  const jit::Shapes shapes = infer_shapes(program, jit::bind_arguments(*program.signature, given, {}));
  const judging::Arbiter arbiter(program, shapes, {&view, 1}, {}, {}, 1e6);
  EXPECT_EQ(arbiter.referee(), referee);
  std::vector<JudgeRow> rows(results.size(), {device("cpu")});
  std::vector<Outputs> outputs(results.size());
  for (std::size_t k = 0; k < results.size(); ++k) outputs[k] = {row(results[k])};
  arbiter.decide(rows, outputs);
  Verdicts agrees(rows.size());
  for (std::size_t k = 0; k < rows.size(); ++k) agrees[k] = rows[k].agrees;
  return agrees;
}

float ulps_from(float value, int count) { return detail::from_bits<float>(detail::to_bits(value) + count); }

TEST(Verdict, ExactArithmeticHasNoSlackAndFastHasALittle) {
  const auto body = [](In<float, 1> x) { return x * 3 + 1; };
  const std::vector<std::vector<float>> results{{7}, {ulps_from(7, 1)}, {7.001F}};
  EXPECT_EQ(verdicts(recorded(body), {2}, results), (Verdicts{true, false, false}));
  EXPECT_EQ(verdicts(recorded(body, Math::fast), {2}, results), (Verdicts{true, true, false}));
}

TEST(Verdict, AFunctionHasItsUlpsInItsOwnType) {
  const float e = std::exp(1.F);
  EXPECT_EQ(
      verdicts<float>(recorded([](In<float, 1> x) { return exp(x); }), {1}, {{ulps_from(e, 4)}, {ulps_from(e, 16)}}),
      (Verdicts{true, false}));
  EXPECT_EQ(verdicts<f16>(recorded([](In<float, 1> x) { return cast<f16>(exp(x)); }), {1},
                          {{f16(e + 0.002)}, {f16(e + 0.01)}}),
            (Verdicts{true, false}));
}

TEST(Verdict, ASumIsAllowedAnErrorByTheSizeOfItsTerms) {
  const jit::Program total = recorded([](In<float, 1> x) { return sum(x, axis<0>, keepdims); });
  EXPECT_EQ(verdicts<float>(total, {1e6, 1, -1e6}, {{1.1}, {9}}), (Verdicts{true, false}));
  EXPECT_EQ(verdicts<float>(total, {0.5, 1, -0.5}, {{1.0000001}, {1.0001}}), (Verdicts{true, false}));
}

TEST(Verdict, SoIsAProduct) {
  const jit::Program dot = recorded([](In<float, 1> x) { return expand_dims(matmul(x, abs(x)), axis<0>); });
  EXPECT_EQ(verdicts<float>(dot, {1e3, 1, -1e3}, {{1.1}, {9}}), (Verdicts{true, false}));
  EXPECT_EQ(verdicts<float>(dot, {0.5, 1, -0.5}, {{1.0000001}, {1.0001}}), (Verdicts{true, false}));
}

TEST(Verdict, NaNAgreesOnlyWithNaN) {
  EXPECT_EQ(verdicts<float>(recorded([](In<float, 1> x) { return log(x); }), {-1, 1, 0},
                            {{-NAN, 0, -INFINITY}, {0, 0, -INFINITY}, {NAN, NAN, -INFINITY}, {NAN, 0, -3e38}}),
            (Verdicts{true, false, false, false}));
}

TEST(Verdict, OnlyAChoiceThatIsTooCloseToCallMayGoEitherWay) {
  const jit::Program above = recorded([](In<float, 1> x) { return where(exp(x) > 1, cast<int>(x) + 5, 9); });
  EXPECT_EQ(verdicts<int>(above, {0, 1}, {{9, 6}, {5, 6}, {9, 9}}), (Verdicts{true, true, false}));
  const jit::Program greatest = recorded([](In<float, 1> x) { return argmax(exp(x), axis<0>, keepdims); });
  EXPECT_EQ(verdicts<std::int64_t>(greatest, {1, 1}, {{0}, {1}}), (Verdicts{true, true}));
  EXPECT_EQ(verdicts<std::int64_t>(greatest, {1, 0.9}, {{0}, {1}}), (Verdicts{true, false}));
}

TEST(Verdict, TheLargestGroupDecidesWhereTheInterpreterCannotRun) {
  const jit::Program endless = recorded([](In<float, 1> x) {
    return fold(0, std::int64_t{1} << 40, x, [](Index /*step*/, auto value) { return value * 0.5F + 1; });
  });
  EXPECT_EQ(verdicts<float>(endless, {0}, {{3}, {2}, {ulps_from(2, 1)}}, Referee::largest_group),
            (Verdicts{false, true, true}));
  EXPECT_EQ(verdicts<float>(endless, {0}, {{3}, {2}}, Referee::largest_group), (Verdicts{false, false}));
}

}  // namespace
}  // namespace accy::testing
