// Each filter is one kernel.
#include <cmath>

#include "photo.hpp"

namespace photo {
namespace {

using namespace accy;

using Planes = Expr<float, 3>;

constexpr auto gaussian = kernel<"gaussian(image, sigma, radius)", Math::fast>(
    [](In<float, 3> image, Scalar<float> sigma, Scalar<std::int64_t> radius) {
      const auto bell = tabulate({2 * radius + 1}, [&](Index k) {
        const auto distance = cast<float>(k - radius) / sigma;
        return exp(-distance * distance / 2);
      });
      const auto weights = materialize(bell / sum(bell));
      const auto pass = [&](const Planes& planes, int down, int right) {
        return tabulate(image.shape(), [&](Index c, Index i, Index j) {
          return fold(-radius, radius + 1, 0.f, [&](Index k, auto total) {
            return total + weights(k + radius) * clamped(planes)(c, i + k * down, j + k * right);
          });
        });
      };
      return pass(pass(image, 1, 0), 0, 1);
    });

constexpr auto unsharp_mask = kernel<"unsharp_mask(image, sigma, radius, amount)", Math::fast>(
    [](In<float, 3> image, Scalar<float> sigma, Scalar<std::int64_t> radius, Scalar<float> amount) {
      return clip(image + amount * (image - gaussian(image, sigma, radius)), 0, 255);
    });

/// Element `i` of `after` along a line of `before`: a mean of `element(k)` under a tent, which widens when shrinking.
template <class Element>
constexpr auto resampled(Index i, Index before, Index after, const Element& element) {
  const auto scale = cast<float>(before) / cast<float>(after);
  const auto centre = (cast<float>(i) + 0.5f) * scale - 0.5f;
  const auto reach = maximum(scale, 1);
  const Index begin = maximum(cast<std::int64_t>(centre - reach + 1), 0);
  const Index end = minimum(cast<std::int64_t>(centre + reach) + 1, before);
  const auto [total, weights] = fold(begin, end, std::tuple{0.f, 0.f}, [&](Index k, auto values, auto shares) {
    const auto share = maximum(reach - abs(cast<float>(k) - centre), 0);
    return std::tuple{values + share * element(k), shares + share};
  });
  return total / weights;
}

constexpr auto resample = kernel<"resample(image, rows, columns)", Math::fast>(
    [](In<float, 3> image, Scalar<std::int64_t> rows, Scalar<std::int64_t> columns) {
      const auto scaled = materialize(tabulate({image.shape(0), rows, image.shape(2)}, [&](Index c, Index i, Index j) {
        return resampled(i, image.shape(1), rows, [&](Index k) { return image(c, k, j); });
      }));
      return tabulate({image.shape(0), rows, columns}, [&](Index c, Index i, Index j) {
        return resampled(j, image.shape(2), columns, [&](Index k) { return scaled(c, i, k); });
      });
    });

constexpr auto spread_brightness = kernel<"spread_brightness(image)">([](In<float, 3> image) {
  const auto brightness = tabulate({image.shape(1), image.shape(2)}, [&](Index i, Index j) {
    return saturate_cast<std::uint8_t>(
        round(0.299f * image(0, i, j) + 0.587f * image(1, i, j) + 0.114f * image(2, i, j)));
  });
  const auto at_most = cumulative_sum(bincount(brightness, 256), axis<0>);
  const auto all = at_most(255);
  const auto darkest = min(where(at_most > 0, at_most, all));
  // A picture of one level stays as it is.
  const auto change = materialize(tabulate(at_most.shape(), [&](Index level) {
    const auto wanted = 255 * cast<float>(at_most(level) - darkest) / cast<float>(all - darkest);
    return where(all > darkest, wanted - cast<float>(level), 0);
  }));
  return clip(image + take(change, brightness, axis<0>), 0, 255);
});

std::int64_t radius_for(float sigma) { return static_cast<std::int64_t>(std::ceil(3 * sigma)); }

}  // namespace

Image blur(const Image& image, float sigma) { return gaussian(image, sigma, radius_for(sigma)); }

Image sharpen(const Image& image, float sigma, float amount) {
  return unsharp_mask(image, sigma, radius_for(sigma), amount);
}

Image resize(const Image& image, std::int64_t rows, std::int64_t columns) { return resample(image, rows, columns); }

Image equalise(const Image& image) { return spread_brightness(image); }

}  // namespace photo
