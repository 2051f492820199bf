// Gathers commands in place of running them, and replays them.
#include "runtime/capture.hpp"

#include <array>
#include <mutex>
#include <utility>

#include <accy/interop/capture.hpp>

#include "jit/text.hpp"

namespace accy {
namespace detail {

void refuse_in_capture(std::string_view action) {
  if (open_capture == nullptr) return;
  fail(ErrorCode::invalid_argument, "capture: ", action,
       " cannot be recorded; do that before the capture, or between replays");
}

void Capture::check_device(const DeviceState& other) const {
  if (&other == &device) return;
  fail(ErrorCode::device_mismatch, "capture: work on ", other.name(), " cannot be recorded for ", device.name());
}

void Capture::hold(Storage& storage, bool writes) {
  check_device(storage.device());
  Use& use = uses[&storage];
  use.writes = use.writes || writes;
  if (use.storage) return;
  storage.retain();
  use.storage.reset(&storage);
}

Storage* Capture::allocate(QueueState& queue, std::size_t bytes) {
  // A launch writes all that it reads of such memory, so nothing in it has to last from one replay to the next.
  for (auto [item, end] = allocated.equal_range(bytes); item != end; ++item) {
    if (item->second->is_shared()) continue;
    item->second->retain();
    return item->second;
  }
  StorageHandle block(detail::allocate(queue, bytes));
  hold(*block, true);
  allocated.emplace(bytes, block.get());
  return block.release();
}

jit::Address Capture::fault_record(QueueState& queue, const std::string& kernel) {
  if (faults == 0) {
    const std::array<jit::FaultRecord, 2> clear{};
    const StorageHandle records(detail::allocate(queue, sizeof clear));
    queue.stream().upload(records->address(), std::as_bytes(std::span(clear)));
    hold(*records, true);
    faults = records->address();
    commands.emplace(commands.begin(), jit::CopyCommand{faults, faults + sizeof clear[0], sizeof clear[0]});
  }
  faulting_kernels.insert(kernel);
  return faults;
}

class RecordingState {
 public:
  explicit RecordingState(Capture capture) : capture_(std::move(capture)) {
    for (const auto& [storage, use] : capture_.uses) {
      storages_.emplace_back(storage, use.writes);
      if (use.writes && storage->is_shared()) outputs_.push_back(storage);
    }
    std::string names;
    // A fault's message puts quotes around the whole.
    for (const std::string& kernel : capture_.faulting_kernels) names += names.empty() ? kernel : "\" or \"" + kernel;
    fault_name_ = std::make_shared<const std::string>(std::move(names));
    auto* baker = dynamic_cast<jit::CommandBaker*>(&device().default_queue().stream());
    if (baker != nullptr && !capture_.commands.empty()) baked_ = baker->bake(capture_.commands);
  }
  RecordingState(const RecordingState&) = delete;
  RecordingState& operator=(const RecordingState&) = delete;

  ~RecordingState() {
    if (baked_) device().retire(std::move(baked_));
  }

  [[nodiscard]] DeviceState& device() const { return capture_.device; }
  [[nodiscard]] std::size_t launch_count() const { return capture_.commands.size() - (may_fault() ? 1 : 0); }

  void replay(QueueState& queue) {
    refuse_in_capture("a replay");
    if (&queue.device() != &device()) {
      fail(ErrorCode::device_mismatch, "replay: the recording is for ", device().name(), ", and the queue of ",
           queue.device().name());
    }
    jit::Stream& stream = queue.stream();
    const std::scoped_lock lock(mutex_);
    if (last_queue_ != nullptr) queue.follow(*last_queue_);
    last_queue_ = &queue;
    for (const auto& [storage, writes] : storages_) storage->note_use(queue, writes);
    device().is_host() ? run_on_host(stream) : run_apart(queue);
  }

 private:
  [[nodiscard]] bool may_fault() const { return capture_.faults != 0; }

  void run(jit::Stream& stream) const {
    if (baked_) return baked_->run(stream);
    for (const jit::Command& command : capture_.commands) {
      if (const auto* launch = std::get_if<jit::LaunchCommand>(&command)) {
        launch->run(stream);
      } else {
        const auto& copy = std::get<jit::CopyCommand>(command);
        stream.copy(copy.to, copy.from, copy.bytes);
      }
    }
  }

  void run_on_host(jit::Stream& stream) const {
    run(stream);
    if (!may_fault()) return;
    const auto& record = *reinterpret_cast<const jit::FaultRecord*>(capture_.faults);
    if (const auto error = error_of(record, *fault_name_)) throw Error(*error);
  }

  /// To the fault log, a replay is one launch that reads all of the recording's memory.
  void run_apart(QueueState& queue) const {
    const FaultLog::Entry entry = may_fault() ? queue.faults().open(fault_name_) : FaultLog::Entry{};
    Doubts doubts;
    for (const auto& [storage, writes] : storages_) doubts.inherit(storage->doubts());
    if (may_fault()) doubts.add(entry.suspects);
    for (Storage* output : outputs_) output->doubts().inherit(doubts);
    run(queue.stream());
    if (may_fault()) queue.stream().copy(entry.record, capture_.faults, sizeof(jit::FaultRecord));
  }

  const Capture capture_;
  std::vector<std::pair<Storage*, bool>> storages_;  ///< With whether each is written.
  std::vector<Storage*> outputs_;                    ///< Those that are written, and that someone else can read.
  std::shared_ptr<const std::string> fault_name_;
  std::shared_ptr<jit::BakedCommands> baked_;
  std::mutex mutex_;
  QueueState* last_queue_ = nullptr;
};

}  // namespace detail

Device Recording::device() const { return Device(state_->device()); }

std::size_t Recording::launch_count() const { return state_->launch_count(); }

void Recording::replay() const { state_->replay(state_->device().current_queue()); }

void Recording::replay(const Queue& queue) const { state_->replay(detail::state_of(queue)); }

Recording capture(const Device& device, const std::function<void()>& body) {
  detail::refuse_in_capture("another capture");
  detail::Capture gathered{detail::state_of(device)};
  {
    const auto close = [](detail::Capture* /*capture*/) { detail::open_capture = nullptr; };
    const std::unique_ptr<detail::Capture, decltype(close)> opened(detail::open_capture = &gathered);
    body();
  }
  return Recording(std::make_shared<detail::RecordingState>(std::move(gathered)));
}

}  // namespace accy
