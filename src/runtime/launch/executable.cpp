// Replays a plan.
#include "runtime/launch/executable.hpp"

#include <algorithm>

#include "jit/layout.hpp"
#include "jit/small_vector.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"
#include "runtime/capture.hpp"

namespace accy::detail {
namespace {

/// A call with more temporaries than this runs for so long that overlapping it with the next would gain little.
constexpr std::size_t most_doubled_bytes = std::size_t{8} << 20;

/// In whole words, by which narrow elements are added to atomically.
jit::Touch touch_of(const BufferRef& buffer, const ir::BufferParameter& parameter) {
  constexpr jit::Address word = 4;
  const std::int64_t bytes = size_of(parameter.dtype);
  jit::Address begin = buffer.address;
  jit::Address end = begin + bytes;
  for (int axis = 0; axis < parameter.rank; ++axis) {
    if (buffer.shape[axis] == 0) return {};
    if (buffer.shape[axis] == 1) continue;
    (buffer.strides[axis] < 0 ? begin : end) += (buffer.shape[axis] - 1) * buffer.strides[axis] * bytes;
  }
  return {begin / word * word, (end + word - 1) / word * word, parameter.role != ir::BufferRole::in};
}

}  // namespace

Executable::Executable(const jit::Signature& signature, const jit::Plan& plan, std::shared_ptr<const Variant> variant)
    : variant_(std::move(variant)),
      temporary_bytes_(plan.temporary_bytes),
      sources_(signature.buffers.size() + 2 + signature.scalars.size()) {
  for (std::size_t k = 0; k < plan.steps.size(); ++k) {
    const jit::Invocation& invocation = plan.steps[k].invocation;
    if (invocation.groups == 0) continue;
    if (plan.steps[k].blueprint.may_fault()) fault_name_ = std::make_shared<const std::string>(signature.name);
    Step& step = steps_.emplace_back(
        Step{{&variant_->modules[k]->code(), invocation.groups, invocation.words, invocation.brief}, {}});
    for (const auto [word, source] : invocation.patches) step.patches.push_back({word, source, invocation.words[word]});
    if (jit::timeline::enabled()) {
      labels_.push_back(std::make_shared<jit::timeline::Label>(
          jit::timeline::Label{signature.name, plan.steps[k].schedule, hexadecimal(variant_->revision)}));
    }
  }
  is_watched_ = fault_name_ != nullptr || !labels_.empty();
  for (const ir::BufferParameter& buffer : signature.buffers) {
    if (buffer.role != ir::BufferRole::result) {
      written_.push_back(buffer.role != ir::BufferRole::in ? 1 : 0);
      continue;
    }
    const jit::Extents& shape = plan.results[results_.size()];
    const std::int64_t count =
        jit::checked_count(text("a result of \"", signature.name, "\""), shape, size_of(buffer.dtype));
    results_.push_back({shape, static_cast<std::size_t>(count) * size_of(buffer.dtype)});
  }
}

void Executable::run(const Call& call, QueueState& queue) {
  jit::Stream& stream = queue.stream();
  std::uint64_t* sources = sources_.data();
  bool is_watched = is_watched_;
  for (std::size_t k = 0; k < call.buffers.size(); ++k) {
    const BufferRef& buffer = call.buffers[k];
    sources[k] = buffer.address;
    if (buffer.storage == nullptr) continue;
    buffer.storage->note_use(queue, written_[k] != 0);
    is_watched |= buffer.storage->doubts().any();
  }
  sources += call.buffers.size() + call.results.size() + 2;
  for (const Bits scalar : call.scalars) *sources++ = scalar;
  if (!call.results.empty() || temporary_bytes_ != 0 || is_watched) return run_allocating(call, queue, is_watched);
  stream.overlaps_launches ? run_overlapping(call, stream) : run_steps(stream);
}

void Executable::run_allocating(const Call& call, QueueState& queue, bool is_watched) {
  jit::SmallVector<StorageHandle, 4> results;
  for (const Result& result : results_) {
    results.emplace_back(allocate(queue, result.bytes));
    sources_[call.buffers.size() + results.size() - 1] = results.back()->address();
  }
  // The pool is ordered by the queue, so the temporaries may go back to it as soon as the steps are queued.
  // It then gives the next call the same block. Where calls may overlap, they take its halves in turn.
  jit::Stream& stream = queue.stream();
  const bool is_doubled = stream.overlaps_launches && temporary_bytes_ != 0 && temporary_bytes_ <= most_doubled_bytes;
  const std::size_t second_half = is_doubled ? SizeClass::of(temporary_bytes_).bytes : 0;
  const StorageHandle temporaries(temporary_bytes_ != 0 ? allocate(queue, second_half + temporary_bytes_) : nullptr);
  takes_second_half_ = !takes_second_half_;
  if (temporaries)
    sources_[call.buffers.size() + results.size()] = temporaries->address() + (takes_second_half_ ? second_half : 0);
  if (is_watched) {
    run_watched(call, queue, {results.data(), results.size()});
  } else {
    stream.overlaps_launches ? run_overlapping(call, stream) : run_steps(stream);
  }
  hand_over(call, {results.data(), results.size()});
}

void Executable::record(const Call& call, QueueState& queue, Capture& capture) {
  capture.check_device(queue.device());
  auto source = sources_.begin();
  for (std::size_t k = 0; k < call.buffers.size(); ++k) {
    if (call.buffers[k].storage == nullptr) {
      fail(ErrorCode::invalid_argument, "capture: \"", call.kernel->signature.name,
           "\" is given a host range, which a recording cannot keep alive; pass a Tensor, or borrow the range");
    }
    capture.hold(*call.buffers[k].storage, written_[k] != 0);
    *source++ = call.buffers[k].address;
  }
  std::vector<StorageHandle> results;
  results.reserve(results_.size());
  for (const Result& result : results_)
    *source++ = results.emplace_back(capture.allocate(queue, result.bytes))->address();
  const StorageHandle temporaries(temporary_bytes_ != 0 ? capture.allocate(queue, temporary_bytes_) : nullptr);
  *source++ = temporaries ? temporaries->address() : 0;
  *source++ = fault_name_ ? capture.fault_record(queue, *fault_name_) : 0;
  std::ranges::copy(call.scalars, source);
  capture.code.insert(variant_);
  for (Step& step : steps_) {
    patch(step);
    capture.commands.emplace_back(step.command);
  }
  hand_over(call, results);
}

inline void Executable::hand_over(const Call& call, std::span<StorageHandle> results) const {
  for (std::size_t k = 0; k < results.size(); ++k) {
    call.results[k].storage = results[k].release();
    std::ranges::copy(results_[k].shape, call.results[k].shape);
  }
}

/// For a launch that may fault, that reads what such a launch wrote, or that is traced.
void Executable::run_watched(const Call& call, QueueState& queue, std::span<const StorageHandle> results) {
  std::uint64_t& record_address = sources_[call.buffers.size() + results.size() + 1];
  if (queue.device().is_host()) {
    jit::FaultRecord record{};
    record_address = reinterpret_cast<std::uintptr_t>(record.data());
    run_traced(queue);
    if (const auto error = error_of(record, fault_name_ ? *fault_name_ : "")) throw Error(*error);
    return;
  }

  const FaultLog::Entry entry = fault_name_ ? queue.faults().open(fault_name_) : FaultLog::Entry{};
  const auto mark = [&](Storage& output) {
    for (const BufferRef& buffer : call.buffers) output.doubts().inherit(buffer.storage->doubts());
    if (fault_name_) output.doubts().add(entry.suspects);
  };
  for (std::size_t k = 0; k < call.buffers.size(); ++k) {
    if (written_[k] != 0) mark(*call.buffers[k].storage);
  }
  for (const StorageHandle& result : results) mark(*result);
  record_address = entry.record;
  run_traced(queue);
}

inline void Executable::patch(Step& step) const {
  for (const auto& [word, source, offset] : step.patches) step.command.words[word] = sources_[source] + offset;
}

inline void Executable::run_step(Step& step, jit::Stream& stream) {
  patch(step);
  step.command.run(stream);
}

void Executable::run_steps(jit::Stream& stream) {
  for (Step& step : steps_) run_step(step, stream);
}

/// Each step is taken to touch all that the call does, which keeps the steps in order.
void Executable::run_overlapping(const Call& call, jit::Stream& stream) {
  jit::SmallVector<jit::Touch, 12> touches;
  for (std::size_t k = 0; k < call.buffers.size(); ++k)
    touches.push_back(touch_of(call.buffers[k], call.kernel->signature.buffers[k]));
  const auto add_own = [&](std::size_t bytes) {
    const jit::Address begin = sources_[touches.size()];
    touches.push_back({begin, begin + bytes, true});
  };
  for (const Result& result : results_) add_own(result.bytes);
  if (temporary_bytes_ != 0) add_own(temporary_bytes_);
  for (Step& step : steps_) {
    patch(step);
    stream.launch_touching(*step.command.code, step.command.groups, step.command.words,
                           {touches.data(), touches.size()});
  }
}

void Executable::run_traced(QueueState& queue) {
  jit::Stream& stream = queue.stream();
  if (labels_.empty() || !jit::timeline::enabled()) return run_steps(stream);
  const DeviceState& device = queue.device();
  for (std::size_t k = 0; k < steps_.size(); ++k) {
    // On the CPU, the launch's time on its thread is the device's time.
    auto begun = device.is_host() ? nullptr : jit::timeline::begin_launch(stream, device.name());
    const jit::timeline::Label& label = *labels_[k];
    const auto start = jit::timeline::Clock::now();
    run_step(steps_[k], stream);
    const auto end = jit::timeline::Clock::now();
    if (begun) jit::timeline::end_launch(stream, std::move(begun), labels_[k]);
    jit::timeline::span("launch", label.name, start, end,
                        {{"device", device.name()}, {"schedule", label.schedule}, {"revision", label.revision}});
  }
}

}  // namespace accy::detail
