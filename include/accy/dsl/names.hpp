// The names of a kernel and its parameters, which serve only in messages and descriptors.
#pragma once

#include <cstddef>
#include <string_view>

namespace accy::detail {

/// A string literal as a template argument.
template <std::size_t Size>
struct Spelling {
  constexpr Spelling(const char (&literal)[Size]) {
    for (std::size_t k = 0; k < Size; ++k) letters[k] = literal[k];
  }
  [[nodiscard]] constexpr std::string_view view() const { return {letters, Size - 1}; }

  char letters[Size]{};
};

/// The prefix with each number below 32, for things that their author has not named. Later ones get the prefix alone.
template <Spelling Prefix>
class NumberedNames {
 public:
  constexpr NumberedNames() {
    for (std::size_t number = 0; number < count; ++number) {
      char* next = letters_[number];
      for (std::size_t k = 0; k < prefix_size; ++k) *next++ = Prefix.letters[k];
      if (number >= 10) *next++ = static_cast<char>('0' + number / 10);
      *next = static_cast<char>('0' + number % 10);
    }
  }

  constexpr std::string_view operator[](std::size_t number) const {
    return number < count ? std::string_view(letters_[number], prefix_size + (number < 10 ? 1 : 2)) : Prefix.view();
  }

 private:
  static constexpr std::size_t count = 32;
  static constexpr std::size_t prefix_size = Prefix.view().size();

  char letters_[count][prefix_size + 2]{};
};

inline constexpr NumberedNames<"arg"> argument_names;
inline constexpr NumberedNames<"result"> result_names;

/// Reads `name` or `name(a, b)`. Uses indices, since `string_view::find` is not constant under g++'s sanitizers.
class NameReader {
 public:
  constexpr explicit NameReader(std::string_view spelling) : text_(spelling) {
    kernel_ = read_until('(');
    has_list_ = position_ < text_.size();
    if (!has_list_) return;
    text_ = trimmed(text_.substr(position_ + 1));
    valid_ = !text_.empty() && text_.back() == ')';
    if (valid_) text_ = trimmed(text_.substr(0, text_.size() - 1));
    position_ = 0;
  }

  [[nodiscard]] constexpr std::string_view kernel() const { return kernel_; }

  constexpr std::string_view next_parameter() {
    if (!has_list_) return argument_names[count_++];
    if (count_++ > 0) ++position_;
    const std::string_view name = read_until(',');
    valid_ = valid_ && !name.empty();
    return name;
  }

  /// Whether the text was well formed and had as many names as were taken.
  [[nodiscard]] constexpr bool matched() const { return valid_ && position_ == text_.size(); }

 private:
  static constexpr std::string_view trimmed(std::string_view part) {
    while (!part.empty() && part.front() == ' ') part.remove_prefix(1);
    while (!part.empty() && part.back() == ' ') part.remove_suffix(1);
    return part;
  }

  constexpr std::string_view read_until(char end) {
    const std::size_t begin = position_;
    while (position_ < text_.size() && text_[position_] != end) ++position_;
    return begin < position_ ? trimmed(text_.substr(begin, position_ - begin)) : std::string_view{};
  }

  std::string_view text_;
  std::string_view kernel_;
  std::size_t position_ = 0;
  std::size_t count_ = 0;
  bool has_list_ = false;
  bool valid_ = true;
};

}  // namespace accy::detail
