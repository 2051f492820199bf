// Colours and fonts come from the page's style sheet.
#include "chart.hpp"

#include <algorithm>
#include <cmath>

#include "jit/text.hpp"
#include "jit/wording.hpp"

namespace accy::command {
namespace {

using detail::escape_markup;
using detail::text;

constexpr double left = 66;
constexpr double right = 14;
constexpr double top = 10;
constexpr double bottom = 36;
constexpr double radius = 3.5;

double rounded(double pixels) { return std::round(pixels * 10) / 10; }

std::string words_at(Point at, std::string_view kind, std::string_view words) {
  return text("<text class=\"", kind, "\" x=\"", rounded(at.x), "\" y=\"", rounded(at.y), "\">", escape_markup(words),
              "</text>");
}

std::string path(std::string_view kind, std::span<const Point> pixels) {
  std::string out = text("<polyline class=\"", kind, "\" points=\"");
  for (const auto [x, y] : pixels) out += text(rounded(x), ",", rounded(y), " ");
  return out + "\"/>";
}

}  // namespace

Scale Scale::around(std::span<const double> values, std::string_view unit) {
  const auto [least, most] = std::ranges::minmax(values);
  const auto first = static_cast<int>(std::floor(std::log10(least / 1.1)));
  const auto last = static_cast<int>(std::ceil(std::log10(most * 1.1)));
  Scale scale{std::pow(10, first), std::pow(10, last), {}};
  for (int power = first; power <= last; ++power) {
    constexpr std::string_view prefixes[] = {"", "k", "M", "G", "T", "P"};
    const int thousands = unit.empty() ? 0 : std::clamp(power / 3, 0, 5);
    const auto digits = static_cast<float>(std::pow(10, power - 3 * thousands));
    scale.ticks.emplace_back(std::pow(10, power), text(digits, " ", prefixes[thousands], unit));
  }
  return scale;
}

Chart::Chart(Point size, Scale across, Scale up, std::string_view x_title)
    : size_(size), across_(std::move(across)), up_(std::move(up)) {
  for (const auto& [x, words] : across_.ticks) {
    const Point ends[] = {place({x, up_.low}), place({x, up_.high})};
    marks_ += path("grid", ends) + words_at({ends[0].x, ends[0].y + 15}, "middle", words);
  }
  for (const auto& [y, words] : up_.ticks) {
    const Point ends[] = {place({across_.low, y}), place({across_.high, y})};
    marks_ += path("grid", ends) + words_at({ends[0].x - 6, ends[0].y + 4}, "end", words);
  }
  marks_ += words_at({(left + size.x - right) / 2, size.y - 5}, "middle", x_title);
}

Point Chart::place(Point point) const {
  const auto share = [](const Scale& scale, double value) {
    return std::clamp(std::log(value / scale.low) / std::log(scale.high / scale.low), 0.0, 1.0);
  };
  return {left + share(across_, point.x) * (size_.x - left - right),
          size_.y - bottom - share(up_, point.y) * (size_.y - top - bottom)};
}

void Chart::line(std::span<const Point> points, int series) {
  std::vector<Point> pixels(points.size());
  std::ranges::transform(points, pixels.begin(), [&](Point point) { return place(point); });
  marks_ += path(text("line s", series), pixels);
}

void Chart::dot(Point point, int series, bool is_wrong, std::string_view note) {
  const auto [x, y] = place(point);
  taken_.push_back({{x - radius, y - radius}, {x + radius, y + radius}});
  marks_ += text("<circle class=\"s", series, is_wrong ? " wrong" : "", "\" cx=\"", rounded(x), "\" cy=\"", rounded(y),
                 "\" r=\"", radius, "\"><title>", escape_markup(note), "</title></circle>");
}

void Chart::label(Point point, std::string_view words) {
  constexpr double height = 11;
  const double width = 5.6 * static_cast<double>(words.size());
  const Point at = place(point);
  for (const double down : {0, 11, -11, 22, -22, 33, 44, 55, 66, 77}) {
    const double gap = down == 0 ? 7 : 9;
    for (const double x : {at.x + gap, at.x - gap - width}) {
      const Box box{{x, at.y + down - height / 2}, {x + width, at.y + down + height / 2}};
      const auto overlaps = [&](const Box& other) {
        return box.from.x < other.to.x && other.from.x < box.to.x && box.from.y < other.to.y && other.from.y < box.to.y;
      };
      const bool is_inside =
          box.from.x >= left && box.to.x <= size_.x && box.from.y >= 0 && box.to.y <= size_.y - bottom;
      if (!is_inside || std::ranges::any_of(taken_, overlaps)) continue;
      taken_.push_back(box);
      const Point near{x > at.x ? box.from.x : box.to.x, at.y + down};
      const Point leader[] = {at, near};
      marks_ += (down == 0 ? "" : path("leader", leader)) +
                words_at({near.x, near.y + 3.5}, x > at.x ? "name" : "name end", words);
      return;
    }
  }
}

std::string Chart::svg() const {
  return text("<svg role=\"img\" viewBox=\"0 0 ", size_.x, " ", size_.y, "\">", marks_, "</svg>");
}

}  // namespace accy::command
