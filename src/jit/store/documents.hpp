// The lasting part of the cache: versioned JSON files in `tuning/`, one for each kind and key.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include <nlohmann/json.hpp>

#include "jit/store/record_key.hpp"
#include "jit/text.hpp"

namespace accy::jit {

using Json = nlohmann::ordered_json;

/// What is wrong with a file's contents.
struct Unusable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct BeyondLimit : Unusable {
  using Unusable::Unusable;
};

struct DocumentKind {
  std::string_view noun;  ///< After "accy ", the document's `format`.
  std::string_view suffix;
  void (*check)(const Json& document);  ///< Throws `Unusable`.
  /// Takes from a checked document that is being replaced the members whose absence from the new one has a meaning.
  void (*forget)(Json& document) = nullptr;
};

extern const DocumentKind tuning_kind;
extern const DocumentKind measurement_kind;
extern const DocumentKind rates_kind;

/// These two do not throw: a failure is logged. What is found has passed its kind's check.
std::optional<Json> find_document(const DocumentKind& kind, const RecordKey& key);
/// Puts the format, version and key before `members`, and keeps the members that only the earlier file has.
bool save_document(const DocumentKind& kind, const RecordKey& key, const Json& members);

std::string records_folder(const std::string& root);
std::string file_name(const DocumentKind& kind, const RecordKey& key);
/// Throws `Unusable`. The records in the text lie that many levels down.
Json parse_json(const std::string& bytes, int outer_levels = 0);
/// Throws `Unusable`, or something else for a document of a later release.
void check_document(const Json& document, const DocumentKind& kind, const RecordKey& key);
/// Drivers and users may give names that are not UTF-8.
std::string print(const Json& json);
/// What the document's file holds. Throws `BeyondLimit` if that could not be read back.
std::string file_contents(const Json& document);

/// YYYY-MM-DD in UTC.
std::string today();

/// Null where there is no such member.
Json member(const Json& object, const std::string& name);
/// These two give nothing, or 0, for a missing member.
std::string words(const Json& object, const char* name);

template <class Number>
Number number(const Json& object, const char* name, std::int64_t largest) {
  constexpr bool whole = std::is_integral_v<Number>;
  const Json value = member(object, name);
  if (value.is_null()) return 0;
  const double real = value.is_number() ? value.get<double>() : -1;
  if (!(real >= 0 && real <= static_cast<double>(largest)) || static_cast<double>(static_cast<Number>(real)) != real) {
    throw Unusable(detail::text('"', name, "\" is not a ", whole ? "whole " : "", "number from 0 to ", largest));
  }
  return static_cast<Number>(real);
}

}  // namespace accy::jit
