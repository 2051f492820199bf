// The documents that hold measurements and rates. docs/cache.md gives the formats, which every later release must read.
#include "jit/store/measurements.hpp"

#include <charconv>
#include <utility>

#include "jit/store/documents.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"

namespace accy::jit {
namespace {

using detail::text;

constexpr std::int64_t largest_amount = std::int64_t{1} << 62;

constexpr std::pair<const char*, double Cost::*> cost_members[] = {{"launches", &Cost::launches},
                                                                   {"bytes", &Cost::bytes},
                                                                   {"operations", &Cost::operations},
                                                                   {"narrow_operations", &Cost::narrow_operations}};

constexpr std::pair<const char*, double Rates::*> rate_members[] = {
    {"launch_ns", &Rates::launch_ns},
    {"bytes_per_second", &Rates::bytes_per_second},
    {"operations_per_second", &Rates::operations_per_second},
    {"narrow_operations_per_second", &Rates::narrow_operations_per_second},
    {"transfer_ns", &Rates::transfer_ns},
    {"upload_bytes_per_second", &Rates::upload_bytes_per_second},
    {"download_bytes_per_second", &Rates::download_bytes_per_second}};

Measurement measurement_in(const Json& source) {
  Measurement measurement{.median_ns = number<double>(source, "median_ns", largest_amount),
                          .samples = number<std::int64_t>(source, "samples", largest_amount)};
  const std::string digits = words(source, "revision");
  const char* const end = std::from_chars(digits.data(), digits.data() + digits.size(), measurement.revision, 16).ptr;
  if (digits.size() != 16 || end != digits.data() + 16) throw Unusable("\"revision\" is not 16 hexadecimal digits");
  if (measurement.median_ns == 0) throw Unusable("a source has no \"median_ns\"");
  if (!member(source, "agrees").is_boolean()) throw Unusable("\"agrees\" is not true or false");
  measurement.agrees = source["agrees"].get<bool>();
  for (const auto& [name, field] : cost_members) measurement.cost.*field = number<double>(source, name, largest_amount);
  return measurement;
}

Measurements measurements_in(const Json& document) {
  const Json sources = member(document, "sources");
  if (!sources.is_object()) throw Unusable("it has no \"sources\" object");
  Measurements measurements;
  for (const auto& [name, source] : sources.items()) measurements[name] = measurement_in(source);
  return measurements;
}

Rates rates_in(const Json& document) {
  const Json stored = member(document, "rates");
  if (!stored.is_object()) throw Unusable("it has no \"rates\" object");
  Rates rates;
  for (const auto& [name, field] : rate_members) rates.*field = number<double>(stored, name, largest_amount);
  return rates;
}

}  // namespace

constinit const DocumentKind measurement_kind{"measurement", ".measured.json",
                                              [](const Json& document) { measurements_in(document); }};
constinit const DocumentKind rates_kind{"rate record", ".rates.json", [](const Json& document) { rates_in(document); }};

RecordKey measurement_key(const DeviceProfile& profile, std::string program, std::string size_class) {
  return {detail::printable(text(profile.identity, ", ", profile.compute_units, " x ", profile.architecture)),
          detail::printable(profile.driver), std::move(program), std::move(size_class)};
}

Measurements find_measurements(const RecordKey& key) {
  const auto document = find_document(measurement_kind, key);
  return document ? measurements_in(*document) : Measurements{};
}

void save_measurements(const RecordKey& key, const std::string& kernel, const Measurements& measurements) {
  Json sources = Json::object();
  for (const auto& [name, measurement] : measurements) {
    Json& source = sources[name] = {{"revision", detail::hexadecimal(measurement.revision)},
                                    {"median_ns", measurement.median_ns},
                                    {"samples", measurement.samples},
                                    {"agrees", measurement.agrees}};
    for (const auto& [member, field] : cost_members) source[member] = measurement.cost.*field;
    source["date"] = today();
  }
  save_document(measurement_kind, key, {{"kernel", kernel}, {"sources", sources}});
}

std::optional<Rates> find_rates(const RecordKey& key) {
  const auto document = find_document(rates_kind, key);
  return document ? std::optional(rates_in(*document)) : std::nullopt;
}

void save_rates(const RecordKey& key, const Rates& rates) {
  Json stored;
  for (const auto& [name, field] : rate_members) stored[name] = rates.*field;
  save_document(rates_kind, key, {{"rates", stored}, {"date", today()}});
}

}  // namespace accy::jit
