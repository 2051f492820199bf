// Names, reads and replaces documents, and never loses one that may be of value.
#include "jit/store/documents.hpp"

#include <ctime>
#include <vector>

#include "jit/store/digest.hpp"
#include "jit/store/folder.hpp"
#include "limits.hpp"

namespace accy::jit {
namespace {

using detail::text;

constexpr int format_version = 1;

/// Not `Unusable`: such a file is never replaced.
struct Newer : std::runtime_error {
  Newer() : std::runtime_error("a newer release of accy wrote it") {}
};

Json to_json(const RecordKey& key) {
  return {{"device", key.device}, {"driver", key.driver}, {"program", key.program}, {"size_class", key.size_class}};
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
  report_once(text("ignored ", records_folder(root), "/", name, ": ", failure.what()));
}

}  // namespace

std::string records_folder(const std::string& root) { return root + "/tuning"; }

/// The device is there for people, and the digest tells records apart.
std::string file_name(const DocumentKind& kind, const RecordKey& key) {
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
  return text(name, to_hex(digest_of({key.device, key.driver, key.program, key.size_class})).substr(0, 32),
              kind.suffix);
}

std::string print(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace); }

std::string file_contents(const Json& document) {
  std::string bytes = print(document) + "\n";
  if (bytes.size() > limits::record_bytes)
    throw BeyondLimit(text("a record would take more than ", limits::record_bytes, " bytes"));
  parse_json(bytes);
  return bytes;
}

std::string today() {
  const std::time_t now = std::time(nullptr);
  std::tm date{};
  gmtime_r(&now, &date);
  const auto two_digits = [](int number) { return text(number < 10 ? "0" : "", number); };
  return text(date.tm_year + 1900, "-", two_digits(date.tm_mon + 1), "-", two_digits(date.tm_mday));
}

Json member(const Json& object, const std::string& name) { return object.contains(name) ? object[name] : Json(); }

std::string words(const Json& object, const char* name) {
  const Json value = member(object, name);
  if (value.is_null()) return {};
  if (!value.is_string()) throw Unusable(text('"', name, "\" is not a string"));
  return value.get<std::string>();
}

Json parse_json(const std::string& bytes, int outer_levels) {
  // A parser with a callback searches an array after each object that it adds, so this pass keeps nothing.
  std::vector<int> members(limits::record_nesting + outer_levels + 2);
  const auto check_limits = [&](int depth, Json::parse_event_t event, Json& /*value*/) {
    if (depth > limits::record_nesting + outer_levels) throw BeyondLimit("it is nested too deeply");
    if (event == Json::parse_event_t::object_start) members[depth + 1] = 0;
    if (event == Json::parse_event_t::key && ++members[depth] > limits::record_members)
      throw BeyondLimit(text("an object has more than ", limits::record_members, " members"));
    return false;
  };
  Json document = Json::parse(bytes, check_limits, false);
  if (!document.is_discarded()) document = Json::parse(bytes, nullptr, false);
  if (document.is_discarded()) throw Unusable("it is cut short or is not JSON");
  return document;
}

void check_document(const Json& document, const DocumentKind& kind, const RecordKey& key) {
  if (member(document, "format") != text("accy ", kind.noun)) throw Unusable(text("it is not a ", kind.noun));
  const Json version = member(document, "version");
  if (version.is_number() && version.get<double>() > format_version) throw Newer();
  if (version != format_version) throw Unusable("it has no valid \"version\"");
  const Json expected = to_json(key);
  for (const auto& [name, value] : expected.items()) {
    if (print(member(member(document, "key"), name)) != print(value)) {
      throw Unusable(text("it is the record of another ", name));
    }
  }
  kind.check(document);
}

std::optional<Json> find_document(const DocumentKind& kind, const RecordKey& key) {
  const auto root = cache_root();
  if (!root) return std::nullopt;
  const std::string name = file_name(kind, key);
  bool has_folder = false;
  try {
    const auto folder = Folder::find(records_folder(*root), Contents::lasting);
    if (!folder) return std::nullopt;
    has_folder = true;
    const auto file = folder->open(name);
    if (!file) return std::nullopt;
    Json document = parse_json(file->read(limits::record_bytes));
    check_document(document, kind, key);
    return document;
  } catch (const std::exception& failure) {
    report_ignored(*root, has_folder ? name : "", failure);
    return std::nullopt;
  }
}

bool save_document(const DocumentKind& kind, const RecordKey& key, const Json& members) {
  const auto root = cache_root();
  if (!root) return false;
  const std::string name = file_name(kind, key);
  try {
    Json document{{"format", text("accy ", kind.noun)}, {"version", format_version}, {"key", to_json(key)}};
    keep_unknown_members(document, members);
    kind.check(document);  // What could not be read back must not replace what can.
    const Folder folder = Folder::make(records_folder(*root), Contents::lasting);
    std::string old;
    try {
      if (const auto file = folder.open(name)) {
        old = file->read(limits::record_bytes);
        Json earlier = parse_json(old);
        check_document(earlier, kind, key);
        if (kind.forget != nullptr) kind.forget(earlier);
        keep_unknown_members(document, earlier);
      }
    } catch (const Unusable&) {
      // It may be a record with a slip of the hand or the marks of a merge in it.
      if (!old.empty()) folder.publish(text(name, ".", to_hex(digest_of({old})).substr(0, 8), ".rejected"), old);
    } catch (const std::exception& failure) {
      report_ignored(*root, name, failure);  // Newer or unreadable, so not known to be worthless.
      return false;
    }
    folder.publish(name, file_contents(document));
    return true;
  } catch (const std::exception& failure) {
    report_unwritable(*root, failure);
    return false;
  }
}

}  // namespace accy::jit
