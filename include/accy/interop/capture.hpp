// Records a sequence of launches once, to run it many times for the price of one call.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include <accy/export.hpp>
#include <accy/runtime/device.hpp>
#include <accy/runtime/queue.hpp>

namespace accy {

namespace detail {
class RecordingState;
}

/// A shared handle to recorded work, which keeps its code and its tensors' memory. Dropping one is always safe.
class ACCY_EXPORT Recording {
 public:
  /// For accy's own use.
  explicit Recording(std::shared_ptr<detail::RecordingState> state) : state_(std::move(state)) {}
  /// Moving copies, so that no handle is ever empty.
  Recording(const Recording&) = default;
  Recording& operator=(const Recording&) = default;

  [[nodiscard]] Device device() const;
  /// The launches and copies that one replay runs.
  [[nodiscard]] std::size_t launch_count() const;

  /// Gives the work to this thread's current queue, as a launch would. Replays of one recording never overlap.
  void replay() const;
  void replay(const Queue& queue) const;

 private:
  std::shared_ptr<detail::RecordingState> state_;
};

/// Calls `body`, and records the launches and copies that this thread makes on `device` in place of running them.
/// Addresses, shapes and scalars are fixed from then on. Whatever a replay could not repeat throws: transfers to or
/// from the host, waits, and work on other devices.
[[nodiscard]] ACCY_EXPORT Recording capture(const Device& device, const std::function<void()>& body);

}  // namespace accy
