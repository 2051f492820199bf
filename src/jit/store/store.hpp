// What the JIT keeps on disk, in the folder that `ACCY_CACHE_DIR` names.
//
// Nothing here throws. What cannot be read counts as absent and what cannot be written is lost, each with one line in
// the log. Any thread may call anything, and any number of processes may share the folder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "jit/backend.hpp"
#include "jit/store/assumptions.hpp"
#include "jit/store/digest.hpp"
#include "jit/store/record_key.hpp"

namespace accy::jit {

/// `key` covers everything that can change the code.
std::optional<Binary> load_code(const Digest& key);
void save_code(const Digest& key, const Binary& binary);

/// What an earlier run learned at one site: a kernel on a device, at one layout and size class. Like code, it is a
/// cache that may be dropped.
struct Habit {
  std::vector<Assumptions> kept;
  std::vector<Assumptions> dropped;
  std::vector<Digest> code;        ///< Of the generic variant and the kept ones.
  std::vector<Digest> successors;  ///< The sites that were predicted to run next.
};

std::optional<Habit> load_habit(const Digest& site);
void save_habit(const Digest& site, const Habit& habit);

/// The schedule that measured best. These are users' data, which every later release opens.
struct TuningRecord {
  std::string kernel;  ///< Its name, for people.
  Tuning tuning{};
  std::string schedule;  ///< The schedule that the tuning gave, in words.
  double median_ns = 0;
  std::int64_t samples = 0;
  std::string date;  ///< YYYY-MM-DD in UTC; `save_record` fills in an empty one.
};

std::optional<TuningRecord> find_record(const RecordKey& key);
void save_record(const RecordKey& key, const TuningRecord& record);

}  // namespace accy::jit
