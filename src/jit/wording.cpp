// None of this consults a locale.
#include "jit/wording.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include "jit/text.hpp"

namespace accy::detail {
namespace {

/// The bytes of the character that `rest` starts with, or 0 if that is malformed or a control character.
std::size_t printable_length(std::string_view rest) {
  const auto* first = reinterpret_cast<const llvm::UTF8*>(rest.data());
  if (llvm::isLegalUTF8Sequence(first, first + rest.size()) == 0) return 0;
  const bool is_control = first[0] < 0x20 || first[0] == 0x7f || (first[0] == 0xc2 && first[1] < 0xa0);
  return is_control ? 0 : llvm::getNumBytesForUTF8(first[0]);
}

/// `amount` in the largest of `units` that leaves it at least 1. Each is 1,000 of the one before.
std::string scaled(double amount, std::span<const std::string_view> units) {
  std::size_t unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.size(); ++unit) amount /= 1000;
  const bool is_count = unit == 0 && amount == std::floor(amount);
  const int decimals = is_count || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
  char digits[320];
  char* end = std::to_chars(digits, std::end(digits), amount, std::chars_format::fixed, decimals).ptr;
  return text(std::string_view(digits, end), " ", units[unit]);
}

}  // namespace

std::string printable(std::string_view name) {
  std::string out;
  while (!name.empty()) {
    const std::size_t length = printable_length(name);
    out += length != 0 ? name.substr(0, length) : "\xef\xbf\xbd";
    name.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

std::string identifier(std::string_view name) {
  std::string safe(name.substr(0, 64));
  std::ranges::replace_if(safe, [](char c) { return !llvm::isAlnum(c); }, '_');
  return safe;
}

std::string escape_markup(std::string_view name) {
  // Graphviz gives a backslash a meaning even in such labels.
  constexpr std::string_view special = "<>&\"'\\";
  std::string out;
  for (const char c : printable(name))
    out += special.find(c) != std::string_view::npos ? text("&#", int{c}, ";") : text(c);
  return out;
}

std::string_view trimmed(std::string_view words) { return llvm::StringRef(words).trim(); }

std::string without_case_or_spaces(std::string_view name) {
  std::string plain = llvm::StringRef(name).lower();
  std::erase_if(plain, llvm::isSpace);
  return plain;
}

std::string advice(std::string_view given, std::string_view nouns, std::span<const std::string> valid) {
  const auto distance = [&](const std::string& name) { return llvm::StringRef(name).edit_distance_insensitive(given); };
  // Of two that are as near, one with the same letters in another order is the likelier.
  const auto nearest = std::ranges::min_element(valid, {}, [&](const std::string& name) {
    return std::pair(distance(name), !std::ranges::is_permutation(name, given));
  });
  const bool is_close = nearest != valid.end() && distance(*nearest) <= 2 && distance(*nearest) < given.size();
  return text(is_close ? text("Did you mean ", *nearest, "? ") : "", "The ", nouns, " are ", llvm::join(valid, ", "));
}

std::string hexadecimal(std::uint64_t number) { return llvm::utohexstr(number, true, 16); }

std::string quantity(double amount, std::string_view unit) {
  constexpr std::string_view prefixes[] = {"", "k", "M", "G", "T", "P"};
  return std::string(trimmed(text(scaled(amount, prefixes), unit)));
}

std::string duration(double nanoseconds) {
  constexpr std::string_view units[] = {"ns", "us", "ms", "s"};
  return scaled(nanoseconds, units);
}

}  // namespace accy::detail
