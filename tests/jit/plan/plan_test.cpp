// What the planner makes of indexing and loops: which checks stay, what is stored, and what is unrolled.
#include <gtest/gtest.h>

#include <algorithm>

#include "jit/pipeline.hpp"
#include "support/programs.hpp"

namespace accy::testing {
namespace {

using jit::TermKind;

/// The plan for dense buffers of these shapes, on a large GPU.
template <class Body>
jit::Plan plan_of(Body body, const std::vector<jit::Shape>& shapes, std::vector<detail::Bits> scalars = {},
                  jit::Fit fit = jit::Fit::this_layout) {
  const jit::Program program = recorded(body);
  jit::Arguments arguments{.scalars = std::move(scalars)};
  for (std::uint32_t k = 0; k < shapes.size(); ++k)
    arguments.buffers.push_back(jit::Layout::dense(program.signature->buffers[k].dtype, shapes[k], k));
  const DeviceProfile profile{.feature_bits = detail::bit(Feature::workgroups),
                              .limits = {.threads_per_group = 1024, .shared_bytes = 48 << 10},
                              .subgroup_size = 32,
                              .compute_units = 100};
  jit::Dump silent;
  return make_plan(program, program, arguments, {.profile = profile, .fit = fit}, silent);
}

jit::Shape sized(std::initializer_list<std::int64_t> extents) {
  jit::Shape shape;
  for (const std::int64_t extent : extents) shape.push_back({extent, false});
  return shape;
}

const jit::Shape image = sized({500, 700});

/// What the stores of the first step's interior, or its others, are made of.
jit::Stage part_of(const jit::Plan& plan, bool interior) {
  jit::Stage stage = plan.steps.front().blueprint.stage;
  std::erase_if(stage.stores, [&](const jit::Store& store) { return store.interior != interior; });
  return prune(stage);
}

std::ptrdiff_t count(const jit::Stage& stage, TermKind kind) {
  return std::ranges::count(stage.terms, kind, &jit::Term::kind);
}

std::ptrdiff_t checks(const jit::Stage& stage) {
  return count(stage, TermKind::inside) + std::ranges::count_if(stage.terms, [](const jit::Term& term) {
           return term.kind == TermKind::bounded && jit::Bound(term.payload) != jit::Bound::none;
         });
}

Expr<float, 2> box(const Expr<float, 2>& x) {
  return tabulate(x.shape(), [&](Index i, Index j) {
    return fold(i - 1, i + 2, 0.F, [&](Index row, auto total) {
      return total + clamped(x)(row, j - 1) + clamped(x)(row, j) + clamped(x)(row, j + 1);
    });
  });
}

TEST(Stencils, TheInteriorHasNoChecksAndItsPointsShareLoads) {
  for (const auto& [width, columns] : {std::pair{701, 1}, {700, 4}}) {
    SCOPED_TRACE(width);
    const jit::Plan plan = plan_of([](In<float, 2> x) { return box(box(x * 2)) + x; }, {sized({500, width})});
    ASSERT_EQ(plan.steps.size(), 1);
    EXPECT_EQ(plan.temporary_bytes, 0);
    EXPECT_GT(checks(part_of(plan, false)), 0);
    const jit::Stage interior = part_of(plan, true);
    const std::ptrdiff_t rows = std::ssize(interior.stores) / columns;
    EXPECT_EQ(checks(interior), 0);
    EXPECT_EQ(count(interior, TermKind::loop), 0);
    EXPECT_EQ(count(interior, TermKind::load), (columns + 4) * (rows + 4));
    EXPECT_GT(rows, 1);
    EXPECT_LT(plan.steps[0].invocation.words.size(), 16);
  }
}

TEST(Stencils, LoadAlignedRowsAsVectorsThatHoldNothingElse) {
  const jit::Plan plan = plan_of([](In<float, 2> x) { return box(box(x)); }, {image});
  const jit::Schedule& schedule = plan.steps[0].blueprint.schedule;
  std::vector<std::size_t> lengths;
  for (const jit::LoadRun& run : schedule.load_runs) {
    if (run.interior) lengths.push_back(run.loads.size());
  }
  std::vector<std::size_t> wanted;
  for (int row = 0; row < schedule.interior->rows + 4; ++row) wanted.insert(wanted.end(), {2, 4, 2});
  EXPECT_EQ(lengths, wanted);
}

TEST(Stencils, OneVariantServesOtherSizes) {
  const auto body = [](In<float, 2> x) { return box(x); };
  EXPECT_EQ(plan_of(body, {image}).key, plan_of(body, {sized({1001, 1300})}).key);
}

TEST(Stencils, ChecksThatCannotFailAreDropped) {
  const auto shrunk = [](In<float, 2> x) {
    return tabulate({x.shape(0) - 2, x.shape(1) / 2}, [&](Index i, Index j) { return x(i + 2, 2 * j + 1) - x(i, j); });
  };
  EXPECT_EQ(checks(plan_of(shrunk, {image}).steps[0].blueprint.stage), 0);

  const auto lookup = [](In<float, 1> table, In<std::uint8_t, 2> x) { return take(table, x, axis<0>); };
  EXPECT_FALSE(plan_of(lookup, {sized({256}), image}).steps[0].blueprint.stage.may_fault());
  EXPECT_TRUE(plan_of(lookup, {sized({255}), image}).steps[0].blueprint.stage.may_fault());
}

TEST(Stencils, ARadiusFromAScalarBoundsTheInterior) {
  const auto body = [](In<float, 1> x, Scalar<int> radius) {
    return tabulate(x.shape(), [&](Index i) {
      return fold(-radius, radius + 1, 0.F, [&](Index d, auto total) { return total + x(i + d); });
    });
  };
  const jit::Plan plan = plan_of(body, {sized({9000})}, {4});
  EXPECT_EQ(count(part_of(plan, true), TermKind::loop), 1);
  EXPECT_EQ(checks(part_of(plan, true)), 0);
  EXPECT_EQ(plan.key, plan_of(body, {sized({9000})}, {6}).key);
}

TEST(Staging, ADearProducerIsStagedOrStoredUnlessFewOfItsElementsAreRead) {
  const auto window = [](In<float, 2> x) { return box(pow(x, x)); };
  const jit::Plan staged = plan_of(window, {image});
  ASSERT_EQ(staged.steps.size(), 1);
  EXPECT_EQ(staged.steps[0].blueprint.schedule.tiles.size(), 2);
  EXPECT_EQ(staged.temporary_bytes, 0);
  // Too few tiles would leave the device idle.
  EXPECT_EQ(plan_of(window, {sized({100, 200})}).steps.size(), 2);
  const auto sample = [](In<float, 2> x, In<int, 1> rows) { return take(pow(x, x), rows, axis<0>); };
  EXPECT_EQ(plan_of(sample, {image, sized({100})}).steps.size(), 1);
  EXPECT_EQ(plan_of(sample, {image, sized({100'000})}).steps.size(), 2);
  EXPECT_EQ(plan_of([](In<float, 2> x) { return materialize(x + 1) * 2; }, {image}).steps.size(), 2);
}

TEST(Staging, TheCodeOfAChainGrowsWithItsLength) {
  const auto terms_for = [](int length) {
    const auto chain = [&](In<float, 2> x) {
      Expr<float, 2> value = x;
      for (int k = 0; k < length; ++k) value = box(value);
      return value;
    };
    std::size_t terms = 0;
    for (const jit::PlanStep& step : plan_of(chain, {image}).steps) terms += step.blueprint.stage.terms.size();
    return terms;
  };
  EXPECT_LE(terms_for(48), 5 * terms_for(12));
}

TEST(Gathers, RowsAreLoadedAsWholeVectors) {
  const auto body = [](In<float, 2> x, In<int, 1> rows) { return take(x, rows, axis<0>); };
  const jit::Stage stage = plan_of(body, {sized({1000, 128}), sized({5000})}).steps[0].blueprint.stage;
  EXPECT_EQ(std::ranges::count_if(stage.terms,
                                  [](const jit::Term& term) {
                                    return term.kind == TermKind::load && term.dtype == DType::f32 &&
                                           term.alignment == 16;
                                  }),
            1);
}

TEST(AnyLayout, NoSizeChangesTheCode) {
  const auto body = [](In<float, 2> x, In<int, 1> rows, Scalar<int> radius) {
    const auto picked = take(box(x + 1), rows, axis<0>);
    return tabulate(picked.shape(), [&](Index i, Index j) {
      const auto line = tabulate({radius}, [&](Index k) { return wrapped(picked)(i, j + k); });
      return sum(line) + fold(-radius, radius, 0.F, [&](Index d, auto total) { return total + x(i + d, j); });
    });
  };
  const std::string key = plan_of(body, {image, sized({90})}, {100}, jit::Fit::any_layout).key;
  EXPECT_EQ(plan_of(body, {sized({1, 1}), sized({1})}, {1}, jit::Fit::any_layout).key, key);
  EXPECT_EQ(plan_of(body, {sized({0, 3}), sized({0})}, {0}, jit::Fit::any_layout).key, key);
}

TEST(Fusion, AScanTakesInItsProducerAndConsumer) {
  const jit::Plan plan = plan_of([](InOut<float, 2> x) { x = abs(cumulative_sum(x * x, axis<1>)) + x; }, {image});
  EXPECT_EQ(plan.steps.size(), 1);
  EXPECT_EQ(plan.temporary_bytes, 0);
}

TEST(Fusion, SumsOverOneWindowShareALoop) {
  const auto body = [](In<float, 1> x, Scalar<int> width) {
    return tabulate(x.shape(), [&](Index i) {
      const auto window = tabulate({width}, [&](Index k) { return x(i + k); });
      return sum(window * window) / sum(window);
    });
  };
  EXPECT_EQ(count(part_of(plan_of(body, {sized({9000})}, {20}), true), TermKind::loop), 1);
}

}  // namespace
}  // namespace accy::testing
