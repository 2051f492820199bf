// Filters for photographs, and their files.
#pragma once

#include <cstdint>
#include <filesystem>

#include <accy/accy.hpp>

namespace photo {

/// [channel, row, column]: red, green and blue from 0 to 255. A plane for each channel gives filters long rows.
using Image = accy::Tensor<float, 3>;

/// Reads PNG or JPEG. Grey becomes colour, and transparency is dropped.
Image load(const std::filesystem::path& file, const accy::Device& device);
void save_png(const std::filesystem::path& file, const Image& image);

/// A Gaussian, with the edges repeated.
Image blur(const Image& image, float sigma);
/// An unsharp mask: adds `amount` times what that blur takes away.
Image sharpen(const Image& image, float sigma, float amount);
/// Interpolates linearly when it enlarges, and averages when it shrinks.
Image resize(const Image& image, std::int64_t rows, std::int64_t columns);
/// Spreads brightness evenly from 0 to 255, and keeps the differences between channels.
Image equalise(const Image& image);

}  // namespace photo
