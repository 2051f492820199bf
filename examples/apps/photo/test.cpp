// Checks each filter against its definition, on every device. Leaves photo_test.jpg for the test of the command.
#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "photo.hpp"
#include "support/check.hpp"

namespace {

using photo::Image;

constexpr int rows = 23, columns = 37, area = rows * columns;

std::vector<float> noise() {
  std::mt19937 engine(1);
  std::vector<float> values(3 * area);
  for (float& value : values) value = static_cast<float>(60 + engine() % 100);
  return values;
}

template <class Definition>
void check_pixels(const char* filter, const Image& image, const Definition& wanted) {
  const std::vector<float> got = image.to_vector();
  const int height = static_cast<int>(image.shape(1)), width = static_cast<int>(image.shape(2));
  for (int k = 0; k < std::ssize(got); ++k)
    check(std::abs(got[k] - wanted(k / width / height, k / width % height, k % width)) < 0.01, filter);
}

void check_filters(const accy::Device& device) {
  const std::vector<float> values = noise();
  const Image image = tensor(device, values, {3, rows, columns});
  const auto at = [&](int c, int i, int j) {
    return double{values[c * area + std::clamp(i, 0, rows - 1) * columns + std::clamp(j, 0, columns - 1)]};
  };
  const auto weighted_mean = [&](int c, int top, int bottom, int left, int right, const auto& weight) {
    double total = 0, weights = 0;
    for (int y = top; y <= bottom; ++y) {
      for (int x = left; x <= right; ++x) {
        total += weight(y, x) * at(c, y, x);
        weights += weight(y, x);
      }
    }
    return total / weights;
  };

  const auto blurred = [&](int c, int i, int j) {
    return weighted_mean(c, i - 5, i + 5, j - 5, j + 5,
                         [&](int y, int x) { return std::exp(-((y - i) * (y - i) + (x - j) * (x - j)) / 4.5); });
  };
  check_pixels("blur", photo::blur(image, 1.5f), blurred);
  check_pixels("sharpen", photo::sharpen(image, 1.5f, 2),
               [&](int c, int i, int j) { return std::clamp(3 * at(c, i, j) - 2 * blurred(c, i, j), 0., 255.); });

  const auto tent = [](int source, int target, double scale) {
    return std::max(0., 1 - std::abs(source + 0.5 - (target + 0.5) * scale) / std::max(scale, 1.));
  };
  for (const accy::Shape<2> size : {accy::Shape<2>{50, 9}, {7, 60}, {1, 1}}) {
    const Image resized = photo::resize(image, size[0], size[1]);
    check(resized.shape() == accy::Shape<3>{3, size[0], size[1]}, "the new size");
    check_pixels("resize", resized, [&](int c, int i, int j) {
      return weighted_mean(c, 0, rows - 1, 0, columns - 1, [&](int y, int x) {
        return tent(y, i, 1. * rows / size[0]) * tent(x, j, 1. * columns / size[1]);
      });
    });
  }

  std::vector<float> levels(area);
  for (int k = 0; k < area; ++k)
    levels[k] = std::nearbyint(0.299f * values[k] + 0.587f * values[area + k] + 0.114f * values[2 * area + k]);
  const double darkest = std::ranges::count(levels, std::ranges::min(levels));
  check_pixels("equalise", photo::equalise(image), [&](int c, int i, int j) {
    const float level = levels[i * columns + j];
    const double at_most = std::ranges::count_if(levels, [&](float other) { return other <= level; });
    return std::clamp(at(c, i, j) - level + 255 * (at_most - darkest) / (area - darkest), 0., 255.);
  });
  check_pixels("a flat picture stays", photo::equalise(accy::full<float>(device, image.shape(), 90)),
               [](int, int, int) { return 90; });

  photo::save_png("photo_test.png", image);
  check(photo::load("photo_test.png", device).to_vector() == values, "a PNG file gives back what was saved");
}

void check_files() {
  const accy::Device cpu = accy::device("cpu");
  const auto ramp = [](int c, int i, int j) { return c == 0 ? 4 * j : c == 1 ? 5 * i : 200; };
  std::vector<std::uint8_t> pixels(3 * area);
  for (int k = 0; k < 3 * area; ++k) pixels[k] = ramp(k % 3, k / 3 / columns, k / 3 % columns);
  check(stbi_write_jpg("photo_test.jpg", columns, rows, 3, pixels.data(), 100) != 0, "writing a JPEG file");
  const Image image = photo::load("photo_test.jpg", cpu);
  const std::vector<float> got = image.to_vector();
  check(image.shape() == accy::Shape<3>{3, rows, columns}, "a JPEG file's size");
  for (int k = 0; k < 3 * area; ++k)
    check(std::abs(got[k] - ramp(k / area, k % area / columns, k % columns)) <= 4, "a JPEG file's pixels");

  std::filesystem::resize_file("photo_test.png", 100);
  check_refused("photo_test.png cannot be read", [&] { photo::load("photo_test.png", cpu); });
  check_refused("absent.png cannot be read", [&] { photo::load("absent.png", cpu); });
  check_refused("cannot be written", [&] { photo::save_png("absent/out.png", image); });
}

}  // namespace

int main() {
  for (const accy::Device& device : accy::devices()) {
    std::printf("%s\n", device.name().c_str());
    check_filters(device);
  }
  check_files();
}
