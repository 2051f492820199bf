// Cuts text into words with a regular expression, and then merges the bytes of each word pair by pair.
#include "tokenizer.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>
#include <stdexcept>

namespace gpt2 {
namespace {

constexpr std::string_view end_marker = "<|endoftext|>";

/// The files spell each byte as one visible character. Those that are not visible in Latin-1 are moved to U+0100 and
/// up.
std::vector<std::string> byte_spellings() {
  std::vector<std::string> spellings(256);
  int moved = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    const int code = visible ? byte : moved++;
    spellings[byte] = code < 0x80
                          ? std::string{static_cast<char>(code)}
                          : std::string{static_cast<char>(0xc0 | code >> 6), static_cast<char>(0x80 | (code & 0x3f))};
  }
  return spellings;
}

std::vector<std::string_view> words_of(std::string_view text) {
  constexpr std::string_view word = R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+)"
                                    R"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";
  const auto units = [](std::string_view chars) { return reinterpret_cast<PCRE2_SPTR>(chars.data()); };
  int error = 0;
  PCRE2_SIZE place = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> pattern(
      pcre2_compile(units(word), word.size(), PCRE2_UTF, &error, &place, nullptr), pcre2_code_free);
  if (!pattern) throw std::runtime_error("the tokenizer needs PCRE2 10.40 or later, with Unicode");
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  std::vector<std::string_view> words;
  for (std::size_t begin = 0; begin < text.size(); begin += words.back().size()) {
    // The first match checks the whole text. Any character starts some word.
    const std::uint32_t options = begin == 0 ? 0 : PCRE2_NO_UTF_CHECK;
    if (pcre2_match(pattern.get(), units(text), text.size(), begin, options, match.get(), nullptr) < 0)
      throw std::runtime_error("the text is not UTF-8");
    words.push_back(text.substr(begin, pcre2_get_ovector_pointer(match.get())[1] - begin));
  }
  return words;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& folder) {
  const auto vocabulary = read_vocabulary(folder / "vocab.json");
  const auto token_of = [&](const std::string& spelling) {
    const auto found = vocabulary.find(spelling);
    if (found == vocabulary.end()) throw std::runtime_error("vocab.json has no token \"" + spelling + '"');
    return found->second;
  };

  for (const std::string& spelling : byte_spellings()) {
    bytes_[token_of(spelling)] = {static_cast<char>(of_byte_.size())};
    of_byte_.push_back(token_of(spelling));
  }
  end_of_text_ = token_of(std::string(end_marker));
  bytes_[end_of_text_] = end_marker;

  std::ifstream merges = open(folder / "merges.txt");
  for (std::string left, right; merges >> left >> right;) {
    if (left == "#version:") {
      if (merges.peek() != '\n') std::getline(merges, right);
      continue;
    }
    const std::pair pair(token_of(left), token_of(right));
    const Token result = token_of(left + right);
    merges_.emplace(pair, Merge{merges_.size(), result});
    bytes_[result] = decode(pair.first) + decode(pair.second);
  }
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  std::vector<Token> tokens;
  while (true) {
    const std::size_t marker = text.find(end_marker);
    for (const std::string_view word : words_of(text.substr(0, marker))) append_word(word, tokens);
    if (marker == std::string_view::npos) return tokens;
    tokens.push_back(end_of_text_);
    text.remove_prefix(marker + end_marker.size());
  }
}

std::string Tokenizer::decode(Token token) const {
  const auto found = bytes_.find(token);
  if (found == bytes_.end()) throw std::runtime_error("the tokenizer has no token " + std::to_string(token));
  return found->second;
}

void Tokenizer::append_word(std::string_view word, std::vector<Token>& tokens) const {
  const std::ptrdiff_t first = std::ssize(tokens);
  for (const char byte : word) tokens.push_back(of_byte_[static_cast<unsigned char>(byte)]);
  while (true) {
    const Merge* best = nullptr;
    auto place = tokens.end();
    for (auto left = tokens.begin() + first; left + 1 < tokens.end(); ++left) {
      const auto found = merges_.find({left[0], left[1]});
      if (found == merges_.end() || (best != nullptr && best->rank <= found->second.rank)) continue;
      best = &found->second;
      place = left;
    }
    if (best == nullptr) return;
    *place = best->result;
    tokens.erase(place + 1);
  }
}

}  // namespace gpt2
