// Opens, fills, submits and reuses command buffers.
#include "backends/vulkan/recorder.hpp"

#include <chrono>
#include <limits>
#include <thread>
#include <utility>

#include "backends/vulkan/commands.hpp"
#include "backends/vulkan/flusher.hpp"
#include "jit/text.hpp"

namespace accy::backends::vulkan {
namespace {

constexpr int commands_per_batch = 256;
/// Beyond this the host waits for the device.
constexpr std::size_t batches_in_flight = 128;
constexpr std::size_t spill_bytes = 8 * ArgumentLayout::word_limit;
constexpr std::uint32_t queries_per_pool = 64;

using Clock = std::chrono::steady_clock;
/// A thread that sleeps in the driver may wake half a millisecond late, which matters little after a wait this long.
constexpr Clock::duration longest_poll = std::chrono::milliseconds(25);

}  // namespace

Recorder::Recorder(Device& device) : device_(device) {
  const RequiredAccess access;
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo semaphore{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type};
  timeline_ = device.create(device.vkCreateSemaphore, device.vkDestroySemaphore, semaphore, "create a semaphore");
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                     .queueFamilyIndex = device.adapter.queue_family};
  pool_ = device.create(device.vkCreateCommandPool, device.vkDestroyCommandPool, pool, "create a command pool");
}

Recorder::~Recorder() {
  try_flush(latest());
  try {
    wait_submitted(submitted_);
  } catch (const Error&) {
    // A device that is lost or out of reach runs nothing more, so its objects may go.
    return;
  }
}

bool Recorder::finished(std::uint64_t batch) const {
  const RequiredAccess access;
  if (batch > submitted_) {
    if (has_failed_) std::rethrow_exception(failure_);
    return false;
  }
  return last_finished() >= batch;
}

std::uint64_t Recorder::last_finished() const {
  std::uint64_t last = 0;
  check(device_.vkGetSemaphoreCounterValue(device_.handle, timeline_.get(), &last), "read a stream's progress");
  return last;
}

void Recorder::flush(std::uint64_t batch) {
  DriverAccess().require();
  if (batch <= submitted_) return;
  const auto held = lock();
  if (batch > submitted_) submit();
}

void Recorder::wait(std::uint64_t batch) {
  flush(batch);
  wait_submitted(batch);
}

void Recorder::wait_locked(std::uint64_t batch) {
  if (batch > submitted_) submit();
  wait_submitted(batch);
}

void Recorder::wait_submitted(std::uint64_t batch) const {
  const RequiredAccess access;
  VkSemaphore semaphore = timeline_.get();
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &semaphore,
                                 .pValues = &batch};
  if (batch == 0) return;
  // An emulated device needs the core.
  if (!device_.adapter.profile.emulated) {
    const auto end = Clock::now() + longest_poll;
    while (last_finished() < batch && Clock::now() < end) std::this_thread::yield();
  }
  check(device_.vkWaitSemaphores(device_.handle, &info, std::numeric_limits<std::uint64_t>::max()), "finish work");
}

bool Recorder::try_flush(std::uint64_t batch) noexcept {
  const DriverAccess access;
  if (!access || batch <= submitted_) return true;
  const std::unique_lock held(mutex_, std::try_to_lock);
  if (!held) return false;
  try {
    if (batch > submitted_ && !has_failed_) submit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `submit` has kept it.
  }
  return true;
}

void Recorder::recycle(Query query) noexcept {
  if (!DriverAccess()) return;
  const std::scoped_lock held(mutex_);
  free_queries_.push_back(query);
}

Recorder::Lock::Lock(Recorder& recorder) : lock_(recorder.mutex_) {
  if (recorder.has_failed_) std::rethrow_exception(recorder.failure_);
}

VkCommandBuffer Recorder::open() {
  if (open_) return batches_.back().commands;
  const std::uint64_t oldest = submitted_ + 1 - batches_.size();
  if (batches_.size() == batches_in_flight) wait_submitted(oldest);
  if (!spare_ && !batches_.empty() && finished(oldest)) {
    spare_ = std::move(batches_.front());
    batches_.pop_front();
  } else if (!spare_) {
    Batch batch;
    const VkCommandBufferAllocateInfo request{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              .commandPool = pool_.get(),
                                              .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                              .commandBufferCount = 1};
    check(device_.vkAllocateCommandBuffers(device_.handle, &request, &batch.commands), "allocate a command buffer");
    spare_ = std::move(batch);
  }
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(device_.vkBeginCommandBuffer(spare_->commands, &begin), "begin a command buffer");
  batches_.push_back(std::move(*spare_));
  spare_.reset();
  open_ = Progress{};
  return batches_.back().commands;
}

VkCommandBuffer Recorder::next_command() {
  VkCommandBuffer commands = open();
  record_barrier(device_, commands);
  require_barrier();
  ++open_->commands;
  return commands;
}

VkCommandBuffer Recorder::next_launch(std::span<const jit::Touch> touches) {
  VkCommandBuffer commands = open();
  if (hazards_.add(touches)) record_barrier(device_, commands);
  ++open_->commands;
  return commands;
}

jit::Address Recorder::spill(std::span<const std::uint64_t> words) {
  if (open_ && open_->spilled_bytes + words.size_bytes() > spill_bytes) submit();
  // No barrier comes first, since nothing that may still run uses these bytes.
  VkCommandBuffer commands = open();
  std::optional<Buffer>& buffer = batches_.back().spill;
  if (!buffer) buffer.emplace(device_, spill_bytes, Buffer::Side::device);
  const std::size_t offset = std::exchange(open_->spilled_bytes, open_->spilled_bytes + words.size_bytes());
  device_.vkCmdUpdateBuffer(commands, buffer->handle(), offset, words.size_bytes(), words.data());
  require_barrier();
  return buffer->address() + offset;
}

void Recorder::bind(VkPipeline pipeline) {
  if (std::exchange(open_->pipeline, pipeline) == pipeline) return;
  device_.vkCmdBindPipeline(batches_.back().commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
}

void Recorder::execute(VkCommandBuffer secondary) {
  device_.vkCmdExecuteCommands(open(), 1, &secondary);
  require_barrier();
  ++open_->commands;
  open_->pipeline = VK_NULL_HANDLE;
}

Query Recorder::stamp() {
  if (free_queries_.empty()) {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = queries_per_pool};
    query_pools_.push_back(
        device_.create(device_.vkCreateQueryPool, device_.vkDestroyQueryPool, info, "create queries"));
    // With room for them all, `recycle` cannot fail.
    free_queries_.reserve(query_pools_.size() * queries_per_pool);
    for (std::uint32_t k = 0; k < queries_per_pool; ++k) free_queries_.push_back({query_pools_.back().get(), k});
  }
  VkCommandBuffer commands = open();
  const Query query = free_queries_.back();
  free_queries_.pop_back();
  device_.vkCmdResetQueryPool(commands, query.pool, query.index, 1);
  device_.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, query.pool, query.index);
  require_barrier();
  // It counts as two commands and so never goes alone, which would put a submission's delay into the time measured.
  open_->commands += 2;
  return query;
}

bool Recorder::is_idle() const noexcept {
  try {
    return finished(submitted_);
  } catch (const std::exception&) {
    return false;  // What was recorded will run all the same, so its call must not fail.
  }
}

void Recorder::commit() {
  if (open_->commands >= commands_per_batch || (open_->commands == 1 && is_idle())) return submit();
  if (!std::exchange(open_->watched, true) && !Flusher::instance().watch(weak_from_this(), latest())) submit();
}

/// Work that was accepted has been dropped, so nothing after it may run, whatever the cause. What came before it is
/// finished first: the memory and code of a lost stream are freed at once.
void Recorder::give_up(const Error& cause) {
  try {
    wait_submitted(submitted_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a lost device runs nothing more.
  }
  const bool is_final = cause.code() == ErrorCode::device_lost || cause.code() == ErrorCode::device_unavailable;
  const Error lost(ErrorCode::device_lost, detail::text(cause.what(), "; queued work is lost, and the device with it"));
  failure_ = std::make_exception_ptr(is_final ? cause : lost);
  has_failed_ = true;
  std::rethrow_exception(failure_);
}

void Recorder::submit() {
  const std::uint64_t number = submitted_ + 1;
  VkSemaphore semaphore = timeline_.get();
  const VkTimelineSemaphoreSubmitInfo values{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                             .signalSemaphoreValueCount = 1,
                                             .pSignalSemaphoreValues = &number};
  try {
    check(device_.vkEndCommandBuffer(batches_.back().commands), "end a command buffer");
    device_.submit({.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .pNext = &values,
                    .commandBufferCount = 1,
                    .pCommandBuffers = &batches_.back().commands,
                    .signalSemaphoreCount = 1,
                    .pSignalSemaphores = &semaphore});
  } catch (const Error& error) {
    give_up(error);
  }
  open_.reset();
  submitted_ = number;
}

}  // namespace accy::backends::vulkan
