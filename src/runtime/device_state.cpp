// A device's queues, and destruction that waits for them.
#include "runtime/device_state.hpp"

#include <algorithm>
#include <utility>

#include "runtime/capture.hpp"

namespace accy {
namespace detail {

DeviceState::DeviceState(std::string name, int index, std::unique_ptr<jit::Driver> driver)
    : name_(std::move(name)),
      index_(index),
      driver_(std::move(driver)),
      profile_(driver_->compiler().profile()),
      default_queue_(*this, driver_->new_stream()) {}

std::shared_ptr<QueueState> DeviceState::new_queue() {
  check_usable();
  std::unique_lock lock(mutex_);
  if (idle_queues_.empty()) {
    idle_queues_.reserve(other_queues_.size() + 1);  // So that giving a queue back cannot fail.
    idle_queues_.push_back(&other_queues_.emplace_back(*this, driver_->new_stream()));
  }
  QueueState* queue = idle_queues_.back();
  idle_queues_.pop_back();
  lock.unlock();
  return {queue, [this](QueueState* idle) {
            if (is_forked_child && !is_host()) return;  // The lock may have been held by a thread of the parent.
            const std::lock_guard guard(mutex_);
            idle_queues_.push_back(idle);
          }};
}

std::vector<QueueState*> DeviceState::queues() {
  check_usable();
  std::vector<QueueState*> all{&default_queue_};
  const std::lock_guard lock(mutex_);
  for (QueueState& queue : other_queues_) all.push_back(&queue);
  return all;
}

void DeviceState::synchronize() {
  for (const QueueState* queue : queues()) queue->stream().synchronize();
  collect();
}

void DeviceState::retire(std::shared_ptr<const void> object) {
  if (is_host()) return;
  Retired retired{std::move(object), {}};
  for (const QueueState* queue : queues()) retired.markers.push_back(queue->stream().mark(false));
  {
    const std::lock_guard lock(mutex_);
    retired_.push_back(std::move(retired));
  }
  collect();
}

void DeviceState::collect() {
  check_usable();
  // Declared before the lock: a destructor may be the user's, and may call back into accy.
  std::vector<Retired> passed;
  const std::lock_guard lock(mutex_);
  const auto reached = [](const auto& marker) { return marker->reached(); };
  while (!retired_.empty() && std::all_of(retired_.front().markers.begin(), retired_.front().markers.end(), reached)) {
    passed.push_back(std::move(retired_.front()));
    retired_.pop_front();
  }
}

void DeviceState::lock() {
  mutex_.lock();
  default_queue_.pool().lock();
}

void DeviceState::unlock() {
  default_queue_.pool().unlock();
  mutex_.unlock();
}

void QueueState::check_device() const { device_.check_usable(); }

}  // namespace detail

const std::string& Device::name() const { return state_->name(); }

const DeviceProfile& Device::profile() const { return state_->profile(); }

Queue Device::default_queue() const {
  // A pointer that owns nothing, since the default queue is never given back.
  return Queue({std::shared_ptr<detail::QueueState>(), &state_->default_queue()});
}

Queue Device::new_queue() const { return Queue(state_->new_queue()); }

void Device::synchronize() const {
  detail::refuse_in_capture("waiting for a device");
  state_->synchronize();
  for (detail::QueueState* queue : state_->queues()) queue->faults().check();
}

}  // namespace accy
