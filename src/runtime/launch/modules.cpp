// Gets code from memory, the disk or a compiler, and keeps the modules used most recently.
#include "runtime/launch/modules.hpp"

#include <optional>
#include <set>

#include "jit/log.hpp"
#include "jit/lru.hpp"
#include "jit/process/exit.hpp"
#include "jit/store/store.hpp"
#include "runtime/storage.hpp"

namespace accy::detail {
namespace {

/// Beside those that variants hold.
constexpr std::size_t most_modules = 512;

enum class Tool : std::uint8_t { compiler, loader, library };

/// Compilation must end before the exit hooks that a tool has registered by its first use.
void note_used(const DeviceState& device, Tool tool) {
  static constinit std::mutex mutex;
  static auto& seen = *new std::set<std::pair<const DeviceState*, Tool>>;
  const std::scoped_lock lock(mutex);
  if (seen.emplace(&device, tool).second) jit::add_exit_hook();
}

std::optional<jit::InsideGpuTools> enter_tools(const DeviceState& device) {
  if (device.is_host()) return std::nullopt;
  return std::optional<jit::InsideGpuTools>(std::in_place, device.name());
}

/// Code takes device memory too, which the pools may be holding.
template <class Load>
std::unique_ptr<jit::Code> with_room(DeviceState& device, const Load& load) {
  try {
    return load();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
  }
  make_room(device, Whose::accys);
  return load();
}

}  // namespace

Module::~Module() {
  if (code_) device_.retire(std::move(code_));
}

bool Module::load_from_disk() {
  const std::optional<jit::Binary> binary = jit::load_code(key);
  if (!binary) return false;
  try {
    code_ = device_.driver().load(*binary);
    note_used(device_, Tool::loader);
  } catch (const Error& error) {
    jit::log("cached code ", jit::to_hex(key), " does not load, and will be built again: ", error.what());
  }
  return code_ != nullptr;
}

Origin Module::build(const jit::Blueprint& blueprint, const jit::Attributes& attributes, jit::Dump& dump) {
  const std::scoped_lock lock(mutex_);
  if (code_) return std::exchange(awaits_first_use_, false) ? Origin::prefetched : Origin::memory;
  jit::Driver& driver = device_.driver();
  const auto inside = enter_tools(device_);
  if (const auto& call = blueprint.schedule.library) {
    code_ = with_room(device_, [&] { return driver.prepare(call->product); });
    note_used(device_, Tool::library);
    return Origin::memory;
  }
  if (!dump.enabled() && load_from_disk()) return Origin::disk;
  const jit::Binary binary = jit::compile(blueprint, driver.compiler(), attributes, dump);
  code_ = with_room(device_, [&] { return driver.load(binary); });
  note_used(device_, Tool::compiler);
  jit::save_code(key, binary);
  return Origin::compiler;
}

void Module::prefetch() {
  const std::scoped_lock lock(mutex_);
  const auto inside = enter_tools(device_);
  if (!code_) awaits_first_use_ = load_from_disk();
}

jit::Digest module_key(DeviceState& device, const jit::TargetProfile& target, std::string_view blueprint_key) {
  jit::Attributes attributes;
  write_target(target, attributes);
  std::string built_for;
  for (const auto& [name, value] : attributes) built_for += text(name, "=", value, "\n");
  const DeviceProfile& profile = device.profile();
  return jit::digest_of({jit::build_identity(), device.driver().compiler().identity(), profile.identity, profile.driver,
                         built_for, blueprint_key});
}

std::shared_ptr<Module> find_module(DeviceState& device, const jit::Digest& key) {
  static constinit std::mutex mutex;
  static auto& recent = *new jit::Lru<std::shared_ptr<Module>>(most_modules);
  const std::scoped_lock lock(mutex);
  return recent.find_or_add(text(device.index(), ":", jit::bytes_of(key)),
                            [&] { return std::make_shared<Module>(device, key); });
}

}  // namespace accy::detail
