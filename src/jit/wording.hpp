// Text for people: names that are safe to show, advice on mistyped ones, and rounded quantities.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <accy/export.hpp>

namespace accy::detail {

/// Valid UTF-8 on one line: control characters and stray bytes become U+FFFD.
ACCY_EXPORT std::string printable(std::string_view name);

/// At most 64 letters, digits and underscores, which mean nothing to a file system or a compiler.
std::string identifier(std::string_view name);

/// Printable, and plain text in HTML and in Graphviz's labels of that kind.
ACCY_EXPORT std::string escape_markup(std::string_view name);

/// Without the white space around it.
ACCY_EXPORT std::string_view trimmed(std::string_view words);
ACCY_EXPORT std::string without_case_or_spaces(std::string_view name);

/// `Did you mean X? ` if one of `valid` is close to `given`, and then `The NOUNS are X, Y, Z`.
ACCY_EXPORT std::string advice(std::string_view given, std::string_view nouns, std::span<const std::string> valid);

/// 16 digits.
ACCY_EXPORT std::string hexadecimal(std::uint64_t number);
/// Three significant digits and a prefix, as in `12.6 MB`.
ACCY_EXPORT std::string quantity(double amount, std::string_view unit);
/// The same for a time, as in `4.21 us`.
ACCY_EXPORT std::string duration(double nanoseconds);

}  // namespace accy::detail
