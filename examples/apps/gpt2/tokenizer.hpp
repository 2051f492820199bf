// Turns text into GPT-2's tokens and back, by byte-pair encoding.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "files.hpp"

namespace gpt2 {

class Tokenizer {
 public:
  /// Reads `vocab.json` and `merges.txt`.
  explicit Tokenizer(const std::filesystem::path& folder);

  /// Throws unless the text is UTF-8.
  [[nodiscard]] std::vector<Token> encode(std::string_view text) const;
  /// The token's bytes, which may be only part of a character.
  [[nodiscard]] std::string decode(Token token) const;
  [[nodiscard]] Token end_of_text() const { return end_of_text_; }

 private:
  struct Merge {
    std::size_t rank;  ///< The lowest goes first.
    Token result;
  };

  void append_word(std::string_view word, std::vector<Token>& tokens) const;

  std::vector<Token> of_byte_;
  std::unordered_map<Token, std::string> bytes_;
  std::map<std::pair<Token, Token>, Merge> merges_;
  Token end_of_text_ = 0;
};

}  // namespace gpt2
