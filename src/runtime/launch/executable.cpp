// Replays a plan.
#include "runtime/launch/executable.hpp"

#include <algorithm>

#include "jit/layout.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"
#include "runtime/capture.hpp"

namespace accy::detail {

Executable::Executable(const jit::Signature& signature, const jit::Plan& plan, std::shared_ptr<const Variant> variant)
    : variant_(std::move(variant)),
      temporary_bytes_(plan.temporary_bytes),
      sources_(signature.buffers.size() + 2 + signature.scalars.size()) {
  for (std::size_t k = 0; k < plan.steps.size(); ++k) {
    const jit::Invocation& invocation = plan.steps[k].invocation;
    if (invocation.groups == 0) continue;
    if (plan.steps[k].blueprint.may_fault()) fault_name_ = std::make_shared<const std::string>(signature.name);
    Step& step = steps_.emplace_back(Step{&variant_->modules[k]->code(), invocation.groups, invocation.words, {}});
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
  call.results.empty() && temporary_bytes_ == 0 && !is_watched ? run_steps(stream)
                                                               : run_allocating(call, queue, is_watched);
}

void Executable::run_allocating(const Call& call, QueueState& queue, bool is_watched) {
  boost::container::small_vector<StorageHandle, 4> results;
  for (const Result& result : results_) {
    results.emplace_back(allocate(queue, result.bytes));
    sources_[call.buffers.size() + results.size() - 1] = results.back()->address();
  }
  // The pool is ordered by the queue, so the temporaries may go back to it as soon as the steps are queued.
  const StorageHandle temporaries(temporary_bytes_ != 0 ? allocate(queue, temporary_bytes_) : nullptr);
  if (temporaries) sources_[call.buffers.size() + results.size()] = temporaries->address();
  is_watched ? run_watched(call, queue, {results.data(), results.size()}) : run_steps(queue.stream());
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
    capture.commands.emplace_back(jit::LaunchCommand{step.code, step.groups, step.words});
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
  for (const auto& [word, source, offset] : step.patches) step.words[word] = sources_[source] + offset;
}

inline void Executable::run_step(Step& step, jit::Stream& stream) {
  patch(step);
  stream.launch(*step.code, step.groups, step.words);
}

void Executable::run_steps(jit::Stream& stream) {
  for (Step& step : steps_) run_step(step, stream);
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
