// Pictures and charts for a terminal.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include <accy/accy.hpp>

/// Where each value lies between the least and the greatest, from 0 to `steps - 1`.
template <class T>
std::vector<int> to_levels(const std::vector<T>& values, int steps) {
  const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
  const double range = *greatest > *least ? *greatest - *least : 1;
  std::vector<int> levels;
  levels.reserve(values.size());
  for (const T value : values) levels.push_back(static_cast<int>(std::lround((value - *least) / range * (steps - 1))));
  return levels;
}

/// One character for each element, the denser the greater.
template <class T>
void draw(const char* title, const accy::Tensor<T, 2>& picture) {
  constexpr std::string_view shades = " .:-=+*#%@";
  std::printf("\n%s\n", title);
  std::int64_t drawn = 0;
  for (const int level : to_levels(picture.to_vector(), shades.size())) {
    std::putchar(shades[level]);
    if (++drawn % picture.shape(1) == 0) std::putchar('\n');
  }
}

/// One column for each element, the taller the greater.
template <class T>
void chart(const char* title, const accy::Tensor<T, 1>& values, int height = 8) {
  std::printf("\n%s\n", title);
  const std::vector<int> levels = to_levels(values.to_vector(), height);
  for (int row = height - 1; row >= 0; --row) {
    for (const int level : levels) std::putchar(level >= row ? '#' : ' ');
    std::putchar('\n');
  }
}
