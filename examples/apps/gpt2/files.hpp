// Reads the files in which Hugging Face publishes a GPT-2 model.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace gpt2 {

using Token = std::int32_t;

struct Config {
  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t width = 0;
  std::int64_t inner_width = 0;
  std::int64_t context = 0;  ///< The most tokens in one text.
  std::int64_t vocabulary = 0;
  float epsilon = 0;
};

/// Throws if the file cannot be opened.
std::ifstream open(const std::filesystem::path& file);
Config read_config(const std::filesystem::path& file);
std::unordered_map<std::string, Token> read_vocabulary(const std::filesystem::path& file);

/// A safetensors file: the length of a JSON table in 8 bytes, that table, and the arrays that it lists.
class Checkpoint {
 public:
  explicit Checkpoint(std::filesystem::path file);

  /// Throws unless there is an array of `float` with that name and shape.
  std::vector<float> read(const std::string& name, const std::vector<std::int64_t>& shape);

 private:
  struct Entry {
    std::string dtype;
    std::vector<std::int64_t> shape;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  std::filesystem::path file_;
  std::ifstream stream_;
  std::uint64_t data_start_ = 0;
  std::uint64_t data_bytes_ = 0;
  std::map<std::string, Entry> entries_;
};

}  // namespace gpt2
