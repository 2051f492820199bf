// Producers that are staged for each tile give the bits that they give when they are stored.
#include <accy/accy.hpp>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

class Staging : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Staging);

/// What a pipeline does with a producer: leaves it to the planner, or stores it.
const auto left_alone = [](const auto& producer) { return producer; };
const auto stored = [](const auto& producer) { return materialize(producer); };

/// Too dear to inline into a window.
const auto dear = [](const auto& x) { return sin(x) + pow(abs(x) + 1, cos(x)); };

const auto cross = [](const auto& image) {
  return tabulate(image.shape(), [&](Index i, Index j) {
    const auto at = clamped(image);
    return at(i - 3, j) + image(i + 2, j - 1) * 2 + at(i, j + 5) * 3 - at(i + 1, j - 4);
  });
};

/// The launches that `pipeline` takes when it is left alone.
template <int Rank, class Pipeline>
std::int64_t compare(const Device& dev, const Shape<Rank>& shape, Pipeline pipeline) {
  const auto x = empty<float>(dev, shape);
  x.copy_from(noise(x.size()));
  const auto with = [&](auto keep) {
    return trace("pipeline", [=](In<float, Rank> in) { return pipeline(in, keep); });
  };
  const auto staged = with(left_alone);
  EXPECT_EQ(eval(count_nonzero(staged(x) != with(stored)(x))).item(), 0);
  const Explanation plan = staged.explain(x);
  if (plan.launch_count == 1) {
    EXPECT_EQ(plan.temporary_bytes, 0);
    EXPECT_NE(plan.text.find("staged="), std::string::npos) << plan.text;
  }
  return plan.launch_count;
}

/// Enough rows of this length to overflow the caches, and to give every unit of the device a few tiles.
std::int64_t many_rows(const Device& dev, std::int64_t columns) {
  return std::max<std::int64_t>(dev.profile().l2_bytes / 4 / columns, 17) * dev.profile().compute_units + 5;
}

TEST_P(Staging, ADearProducerTakesNoLaunchAndNoMemory) {
  const auto pipeline = [](const auto& x, auto keep) { return cross(keep(dear(x))); };
  EXPECT_EQ(compare<2>(dev(), {many_rows(dev(), 1101), 1101}, pipeline), 1);
  EXPECT_EQ(compare<2>(dev(), {many_rows(dev(), 37), 37}, pipeline), 1);
  EXPECT_EQ(compare<2>(dev(), {20, 50}, pipeline), 2);
}

TEST_P(Staging, HalosAddUpAlongAChain) {
  const auto pipeline = [](const auto& x, auto keep) {
    const auto inner = keep(pow(abs(cross(keep(dear(x)))), x));
    return tabulate({x.shape(0) - 2, x.shape(1) - 2},
                    [&](Index i, Index j) { return inner(i, j) + inner(i + 2, j + 1) - inner(i + 1, j + 2); });
  };
  EXPECT_EQ(compare<2>(dev(), {many_rows(dev(), 386), 386}, pipeline), 1);
}

TEST_P(Staging, ServesTheLoopsOfASeparableFilterInEachBatch) {
  const auto pipeline = [](const auto& x, auto keep) {
    const auto along = [](const auto& image, int radius, int down, int across) {
      return tabulate(image.shape(), [&](Index b, Index i, Index j) {
        return fold(-radius, radius + 1, image(b, i, j), [&](Index k, auto total) {
          return total * 0.5F + clamped(image)(b, i + k * down, j + k * across);
        });
      });
    };
    return along(keep(along(x, 2, 0, 1)), 18, 1, 0);
  };
  EXPECT_EQ(compare<3>(dev(), {many_rows(dev(), 70 * 141), 70, 141}, pipeline), 1);
}

TEST_P(Staging, ServesALine) {
  const auto pipeline = [](const auto& x, auto keep) {
    const auto line = keep(dear(x));
    return tabulate(x.shape(), [&](Index i) { return line(i - 40) + line(i) - clamped(line)(i + 7); });
  };
  EXPECT_EQ(compare<1>(dev(), {many_rows(dev(), 1)}, pipeline), 1);
}

TEST_P(Staging, StoresWhatIsReadAcrossTheEdges) {
  const auto pipeline = [](const auto& x, auto keep) {
    const auto image = keep(dear(x));
    return tabulate(x.shape(), [&](Index i, Index j) {
      return wrapped(image)(i - 1, j) + wrapped(image)(i + 1, j) + wrapped(image)(i, j + 1);
    });
  };
  EXPECT_EQ(compare<2>(dev(), {many_rows(dev(), 100), 100}, pipeline), 2);
}

TEST_P(Staging, StoresAProducerWhoseInputIsOverwritten) {
  const auto x = tensor(dev(), noise(many_rows(dev(), 300) * 300), {many_rows(dev(), 300), 300});
  const auto pipeline = trace("pipeline", [](In<float, 2> in, Out<float, 2> out) { out = cross(dear(in)); });
  const auto apart = empty<float>(dev(), x.shape());
  pipeline(x, apart);
  EXPECT_EQ(pipeline.explain(x, x).launch_count, 2);
  pipeline(x, x);
  EXPECT_EQ(eval(count_nonzero(x != apart)).item(), 0);
}

}  // namespace
}  // namespace accy::testing
