// What `accy cache` does to the cache. Unlike a launch's use of it, a failure here throws an `Error`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <accy/export.hpp>

namespace accy::detail {

struct CacheContents {
  std::optional<std::string> folder{};  ///< Nothing when the cache is off.
  std::int64_t code_entries = 0;
  std::int64_t code_bytes = 0;
  std::int64_t capacity_bytes = 0;
  std::int64_t tuning_records = 0;
  std::int64_t measurements = 0;       ///< With the records of devices' rates.
  std::vector<std::string> ignored{};  ///< Files among the records that this release cannot use, each with the reason.
};

ACCY_EXPORT CacheContents cache_contents();

/// Deletes this user's code and, if asked, the records that this release can read.
ACCY_EXPORT void clear_cache(bool with_records);

/// All records as one JSON document. Code stays behind: it is valid for one build, and would have to be trusted.
ACCY_EXPORT std::string export_records();

struct Imported {
  std::int64_t added = 0;
  std::int64_t kept = 0;  ///< Those for which the cache already had one.
};

/// Writes nothing unless all of `bundle` is valid.
ACCY_EXPORT Imported import_records(const std::string& bundle, bool replace);

}  // namespace accy::detail
