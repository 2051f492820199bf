// Between files, which interleave the channels of bytes, and planes of floats.
#include <stb_image.h>
#include <stb_image_write.h>

#include <fstream>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "photo.hpp"

namespace photo {
namespace {

using namespace accy;

constexpr int channels = 3;

constexpr auto to_planes = kernel<"to_planes(pixels)">(
    [](In<std::uint8_t, dims<dyn, dyn, channels>> pixels) { return cast<float>(permute<2, 0, 1>(pixels)); });

constexpr auto to_pixels = kernel<"to_pixels(planes)">([](In<float, dims<channels, dyn, dyn>> planes) {
  return saturate_cast<std::uint8_t>(round(permute<1, 2, 0>(planes)));
});

}  // namespace

Image load(const std::filesystem::path& file, const Device& device) {
  int columns = 0, rows = 0;
  const std::unique_ptr<std::uint8_t, decltype(&stbi_image_free)> pixels(
      stbi_load(file.c_str(), &columns, &rows, nullptr, channels), stbi_image_free);
  if (!pixels) {
    const char* reason = stbi_failure_reason();
    throw std::runtime_error(file.string() + " cannot be read: " + (reason != nullptr ? reason : "it is damaged"));
  }
  const std::span bytes(pixels.get(), static_cast<std::size_t>(rows) * columns * channels);
  return to_planes(tensor(device, bytes, {rows, columns, channels}));
}

void save_png(const std::filesystem::path& file, const Image& image) {
  const std::vector<std::uint8_t> pixels = to_pixels(image).to_vector();
  // stb's own writer of files does not notice a full disk.
  std::ofstream stream(file, std::ios::binary);
  const auto write = [](void* target, void* bytes, int count) {
    static_cast<std::ofstream*>(target)->write(static_cast<const char*>(bytes), count);
  };
  const int encoded = stbi_write_png_to_func(write, &stream, static_cast<int>(image.shape(2)),
                                             static_cast<int>(image.shape(1)), channels, pixels.data(), 0);
  if (encoded == 0 || !stream.flush()) throw std::runtime_error(file.string() + " cannot be written");
}

}  // namespace photo
