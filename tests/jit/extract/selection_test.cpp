// The scales of extraction and the search for a cheap selection, on forms priced by hand.
#include "jit/extract/selection.hpp"

#include <gtest/gtest.h>

namespace accy::jit {
namespace {

using detail::ir::no_node;

constexpr Form scalar{.cost = {.base = 10}};
constexpr Form tensor_core{.cost = {.base = 30, .fp16_eligible = true}};
constexpr Form specialized{.cost = {.base = 11, .constant = true}};
constexpr TraceCounters promising{.hits = 64, .confidence = 10'000, .compile_ns = 1, .miss_ns = 1'000'000};

const DeviceProfile conservative;
const DeviceProfile with_tensor_cores{.feature_bits = detail::bit(Feature::f16) | detail::bit(Feature::tensor_cores)};

/// The winner's position and its cost.
using Verdict = std::pair<std::uint32_t, std::uint64_t>;

Verdict choose(const std::vector<Form>& forms, const ExtractionContext& context) {
  const ClassId roots[] = {forms.back().value};
  const Selection selection = select_forms(forms, roots, context).value();
  return {selection.forms[roots[0]], selection.cost};
}

Form form(ClassId value, std::uint64_t base, ClassId a = no_node, ClassId b = no_node) {
  return {value, {base}, {a, b, no_node}, (a != no_node ? 1 : 0) + (b != no_node ? 1 : 0)};
}

TEST(Selection, ScalarWinsOnTheConservativeProfile) {
  EXPECT_EQ(choose({scalar, tensor_core}, {&conservative, true}), Verdict(0, 5));
}

TEST(Selection, TensorCoresWinWhereThereAreSome) {
  EXPECT_EQ(choose({scalar, tensor_core}, {&with_tensor_cores, true}), Verdict(1, 4));
}

TEST(Selection, ARecordThatUnrollsFavoursConstants) {
  EXPECT_EQ(choose({scalar, specialized}, {&conservative, true}), Verdict(0, 5));
  EXPECT_EQ(choose({scalar, specialized}, {&conservative, true, TuningHints{.unroll = 4}}), Verdict(1, 4));
}

TEST(Selection, CountersThatSaySpeculateFavourConstants) {
  EXPECT_EQ(choose({scalar, specialized}, {&conservative, true, std::nullopt, promising}), Verdict(1, 4));
}

TEST(Selection, AMissingRootGivesNoResult) {
  const ClassId roots[] = {3};
  EXPECT_FALSE(select_forms({&scalar, 1}, roots, {}));
}

TEST(Selection, AFormThatCannotRunIsNeverChosen) {
  Form unrunnable = form(0, 2);
  unrunnable.runnable = false;
  EXPECT_EQ(choose({unrunnable, form(0, 1000)}, {.hot = true}), Verdict(1, 500));
  const ClassId roots[] = {0};
  EXPECT_FALSE(select_forms({&unrunnable, 1}, roots, {}));
}

TEST(Selection, WhatIsSharedIsPaidForOnce) {
  EXPECT_EQ(choose({form(0, 100), form(1, 150), form(2, 2, 1), form(2, 2, 0, 0)}, {.hot = true}), Verdict(3, 51));
}

TEST(Selection, FindsAChangeThatPaysOnlyWhenAllUsersMakeIt) {
  const std::vector forms{form(0, 20), form(1, 2, 0), form(2, 2, 0), form(1, 6), form(2, 6), form(3, 2, 1, 2)};
  EXPECT_EQ(choose(forms, {.hot = true}), Verdict(5, 7));
}

TEST(Selection, AShapeIsFreeButMayNotCloseACycle) {
  Form shape_of_itself = form(0, 2, 1);
  shape_of_itself.computed_operands = 0;
  Form shape_only = form(2, 2, 1);
  shape_only.computed_operands = 0;
  EXPECT_EQ(choose({form(0, 100), shape_of_itself, form(1, 2, 0)}, {.hot = true}), Verdict(2, 51));
  EXPECT_EQ(choose({form(0, 100), form(1, 2, 0), shape_only}, {.hot = true}), Verdict(2, 1));
}

TEST(Scales, ComposeWithoutOverflow) {
  EXPECT_EQ(compose_scales(5'000, 2'500), 1'250U);
  EXPECT_EQ(compose_scales(9'999, 9'999), 9'998U);
  EXPECT_EQ(compose_scales(UINT64_MAX, 10'000), UINT64_MAX);
  EXPECT_EQ(compose_scales(5'000, UINT64_MAX), UINT64_MAX / 2);
  EXPECT_EQ(compose_scales(UINT64_MAX, 15'000), UINT64_MAX);
}

TEST(Scales, TheDeviceRoundsHalfUpAndTheBiasDownToOne) {
  EXPECT_EQ(scaled_cost({.base = 11}, {.hot = false}), 17U);
  const ExtractionContext tuned{&conservative, true, TuningHints{4, {1, 8, 1}}, promising};
  EXPECT_EQ(scaled_cost({.base = 1, .constant = true}, tuned), 1U);
  EXPECT_EQ(scaled_cost({.base = 20'000, .fp16_eligible = true}, tuned), 9'500U);
  EXPECT_EQ(scaled_cost({20'000, true, true}, tuned), 5'320U);
}

TEST(Speculation, NeedsHitsConfidenceAndAStrictGain) {
  EXPECT_TRUE(should_speculate({8, 6'000, 599, 1'000}));
  EXPECT_FALSE(should_speculate({7, 6'000, 599, 1'000}));
  EXPECT_FALSE(should_speculate({8, 5'999, 0, 1'000}));
  EXPECT_FALSE(should_speculate({8, 6'000, 600, 1'001}));
}

}  // namespace
}  // namespace accy::jit
