// Buffers that share memory are copied as one region, which spans all of them.
#include "runtime/launch/replica.hpp"

#include <algorithm>

#include "runtime/capture.hpp"

namespace accy::detail {

Replica::Replica(const Call& original, QueueState& queue)
    : call_(original),
      queue_(queue),
      source_(&queue_of(original).device() == &queue.device() ? queue : queue_of(original)),
      buffers_(original.buffers.begin(), original.buffers.end()),
      results_(original.results.size()) {
  refuse_in_capture("timing a kernel");
  const jit::Arguments arguments = arguments_of(original);
  for (std::uint32_t origin = 0; origin < buffers_.size(); ++origin) {
    if (arguments.buffers[origin].origin != origin) continue;
    std::int64_t begin = arguments.buffers[origin].footprint().begin();
    std::int64_t end = begin;
    for (const jit::Layout& layout : arguments.buffers) {
      if (layout.origin != origin) continue;
      begin = std::min(begin, layout.footprint().begin());
      end = std::max(end, layout.footprint().end());
    }
    const jit::Address from = original.buffers[origin].address + begin;
    const auto bytes = static_cast<std::size_t>(end - begin);
    Storage* copy = storage_.emplace_back(allocate(queue, bytes + jit::cache_line)).get();
    const jit::Address to = copy->address() + from % jit::cache_line;
    if (bytes != 0) regions_.push_back({to, from, bytes});
    for (std::size_t k = 0; k < buffers_.size(); ++k) {
      if (arguments.buffers[k].origin != origin) continue;
      if (buffers_[k].storage != nullptr) buffers_[k].storage->read_after_writes(source_);
      buffers_[k].address += to - from;
      buffers_[k].storage = copy;
    }
  }
  call_.queue = &queue;
  call_.buffers = buffers_;
  call_.results = results_;
  restore();
}

void Replica::restore() {
  for (const auto& [to, from, bytes] : regions_) {
    if (&source_ == &queue_) {
      queue_.stream().copy(to, from, bytes);
    } else if (source_.device().is_host()) {
      queue_.stream().upload(to, {reinterpret_cast<const std::byte*>(from), bytes});
    } else {
      source_.stream().download({reinterpret_cast<std::byte*>(to), bytes}, from);
    }
  }
}

double Replica::nanoseconds(int count, const std::function<void(const Call&)>& run) {
  const auto start = queue_.stream().mark(true);
  for (int k = 0; k < count; ++k) {
    run(call_);
    for (const ResultRef& result : results_) result.storage->release();
  }
  const auto end = queue_.stream().mark(true);
  end->wait();
  return end->nanoseconds_since(*start) / count;
}

}  // namespace accy::detail
