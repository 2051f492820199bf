// A small SVG chart with two logarithmic axes.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace accy::command {

struct Point {
  double x = 1;
  double y = 1;
};

struct Scale {
  /// The powers of ten around these positive values, with a tick at each.
  static Scale around(std::span<const double> values, std::string_view unit);

  double low = 1;
  double high = 10;
  std::vector<std::pair<double, std::string>> ticks;
};

/// All text is taken as plain. A `series` picks the colour.
class Chart {
 public:
  Chart(Point size, Scale across, Scale up, std::string_view x_title);

  void line(std::span<const Point> points, int series);
  /// `note` shows under the pointer.
  void dot(Point point, int series, bool is_wrong, std::string_view note);
  /// Call after all dots. It goes to the first side of the point where it covers no dot and no other label.
  void label(Point point, std::string_view words);

  [[nodiscard]] std::string svg() const;

 private:
  struct Box {
    Point from;
    Point to;
  };

  [[nodiscard]] Point place(Point point) const;

  Point size_;
  Scale across_;
  Scale up_;
  std::string marks_;
  std::vector<Box> taken_;
};

}  // namespace accy::command
