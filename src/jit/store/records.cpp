// Tuning records, each in a JSON file of its own. docs/cache.md gives the format, which every later release must read.
#include <cstdint>
#include <limits>

#include "jit/store/documents.hpp"
#include "jit/store/store.hpp"

namespace accy::jit {
namespace {

/// Above any choice that can work, and low enough that a scheduler may multiply it by a count of cores.
constexpr std::int64_t largest_choice = 1 << 16;

TuningRecord record_in(const Json& document) {
  constexpr std::int64_t largest_exact = std::int64_t{1} << std::numeric_limits<double>::digits;
  TuningRecord record{.kernel = words(document, "kernel"),
                      .schedule = words(document, "schedule"),
                      .median_ns = number<double>(document, "median_ns", largest_exact),
                      .samples = number<std::int64_t>(document, "samples", largest_exact),
                      .date = words(document, "date")};
  const Json tuning = member(document, "tuning");
  if (!tuning.is_object()) throw Unusable("it has no \"tuning\" object");
  for (const auto& [name, choice] : tuned_numbers) record.tuning.*choice = number<int>(tuning, name, largest_choice);
  record.tuning.vendor = member(tuning, "vendor") == true;
  const Json streaming = member(tuning, "streaming");
  if (streaming.is_boolean()) {
    record.tuning.streaming = streaming.get<bool>();
  } else if (!streaming.is_null()) {
    throw Unusable("\"streaming\" is not true, false or null");
  }
  return record;
}

void forget_choices(Json& document) {
  Json& tuning = document["tuning"];
  for (const auto& [name, choice] : tuned_numbers) tuning.erase(name);
  for (const char* name : {"streaming", "vendor"}) tuning.erase(name);
}

}  // namespace

constinit const DocumentKind tuning_kind{"tuning record", ".json", [](const Json& document) { record_in(document); },
                                         forget_choices};

std::optional<TuningRecord> find_record(const RecordKey& key) {
  const auto document = find_document(tuning_kind, key);
  return document ? std::optional(record_in(*document)) : std::nullopt;
}

void save_record(const RecordKey& key, const TuningRecord& record) {
  Json tuning;
  for (const auto& [name, choice] : tuned_numbers) tuning[name] = record.tuning.*choice;
  tuning["streaming"] = record.tuning.streaming ? Json(*record.tuning.streaming) : Json();
  if (record.tuning.vendor) tuning["vendor"] = true;
  save_document(tuning_kind, key,
                {{"kernel", record.kernel},
                 {"tuning", tuning},
                 {"schedule", record.schedule},
                 {"median_ns", record.median_ns},
                 {"samples", record.samples},
                 {"date", record.date.empty() ? today() : record.date}});
}

}  // namespace accy::jit
