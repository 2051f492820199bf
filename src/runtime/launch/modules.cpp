// Keeps the modules used most recently, beside those that variants hold.
#include "runtime/launch/modules.hpp"

#include "jit/lru.hpp"
#include "jit/text.hpp"

namespace accy::detail {

Module::~Module() {
  if (code_) device_.retire(std::move(code_));
}

void Module::build(const jit::Blueprint& blueprint, const jit::Attributes& attributes, jit::Dump& dump) {
  const std::scoped_lock lock(mutex_);
  if (code_) return;
  jit::Driver& driver = device_.driver();
  code_ = driver.load(jit::compile(blueprint, driver.compiler(), attributes, dump));
}

std::shared_ptr<Module> find_module(DeviceState& device, const std::string& key) {
  static constinit std::mutex mutex;
  static auto& recent = *new jit::Lru<std::shared_ptr<Module>>(512);
  const std::scoped_lock lock(mutex);
  return recent.find_or_add(text(device.index(), ":", key), [&] { return std::make_shared<Module>(device); });
}

}  // namespace accy::detail
