// Replays a plan.
#include "runtime/launch/executable.hpp"

#include <algorithm>

#include "jit/layout.hpp"
#include "jit/text.hpp"

namespace accy::detail {

Executable::Executable(const jit::Signature& signature, const jit::Plan& plan, std::shared_ptr<const Variant> variant)
    : variant_(std::move(variant)),
      temporary_bytes_(plan.temporary_bytes),
      sources_(signature.buffers.size() + 1 + signature.scalars.size()) {
  for (std::size_t k = 0; k < plan.steps.size(); ++k) {
    const jit::Invocation& invocation = plan.steps[k].invocation;
    if (invocation.groups == 0) continue;
    Step& step = steps_.emplace_back(Step{&variant_->modules[k]->code(), invocation.groups, invocation.words, {}});
    for (const auto [word, source] : invocation.patches) step.patches.push_back({word, source, invocation.words[word]});
  }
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
  for (std::size_t k = 0; k < call.buffers.size(); ++k) {
    const BufferRef& buffer = call.buffers[k];
    sources[k] = buffer.address;
    if (buffer.storage != nullptr) buffer.storage->note_use(queue, written_[k] != 0);
  }
  sources += call.buffers.size() + call.results.size() + 1;
  for (const Bits scalar : call.scalars) *sources++ = scalar;
  call.results.empty() && temporary_bytes_ == 0 ? run_steps(stream) : run_allocating(call, queue);
}

void Executable::run_allocating(const Call& call, QueueState& queue) {
  boost::container::small_vector<StorageHandle, 4> results;
  for (const Result& result : results_) {
    results.emplace_back(allocate(queue, result.bytes));
    sources_[call.buffers.size() + results.size() - 1] = results.back()->address();
  }
  // The pool is ordered by the queue, so the temporaries may go back to it as soon as the steps are queued.
  const StorageHandle temporaries(temporary_bytes_ != 0 ? allocate(queue, temporary_bytes_) : nullptr);
  if (temporaries) sources_[call.buffers.size() + results.size()] = temporaries->address();
  run_steps(queue.stream());
  for (std::size_t k = 0; k < results.size(); ++k) {
    call.results[k].storage = results[k].release();
    std::ranges::copy(results_[k].shape, call.results[k].shape);
  }
}

void Executable::run_steps(jit::Stream& stream) {
  for (Step& step : steps_) {
    for (const Patch& patch : step.patches) step.words[patch.word] = sources_[patch.source] + patch.offset;
    stream.launch(*step.code, step.groups, step.words);
  }
}

}  // namespace accy::detail
