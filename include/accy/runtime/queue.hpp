// Queues, which run a device's work in order, and events, which order one queue after another.
#pragma once

#include <memory>
#include <utility>

#include <accy/export.hpp>
#include <accy/runtime/device.hpp>

namespace accy {

/// Internal, like `detail`.
namespace jit {
class Marker;
}

namespace detail {
class QueueState;
inline QueueState& state_of(const Queue& queue);

/// One of a thread's open `QueueScope`s.
struct ScopeLink {
  QueueState* queue = nullptr;
  ScopeLink* outer = nullptr;
};
}  // namespace detail

/// A point in a queue's work.
class ACCY_EXPORT Event {
 public:
  /// Moving copies, so that no handle is ever empty.
  Event(const Event&) = default;
  Event& operator=(const Event&) = default;

  [[nodiscard]] bool reached() const;
  /// Blocks until the point is reached.
  void synchronize() const;

 private:
  friend class Queue;

  Event(Device device, std::shared_ptr<jit::Marker> marker) : device_(device), marker_(std::move(marker)) {}

  Device device_;
  std::shared_ptr<jit::Marker> marker_;
};

/// A shared handle to a queue. Work that was given to it still runs after the last handle is dropped.
class ACCY_EXPORT Queue {
 public:
  /// For accy's own use.
  explicit Queue(std::shared_ptr<detail::QueueState> state) : state_(std::move(state)) {}
  /// Moving copies, so that no handle is ever empty.
  Queue(const Queue&) = default;
  Queue& operator=(const Queue&) = default;

  [[nodiscard]] Device device() const;
  /// The point after all work given so far.
  [[nodiscard]] Event record() const;
  /// Holds later work back until `event` is reached. Only an event of another device blocks the caller.
  void wait(const Event& event) const;
  void synchronize() const;

  friend bool operator==(const Queue&, const Queue&) = default;

 private:
  friend detail::QueueState& detail::state_of(const Queue& queue);

  std::shared_ptr<detail::QueueState> state_;
};

inline detail::QueueState& detail::state_of(const Queue& queue) { return *queue.state_; }

/// While it lives, this thread's launches, copies and allocations on the queue's device go to the queue.
class ACCY_EXPORT QueueScope {
 public:
  [[nodiscard]] explicit QueueScope(const Queue& queue);
  QueueScope(const QueueScope&) = delete;
  QueueScope& operator=(const QueueScope&) = delete;
  ~QueueScope();

 private:
  Queue queue_;
  detail::ScopeLink link_;
};

}  // namespace accy
