// Times are the device's own, between two markers on a queue that nothing else uses.
#include "judge/contest.hpp"

#include <algorithm>
#include <chrono>
#include <limits>

#include "jit/layout.hpp"
#include "runtime/launch/bound_call.hpp"
#include "runtime/launch/judged.hpp"

namespace accy::judging {
namespace {

constexpr int warm_ups = 3;
constexpr std::size_t fewest_runs = 7;
constexpr std::size_t most_runs = 31;
/// Runs beyond the fewest are made until they have taken this long.
constexpr double patience_ns = 5e6;
/// A run of short launches is a batch of about this length, since markers take some microseconds themselves.
constexpr double batch_ns = 200e3;
constexpr double longest_batch = 256;

bool shares_memory(const jit::Arguments& arguments, std::uint32_t buffer) {
  return std::ranges::count(arguments.buffers, arguments.buffers[buffer].origin, &jit::Layout::origin) > 1;
}

bool is_overwritten(const jit::Program& program, std::uint32_t buffer) {
  return program.signature->buffers[buffer].role == ir::BufferRole::out &&
         std::ranges::any_of(program.statements, [&](const ir::Statement& statement) {
           return statement.buffer == buffer && statement.kind == ir::StatementKind::store &&
                  statement.target == ir::no_node;
         });
}

std::size_t bytes_of(const TensorRef& tensor) {
  return jit::checked_count("judge", tensor.shape()) * size_of(tensor.dtype);
}

}  // namespace

Contest::Contest(const Call& on_host, const Device& device) : queue_(device.new_queue()), scope_(queue_) {
  QueueState& queue = state_of(queue_);
  if (!queue.device().is_host()) uploaded_.emplace(on_host, queue);
  working_.emplace(uploaded_ ? uploaded_->call() : on_host, queue);
  arguments_ = arguments_of(working_->call());
}

TensorRef Contest::tensor(std::uint32_t buffer) {
  const Call& call = working_->call();
  const ir::BufferParameter& parameter = call.kernel->signature.buffers[buffer];
  if (buffer < call.buffers.size()) return {call.buffers[buffer], parameter.dtype, parameter.rank};
  const ResultRef& result = call.results[buffer - call.buffers.size()];
  jit::set_row_major({result.shape, parameter.rank}, {strides_, parameter.rank});
  return {{result.storage->address(), result.shape, strides_, result.storage}, parameter.dtype, parameter.rank};
}

void Contest::spoil(std::uint32_t buffer) {
  const TensorRef output = tensor(buffer);
  upload(output, std::vector(bytes_of(output), std::byte{0xff}));
}

std::vector<StorageHandle> Contest::run_once() {
  const Call& call = working_->call();
  launch(call);
  std::vector<StorageHandle> results(call.results.size());
  for (std::size_t k = 0; k < results.size(); ++k) results[k].reset(call.results[k].storage);
  queue_.synchronize();
  return results;
}

Outputs Contest::outputs(const CheckedOptions& options, const std::vector<SampledBuffer>& checked) {
  Call& call = working_->call();
  call.options = &options;
  const auto given = static_cast<std::uint32_t>(call.buffers.size());
  std::vector<StorageHandle> results = run_once();
  // After `prepare`, that may have been a stand-in.
  wait_for_jit();
  // The pool hands the same blocks to the next run.
  for (std::uint32_t k = 0; k < results.size(); ++k) spoil(given + k);
  results.clear();
  working_->restore();
  for (std::uint32_t k = 0; k < given; ++k) {
    if (is_overwritten(call.kernel->program, k) && !shares_memory(arguments_, k)) spoil(k);
  }

  results = run_once();
  Outputs outputs;
  for (const SampledBuffer& part : checked) {
    const TensorRef output = tensor(part.original);
    std::vector<std::byte> bytes(bytes_of(output));
    download(bytes, output);
    HostView view{output.dtype, bytes.data(), {output.shape().begin(), output.shape().end()}, Dimensions(output.rank)};
    jit::set_row_major(view.shape, view.strides);
    outputs.push_back(select(view, part.selection));
  }
  return outputs;
}

std::pair<std::string, jit::Measurement> Contest::measure(const CheckedOptions& options) {
  Call& call = working_->call();
  call.options = &options;
  bool feeds_itself = false;
  for (std::uint32_t k = 0; k < call.buffers.size(); ++k) {
    const ir::BufferRole role = call.kernel->signature.buffers[k].role;
    feeds_itself |= role == ir::BufferRole::in_out || (role == ir::BufferRole::out && shares_memory(arguments_, k));
  }
  const auto run = [&](int launches) {
    if (feeds_itself) working_->restore();
    return std::max(working_->nanoseconds(launches, launch), 1.0);
  };

  int batch = 1;
  for (int k = 0; k < warm_ups; ++k) batch = static_cast<int>(std::clamp(batch_ns / run(batch), 1.0, longest_batch));
  std::vector<double> times;
  for (double spent = 0; times.size() < fewest_runs || (spent < patience_ns && times.size() < most_runs);)
    spent += times.emplace_back(run(batch)) * batch;
  queue_.synchronize();
  std::ranges::sort(times);

  const Variant& ran = last_variant(call);
  return {ran.source,
          {.revision = ran.revision,
           .median_ns = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2,
           .samples = std::ssize(times),
           .cost = expect(*call.kernel, state_of(queue_).device(), arguments_, options).cost}};
}

void measure_transfers(const Device& device) {
  constexpr std::size_t large = 8 << 20;
  const Queue queue = device.new_queue();
  jit::Stream& stream = state_of(queue).stream();
  const StorageHandle memory(allocate(state_of(queue), large));
  std::vector<std::byte> host(large);
  const auto best_ns = [&](bool uploads, std::size_t bytes) {
    std::chrono::duration<double, std::nano> best{std::numeric_limits<double>::max()};
    for (int round = 0; round < 4; ++round) {
      const auto start = std::chrono::steady_clock::now();
      const std::span part(host.data(), bytes);
      uploads ? stream.upload(memory->address(), part) : stream.download(part, memory->address());
      stream.synchronize();
      best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    return std::max(best.count(), 1.0);
  };
  const jit::Rates seen{.transfer_ns = (best_ns(true, 256) + best_ns(false, 256)) / 2,
                        .upload_bytes_per_second = 1e9 * large / best_ns(true, large),
                        .download_bytes_per_second = 1e9 * large / best_ns(false, large)};
  const SlowPath slow;
  note_rates(device.profile(), seen);
}

}  // namespace accy::judging
