// The launch path. Each thread keeps the plans that it has used, so a warm launch takes no lock.
#include <pthread.h>

#include <unordered_map>

#include "runtime/launch/call_layout.hpp"
#include "runtime/launch/executable.hpp"

namespace accy::detail {
namespace {

constexpr std::size_t most_layouts = 512;

struct BoundCall {
  CallLayout layout;
  Executable executable;
  ThreadCounters* counters;
};

/// One thread's part of one kernel.
struct ThreadKernel {
  std::uint64_t serial = 0;
  BoundCall* last = nullptr;
  std::unordered_multimap<std::size_t, BoundCall> layouts;
  std::map<const DeviceState*, std::shared_ptr<ThreadCounters>> counters;
};

using ThreadKernels = std::vector<ThreadKernel>;
constinit thread_local ThreadKernels* thread_kernels = nullptr;

/// A key's destructor, unlike that of a `thread_local` object, leaves the main thread able to launch during `exit`.
ThreadKernels& own_kernels() {
  if (thread_kernels != nullptr) return *thread_kernels;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](auto* /*value*/) {
      const SlowPath slow;
      delete std::exchange(thread_kernels, nullptr);
    });
    return made;
  }();
  thread_kernels = new ThreadKernels;
  pthread_setspecific(key, thread_kernels);
  return *thread_kernels;
}

BoundCall& bind_new(const Call& call, DeviceState& device, std::size_t hash) {
  const SlowPath slow;
  KernelState& kernel = *call.kernel;
  DeviceKernel& part = kernel.on(device);
  const CheckedOptions& options = options_or_default(call.options);
  const jit::Arguments arguments = arguments_of(call);
  jit::Dump silent;
  const jit::Plan plan = part.form().plan(arguments, options, silent);
  Executable executable(kernel.signature, plan, part.variant(plan, arguments, options));

  ThreadKernels& kernels = own_kernels();
  if (kernels.size() <= kernel.slot) kernels.resize(kernel.slot + 1);
  ThreadKernel& own = kernels[kernel.slot];
  if (own.serial != kernel.serial) own = {.serial = kernel.serial};
  own.last = nullptr;
  if (own.layouts.size() == most_layouts) own.layouts.clear();
  auto& counters = own.counters[&device];
  if (!counters) counters = part.new_counters();
  own.last =
      &own.layouts.emplace(hash, BoundCall{{call, device, arguments}, std::move(executable), counters.get()})->second;
  return *own.last;
}

BoundCall& bind(const Call& call, DeviceState& device) {
  ThreadKernels* kernels = thread_kernels;
  const std::uint32_t slot = call.kernel->slot;
  ThreadKernel* own = kernels != nullptr && slot < kernels->size() ? &(*kernels)[slot] : nullptr;
  if (own == nullptr || own->serial != call.kernel->serial)
    return bind_new(call, device, CallLayout::hash(call, device));
  if (own->last != nullptr && own->last->layout.matches(call, device)) [[likely]]
    return *own->last;

  const std::size_t hash = CallLayout::hash(call, device);
  for (auto [entry, end] = own->layouts.equal_range(hash); entry != end; ++entry) {
    if (entry->second.layout.matches(call, device)) return *(own->last = &entry->second);
  }
  return bind_new(call, device, hash);
}

}  // namespace

void launch(const Call& call) {
  QueueState& queue = queue_of(call);
  BoundCall& bound = bind(call, queue.device());
  bound.executable.run(call, queue);
  bound.counters->launches.raise();
}

}  // namespace accy::detail
