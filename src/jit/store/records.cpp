// Tuning records, each in a JSON file of its own. docs/cache.md gives the format, which every later release must read.
#include <algorithm>
#include <array>
#include <cstdint>
#include <ctime>
#include <limits>
#include <stdexcept>
#include <utility>

#include <nlohmann/json.hpp>

#include "jit/store/folder.hpp"
#include "jit/store/store.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

using detail::text;
using Json = nlohmann::ordered_json;

constexpr std::string_view format_name = "accy tuning record";
constexpr int format_version = 1;
constexpr std::size_t largest_file = 1 << 16;
/// Copying and printing JSON recurse.
constexpr int deepest_nesting = 32;
/// Above any choice that can work, and low enough that a scheduler may multiply it by a count of cores.
constexpr std::int64_t largest_choice = 1 << 16;

constexpr std::array<std::pair<const char*, int Tuning::*>, 5> choices{{{"threads", &Tuning::threads},
                                                                        {"lanes", &Tuning::lanes},
                                                                        {"unroll", &Tuning::unroll},
                                                                        {"tile", &Tuning::tile},
                                                                        {"waves", &Tuning::waves}}};

/// What is wrong with a file's contents.
struct Unusable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Not `Unusable`: such a file is never replaced.
struct Newer : std::runtime_error {
  Newer() : std::runtime_error("a newer release of accy wrote it") {}
};

std::string folder_in(const std::string& root) { return root + "/tuning"; }

/// The device is there for people, and the digest tells records apart.
std::string file_name(const RecordKey& key) {
  std::string name;
  for (const char c : key.device.substr(0, 48)) {
    if (c >= 'A' && c <= 'Z') {
      name += static_cast<char>(c - 'A' + 'a');
    } else if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      name += c;
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  if (!name.empty() && name.back() != '-') name += '-';
  return text(name, to_hex(digest_of({key.device, key.driver, key.program, key.size_class})).substr(0, 32), ".json");
}

/// Drivers and users may give names that are not UTF-8.
std::string print(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace); }

std::string today() {
  const std::time_t now = std::time(nullptr);
  std::tm date{};
  gmtime_r(&now, &date);
  const auto two_digits = [](int number) { return text(number < 10 ? "0" : "", number); };
  return text(date.tm_year + 1900, "-", two_digits(date.tm_mon + 1), "-", two_digits(date.tm_mday));
}

Json to_json(const RecordKey& key) {
  return {{"device", key.device}, {"driver", key.driver}, {"program", key.program}, {"size_class", key.size_class}};
}

Json to_json(const RecordKey& key, const TuningRecord& record) {
  Json tuning;
  for (const auto& [name, choice] : choices) tuning[name] = record.tuning.*choice;
  tuning["streaming"] = record.tuning.streaming ? Json(*record.tuning.streaming) : Json();
  return {{"format", format_name},
          {"version", format_version},
          {"key", to_json(key)},
          {"kernel", record.kernel},
          {"tuning", tuning},
          {"schedule", record.schedule},
          {"median_ns", record.median_ns},
          {"samples", record.samples},
          {"date", record.date.empty() ? today() : record.date}};
}

/// Null where there is no such member.
Json member(const Json& object, const std::string& name) { return object.contains(name) ? object[name] : Json(); }

std::string words(const Json& object, const char* name) {
  const Json value = member(object, name);
  if (value.is_null()) return {};
  if (!value.is_string()) throw Unusable(text('"', name, "\" is not a string"));
  return value.get<std::string>();
}

template <class Number>
Number number(const Json& object, const char* name, std::int64_t largest) {
  constexpr bool whole = std::is_integral_v<Number>;
  const Json value = member(object, name);
  if (value.is_null()) return 0;
  const double real = value.is_number() ? value.get<double>() : -1;
  if (!(real >= 0 && real <= static_cast<double>(largest)) || static_cast<double>(static_cast<Number>(real)) != real) {
    throw Unusable(text('"', name, "\" is not a ", whole ? "whole " : "", "number from 0 to ", largest));
  }
  return static_cast<Number>(real);
}

/// The document in a file, if that is a record of this version for `key`.
Json parse(const std::string& bytes, const RecordKey& key) {
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > deepest_nesting) throw Unusable("it is nested too deeply");
    return true;
  };
  Json document = Json::parse(bytes, limit_depth, false);
  if (document.is_discarded()) throw Unusable("it is cut short or is not JSON");
  if (member(document, "format") != format_name) throw Unusable("it is not a tuning record");
  const Json version = member(document, "version");
  if (version.is_number() && version.get<double>() > format_version) throw Newer();
  if (version != format_version) throw Unusable("it has no valid \"version\"");
  const Json expected = to_json(key);
  for (const auto& [name, value] : expected.items()) {
    if (print(member(member(document, "key"), name)) != print(value)) {
      throw Unusable(text("it is the record of another ", name));
    }
  }
  return document;
}

TuningRecord record_in(const Json& document) {
  constexpr std::int64_t largest_exact = std::int64_t{1} << std::numeric_limits<double>::digits;
  TuningRecord record{.kernel = words(document, "kernel"),
                      .schedule = words(document, "schedule"),
                      .median_ns = number<double>(document, "median_ns", largest_exact),
                      .samples = number<std::int64_t>(document, "samples", largest_exact),
                      .date = words(document, "date")};
  const Json tuning = member(document, "tuning");
  if (!tuning.is_object()) throw Unusable("it has no \"tuning\" object");
  for (const auto& [name, choice] : choices) record.tuning.*choice = number<int>(tuning, name, largest_choice);
  const Json streaming = member(tuning, "streaming");
  if (streaming.is_boolean()) {
    record.tuning.streaming = streaming.get<bool>();
  } else if (!streaming.is_null()) {
    throw Unusable("\"streaming\" is not true, false or null");
  }
  return record;
}

/// Appends, at every depth, the members that only `old` has.
void keep_unknown_members(Json& fresh, const Json& old) {
  if (!fresh.is_object() || !old.is_object()) return;
  for (const auto& [name, value] : old.items()) {
    if (fresh.contains(name)) {
      keep_unknown_members(fresh[name], value);
    } else {
      fresh[name] = value;
    }
  }
}

void report_ignored(const std::string& root, const std::string& name, const std::exception& failure) {
  report_once(text("ignored ", folder_in(root), "/", name, ": ", failure.what()));
}

}  // namespace

std::optional<TuningRecord> find_record(const RecordKey& key) {
  const auto root = cache_root();
  if (!root) return std::nullopt;
  const std::string name = file_name(key);
  bool has_folder = false;
  try {
    const auto folder = Folder::find(folder_in(*root), Contents::lasting);
    if (!folder) return std::nullopt;
    has_folder = true;
    const auto file = folder->open(name);
    if (!file) return std::nullopt;
    return record_in(parse(file->read(largest_file), key));
  } catch (const std::exception& failure) {
    report_ignored(*root, has_folder ? name : "", failure);
    return std::nullopt;
  }
}

void save_record(const RecordKey& key, const TuningRecord& record) {
  const auto root = cache_root();
  if (!root) return;
  const std::string name = file_name(key);
  try {
    Json document = to_json(key, record);
    record_in(document);  // What could not be read back must not replace what can.
    const Folder folder = Folder::make(folder_in(*root), Contents::lasting);
    std::string old;
    try {
      if (const auto file = folder.open(name)) {
        old = file->read(largest_file);
        const Json earlier = parse(old, key);
        record_in(earlier);
        keep_unknown_members(document, earlier);
      }
    } catch (const Unusable&) {
      // It may be a record with a slip of the hand or the marks of a merge in it.
      if (!old.empty()) folder.publish(text(name, ".", to_hex(digest_of({old})).substr(0, 8), ".rejected"), old);
    } catch (const std::exception& failure) {
      return report_ignored(*root, name, failure);  // Newer or unreadable, so not known to be worthless.
    }
    const std::string bytes = print(document) + "\n";
    if (bytes.size() > largest_file) throw std::runtime_error("a tuning record is too large");
    folder.publish(name, bytes);
  } catch (const std::exception& failure) {
    report_unwritable(*root, failure);
  }
}

}  // namespace accy::jit
