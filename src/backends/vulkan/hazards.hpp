// Remembers what the launches since a stream's last barrier touch, so that one that is independent of them needs none.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <boost/container/static_vector.hpp>

#include "jit/backend.hpp"

namespace accy::backends::vulkan {

class Hazards {
 public:
  /// For a command that may touch anything, or that later ones must follow for another reason.
  void assume_the_worst() { is_known_ = false; }

  /// Notes the next launch, and says whether a barrier must come before it.
  [[nodiscard]] bool add(std::span<const jit::Touch> touches) {
    const bool follows = !is_known_ || pending_.size() + touches.size() > most_touches ||
                         std::ranges::any_of(touches, [&](const jit::Touch& touch) { return conflicts(touch); });
    if (follows) pending_.clear();
    is_known_ = touches.size() <= most_touches;
    if (is_known_) pending_.insert(pending_.end(), touches.begin(), touches.end());
    return follows;
  }

 private:
  /// Comparing with more would cost the host more than a barrier costs the device.
  static constexpr std::size_t most_touches = 64;

  [[nodiscard]] bool conflicts(const jit::Touch& touch) const {
    return std::ranges::any_of(pending_, [&](const jit::Touch& other) {
      return (touch.writes || other.writes) && touch.begin < other.end && other.begin < touch.end;
    });
  }

  bool is_known_ = false;
  boost::container::static_vector<jit::Touch, most_touches> pending_;
};

}  // namespace accy::backends::vulkan
