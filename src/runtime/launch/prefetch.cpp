// Walks the habits of sites. Modules are named by content, so their kernels need not have been called yet.
#include "runtime/launch/prefetch.hpp"

#include <algorithm>
#include <vector>

#include "jit/log.hpp"
#include "jit/lru.hpp"
#include "jit/store/store.hpp"
#include "runtime/launch/modules.hpp"

namespace accy::detail {
namespace {

constexpr std::size_t longest_walk = 64;

}  // namespace

void prefetch_from(DeviceState& device, const jit::Digest& site) try {
  // Only the background thread comes here. Each site of a cycle would otherwise walk all of it again.
  static auto& visited = *new jit::Lru<bool>(1024);
  std::vector<jit::Digest> walk{site};
  for (std::size_t next = 0; next < walk.size() && next < longest_walk; ++next) {
    const std::string name = text(device.index(), ":", jit::bytes_of(walk[next]));
    if (std::exchange(visited.find_or_add(name, [] { return false; }), true)) continue;
    const std::optional<jit::Habit> habit = jit::load_habit(walk[next]);
    if (!habit) continue;
    for (const jit::Digest& code : habit->code) find_module(device, code)->prefetch();
    walk.insert(walk.end(), habit->successors.begin(), habit->successors.end());
  }
} catch (const std::exception& error) {
  jit::log("prefetching on ", device.name(), " stopped: ", error.what());
}

}  // namespace accy::detail
