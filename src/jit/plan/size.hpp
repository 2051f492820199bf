// The integers that planning works with: extents, strides and offsets.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include <boost/container/static_vector.hpp>

#include <accy/ir/dtype.hpp>

namespace accy::jit {

/// A plan is made for exact shapes, so every size has a value. Only a `fixed` one may be compiled into code; the others
/// reach it as arguments, which is how one variant serves many shapes.
struct Size {
  std::int64_t value = 0;
  bool fixed = true;

  friend bool operator==(const Size&, const Size&) = default;
};

inline Size operator+(Size a, Size b) { return {a.value + b.value, a.fixed && b.fixed}; }
inline Size operator-(Size a, Size b) { return {a.value - b.value, a.fixed && b.fixed}; }
inline Size operator*(Size a, Size b) {
  return {a.value * b.value, (a.fixed && b.fixed) || a == Size{0} || b == Size{0}};
}

inline std::int64_t divide_up(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
inline std::int64_t round_up(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }
inline Size divide_up(Size a, Size b) { return {divide_up(a.value, b.value), a.fixed && b.fixed}; }

using Shape = boost::container::static_vector<Size, detail::max_rank>;

/// The values of a shape, in the form that the layout rules and messages take.
struct Extents : boost::container::static_vector<std::int64_t, detail::max_rank> {
  operator std::span<std::int64_t>() { return {data(), size()}; }
  operator std::span<const std::int64_t>() const { return {data(), size()}; }
};

inline Extents values_of(const Shape& shape) {
  Extents values;
  for (const Size size : shape) values.push_back(size.value);
  return values;
}

inline Size element_count(const Shape& shape) {
  Size count{1};
  for (const Size extent : shape) count = count * extent;
  return count;
}

/// Row-major strides.
inline Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  Size stride{1};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = stride * shape[axis];
  }
  return strides;
}

inline bool has_axis(std::uint64_t mask, std::size_t axis) { return ((mask >> axis) & 1U) != 0; }

}  // namespace accy::jit
