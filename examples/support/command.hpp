// What the applications' command lines have in common.
#pragma once

#include <charconv>
#include <cstdio>
#include <exception>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

using Arguments = std::span<const std::string_view>;

/// The whole of `text` as a number from `least` to `most`.
template <class T>
T parse(std::string_view what, std::string_view text, T least, T most) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= least && value <= most)) {
    const auto spelled = [](T number) {
      char digits[32];
      return std::string(digits, std::to_chars(digits, digits + sizeof digits, number).ptr);
    };
    throw std::runtime_error(std::string(what) + " must be a number from " + spelled(least) + " to " + spelled(most) +
                             ", not \"" + std::string(text) + '"');
  }
  return value;
}

/// An argument `name=value`, or a bare `name`.
struct Setting {
  explicit Setting(std::string_view argument)
      : name(argument.substr(0, argument.find('='))),
        value(name.size() < argument.size() ? argument.substr(name.size() + 1) : "") {}

  template <class T>
  [[nodiscard]] T number(T least, T most) const {
    return parse(name, value, least, most);
  }
  [[noreturn]] void refuse() const {
    throw std::runtime_error("there is no \"" + std::string(name) + "\"; see --help");
  }

  std::string_view name;
  std::string_view value;
};

/// The exit status: 0, or 1 after printing the error that `run` throws, or 2 if it has too few arguments.
inline int run_command(int count, char** words, std::size_t required, const char* usage, void (*run)(Arguments)) {
  const std::vector<std::string_view> arguments(words + 1, words + count);
  const bool asks = !arguments.empty() && arguments[0] == "--help";
  if (asks || arguments.size() < required) {
    std::fputs(usage, asks ? stdout : stderr);
    return asks ? 0 : 2;
  }
  try {
    run(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", words[0], error.what());
    return 1;
  }
}
