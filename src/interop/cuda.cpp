// Joins the CUDA back end's streams and pinned memory to queues and tensors.
#include <accy/interop/cuda.hpp>

#include <exception>
#include <map>
#include <mutex>
#include <utility>

#include "backends/cuda/stream.hpp"
#include "jit/layout.hpp"
#include "jit/text.hpp"
#include "runtime/storage.hpp"

namespace accy {
namespace {

using detail::fail;
using detail::QueueState;
namespace backend = backends::cuda;

/// `cudaStreamPerThread`.
constexpr std::uintptr_t per_thread_stream = 2;

detail::DeviceState& cuda_state(const char* operation, const Device& device) {
  if (device.backend() != Backend::cuda) {
    fail(ErrorCode::device_mismatch, operation, ": ", device.name(), " is not a CUDA device");
  }
  detail::state_of(device).check_usable();
  return detail::state_of(device);
}

const backend::Context& context_of(const char* operation, const Device& device) {
  return backend::context_of(cuda_state(operation, device).default_queue().stream());
}

/// An ordinary queue whose stream is diverted. Queues are never destroyed, so it goes back to its own stream.
struct Loan {
  Loan(detail::DeviceState& device, CUstream_st* stream) : queue(device.new_queue()) {
    backend::divert(queue->stream(), stream);
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    try {
      backend::divert(queue->stream(), std::nullopt);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the device is lost, or out of reach.
    }
  }

  std::shared_ptr<QueueState> queue;
};

}  // namespace

Queue cuda::borrow_queue(const Device& device, CUstream_st* stream) {
  detail::DeviceState& state = cuda_state("borrow_queue", device);
  if (reinterpret_cast<std::uintptr_t>(stream) == per_thread_stream) {
    fail(ErrorCode::invalid_argument, "borrow_queue: any thread may use a queue, so it cannot be a per-thread stream");
  }
  static constinit std::mutex mutex;
  static auto& loans = *new std::map<std::pair<int, CUstream_st*>, std::weak_ptr<Loan>>;
  const std::scoped_lock lock(mutex);
  std::erase_if(loans, [](const auto& item) { return item.second.expired(); });
  std::weak_ptr<Loan>& known = loans[{state.index(), stream}];
  std::shared_ptr<Loan> loan = known.lock();
  if (!loan) known = loan = std::make_shared<Loan>(state, stream);
  return Queue({loan, loan->queue.get()});
}

CUstream_st* cuda::stream_of(const Queue& queue) {
  cuda_state("stream_of", queue.device());
  return backend::handle_of(detail::state_of(queue).stream());
}

detail::Storage* detail::allocate_pinned_storage(const Device& device, DType dtype, Extents shape) {
  const std::int64_t count = jit::checked_count("empty_pinned", shape, size_of(dtype));
  auto memory = backend::allocate_pinned(context_of("empty_pinned", device), count * size_of(dtype));
  const auto address = reinterpret_cast<jit::Address>(memory.get());
  return Storage::borrow(host_device().default_queue(), address, std::move(memory));
}

detail::Storage* detail::map_storage(const Device& device, const TensorRef& host) {
  const backend::Context& context = context_of("mapped", device);
  Storage& storage = *host.buffer.storage;
  if (!storage.device().is_host()) {
    fail(ErrorCode::device_mismatch, "mapped: the tensor is on ", storage.device().name(), ", and not on the CPU");
  }
  const jit::Address address = backend::mapped_address(context, host.buffer.address);
  if (address == 0 && jit::checked_count("mapped", host.shape()) > 0) {
    fail(ErrorCode::invalid_argument, "mapped: the tensor's memory is not pinned; make it with cuda::empty_pinned");
  }
  storage.retain();
  return Storage::borrow(state_of(device).current_queue(), address,
                         std::shared_ptr<Storage>(&storage, ReleaseStorage{}));
}

}  // namespace accy
