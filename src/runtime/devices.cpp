// Finds devices by name and opens each on its first use.
#include <pthread.h>

#include <atomic>
#include <charconv>
#include <map>
#include <mutex>

#include <accy/runtime/device.hpp>

#include "jit/log.hpp"
#include "jit/process/float_mode.hpp"
#include "jit/process/gate.hpp"
#include "jit/settings.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"
#include "runtime/device_state.hpp"
#include "runtime/survey.hpp"

namespace accy {
namespace detail {
namespace {

/// Until then, the child of a `fork` may use any device.
constinit std::atomic<bool> has_sought_devices{false};

// The host is opened inside the JIT's gate, so not between these two.
void lock_for_fork() {
  if (DeviceState* host = opened_host.load()) host->lock();
}

void unlock_after_fork() {
  if (DeviceState* host = opened_host.load()) host->unlock();
}

void enter_child() {
  is_forked_child = has_sought_devices;
  unlock_after_fork();
}

[[gnu::constructor(jit::fork_takes_locks)]] void watch_for_fork() {
  pthread_atfork(lock_for_fork, unlock_after_fork, enter_child);
  jit::backends();  // Its statics have guards, which no child may find held.
}

std::string device_name(const jit::BackendFactory& factory, int ordinal) {
  return ordinal == 0 ? text(factory.name()) : text(factory.name(), ":", ordinal);
}

bool is_host(const jit::BackendFactory& factory) { return &factory == jit::backends().front(); }

int count_devices(jit::BackendFactory& factory) {
  jit::check_settings();
  has_sought_devices = true;
  if (is_forked_child && !is_host(factory)) refuse_after_fork(factory.name());
  // A driver's threads keep the mode of the one that started them, and in lavapipe they run the kernels.
  const jit::DefaultFloatMode mode;
  return factory.device_count();
}

DeviceState& open_device(jit::BackendFactory& factory, int ordinal) {
  if (is_host(factory)) return host_device();
  // `fork` does not take this lock: a driver may itself fork while it opens, and a child never comes here.
  static constinit std::mutex mutex;
  static auto& opened = *new std::map<std::string, DeviceState>;
  const std::string name = device_name(factory, ordinal);
  const std::lock_guard lock(mutex);
  if (const auto found = opened.find(name); found != opened.end()) return found->second;
  const jit::DefaultFloatMode mode;
  return opened.try_emplace(name, name, static_cast<int>(opened.size()) + 1, factory.open(ordinal)).first->second;
}

/// Opens the usable devices in the registry's order, until `wanted` accepts one. The others go in `skipped`.
template <class Predicate>
DeviceState* find_device(Predicate wanted, std::vector<SkippedDevice>& skipped) {
  for (jit::BackendFactory* factory : jit::backends()) {
    for (int ordinal = 0, count = 1; ordinal < count; ++ordinal) {
      try {
        count = count_devices(*factory);
        DeviceState& state = open_device(*factory, ordinal);
        if (wanted(state)) return &state;
      } catch (const Error& error) {
        if (is_host(*factory)) throw;
        jit::log("skipping ", device_name(*factory, ordinal), ": ", error.what());
        skipped.push_back({device_name(*factory, ordinal), error.what()});
      }
    }
  }
  return nullptr;
}

/// Negative unless all of `digits` is a number.
int parse_ordinal(std::string_view digits) {
  int ordinal = -1;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), ordinal).ptr;
  return end == digits.data() + digits.size() ? ordinal : -1;
}

DeviceState& open_named(std::string_view given) {
  const std::string name = without_case_or_spaces(given);
  const std::size_t colon = name.find(':');
  const int ordinal = colon == std::string::npos ? 0 : parse_ordinal(std::string_view(name).substr(colon + 1));
  std::vector<std::string> valid;
  for (jit::BackendFactory* factory : jit::backends()) {
    valid.emplace_back(factory->name());
    if (ordinal < 0 || factory->name() != name.substr(0, colon)) continue;
    const int count = count_devices(*factory);
    if (ordinal < count) return open_device(*factory, ordinal);
    fail(ErrorCode::device_unavailable, "there is no device \"", name, "\": this machine has ", count,
         " of that kind, ", count == 1 ? "called \"" : "and the last is \"", device_name(*factory, count - 1), "\"");
  }
  fail(ErrorCode::invalid_argument, "\"", printable(given), "\" is not a device name. ",
       advice(name.substr(0, colon), "names", valid), ", with :1, :2 and so on for further devices of a kind");
}

DeviceState& choose_default() {
  if (const std::string name = jit::setting(jit::Variable::device); !name.empty()) {
    try {
      return open_named(name);
    } catch (const Error& error) {
      fail(error.code(), "ACCY_DEVICE: ", error.what());
    }
  }
  // The registry lists back ends, and each its devices, with the most capable first.
  const auto is_gpu = [](DeviceState& state) { return !state.is_host() && !state.profile().emulated; };
  std::vector<SkippedDevice> skipped;
  DeviceState* gpu = find_device(is_gpu, skipped);
  return gpu != nullptr ? *gpu : host_device();
}

}  // namespace

void refuse_after_fork(std::string_view device_name) {
  fail(ErrorCode::device_unavailable, device_name,
       " cannot be used in the child of a fork: use the CPU there, or start a new program");
}

DeviceState& open_host() {
  const jit::InsideJit inside;
  jit::check_settings();
  has_sought_devices = true;
  jit::BackendFactory& factory = *jit::backends().front();
  auto state = std::make_unique<DeviceState>(device_name(factory, 0), 0, factory.open(0));
  DeviceState* first = nullptr;
  return opened_host.compare_exchange_strong(first, state.get()) ? *state.release() : *first;
}

DeviceState& default_device_state() {
  static constinit std::atomic<DeviceState*> chosen{nullptr};
  DeviceState* state = chosen.load(std::memory_order_acquire);
  if (state == nullptr || (is_forked_child && !state->is_host())) [[unlikely]] {
    state = &choose_default();
    chosen.store(state, std::memory_order_release);
  }
  return *state;
}

Survey survey_devices() {
  Survey survey;
  const auto add = [&](DeviceState& state) {
    survey.devices.emplace_back(state);
    return false;
  };
  find_device(add, survey.skipped);
  return survey;
}

jit::Rates rates_of(const Device& device) {
  const jit::InsideJit inside;
  return jit::rates_of(device.profile());
}

}  // namespace detail

std::vector<Device> devices() { return detail::survey_devices().devices; }

Device device(std::string_view name) { return Device(detail::open_named(name)); }

Device default_device() { return Device(detail::default_device_state()); }

}  // namespace accy
