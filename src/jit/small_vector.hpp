// A vector that holds a few elements in itself, for members of what gets moved about.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <boost/container/small_vector.hpp>

namespace accy::jit {

/// Boost's own may allocate when it is moved into one that has been moved from. That assignment is `noexcept`, so a
/// full heap would end the process.
template <class T, std::size_t N>
class SmallVector : public boost::container::small_vector<T, N> {
 public:
  using boost::container::small_vector<T, N>::small_vector;

  SmallVector() = default;
  SmallVector(const SmallVector&) = default;
  SmallVector(SmallVector&&) noexcept = default;
  SmallVector& operator=(const SmallVector&) = default;
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    std::destroy_at(this);
    return *std::construct_at(this, std::move(other));
  }
  ~SmallVector() = default;
};

}  // namespace accy::jit
