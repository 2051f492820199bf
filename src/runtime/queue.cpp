// The public faces of queues, events and queue scopes.
#include <accy/runtime/queue.hpp>

#include "runtime/capture.hpp"
#include "runtime/device_state.hpp"

namespace accy {

bool Event::reached() const {
  detail::state_of(device_).check_usable();
  return marker_->reached();
}

void Event::synchronize() const {
  detail::refuse_in_capture("waiting for an event");
  detail::state_of(device_).check_usable();
  marker_->wait();
  detail::state_of(device_).collect();
}

Device Queue::device() const { return Device(state_->device()); }

Event Queue::record() const {
  detail::refuse_in_capture("an event");
  return {device(), state_->stream().mark(false)};
}

void Queue::wait(const Event& event) const {
  detail::refuse_in_capture("waiting for an event");
  if (event.device_ == device()) {
    state_->stream().wait(*event.marker_);
  } else {
    event.synchronize();
  }
}

void Queue::synchronize() const {
  detail::refuse_in_capture("waiting for a queue");
  state_->stream().synchronize();
  state_->device().collect();
  state_->faults().check();
}

QueueScope::QueueScope(const Queue& queue) : queue_(queue), link_{&detail::state_of(queue), detail::innermost_scope} {
  detail::innermost_scope = &link_;
}

QueueScope::~QueueScope() {
  // A scope in a `std::optional` or on the heap may end before one that began later.
  for (detail::ScopeLink** link = &detail::innermost_scope; *link != nullptr; link = &(*link)->outer) {
    if (*link != &link_) continue;
    *link = link_.outer;
    return;
  }
}

}  // namespace accy
