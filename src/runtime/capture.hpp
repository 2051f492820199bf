// What a thread gathers while it is inside `capture`.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "jit/commands.hpp"
#include "runtime/storage.hpp"

namespace accy::detail {

struct Variant;

struct Capture {
  struct Use {
    StorageHandle storage;
    bool writes = false;
  };

  /// Keeps the storage for the replays. Refuses one of another device.
  void hold(Storage& storage, bool writes);
  /// Memory for a result or for temporaries, with one reference. It may be what an earlier command has finished with.
  [[nodiscard]] Storage* allocate(QueueState& queue, std::size_t bytes);
  /// Where a kernel reports a fault. All launches share one record, which is followed by one that stays clear.
  [[nodiscard]] jit::Address fault_record(QueueState& queue, const std::string& kernel);
  void check_device(const DeviceState& other) const;

  DeviceState& device;
  std::vector<jit::Command> commands{};
  std::set<std::shared_ptr<const Variant>> code{};
  std::map<Storage*, Use> uses{};
  std::multimap<std::size_t, Storage*> allocated{};  ///< By the bytes that were asked for.
  jit::Address faults = 0;                           ///< 0 when no launch may fault.
  std::set<std::string> faulting_kernels{};
};

inline constinit thread_local Capture* open_capture = nullptr;

/// Throws if this thread is inside `capture`. `action` is the subject of a sentence.
void refuse_in_capture(std::string_view action);

}  // namespace accy::detail
