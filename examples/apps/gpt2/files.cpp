// The JSON and safetensors formats.
#include "files.hpp"

#include <bit>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

namespace gpt2 {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

[[noreturn]] void refuse(const std::filesystem::path& file, const std::string& why) {
  throw std::runtime_error(file.string() + ": " + why);
}

std::string spelled(const std::vector<std::int64_t>& shape) { return json(shape).dump(); }

}  // namespace

std::ifstream open(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) refuse(file, "cannot be opened");
  return stream;
}

Config read_config(const std::filesystem::path& file) try {
  json settings = json::parse(open(file));
  const json usual = {{"model_type", "gpt2"},
                      {"activation_function", "gelu_new"},
                      {"scale_attn_weights", true},
                      {"scale_attn_by_inverse_layer_idx", false},
                      {"tie_word_embeddings", true}};
  for (const auto& [key, value] : usual.items()) {
    if (settings.contains(key) && settings[key] != value) refuse(file, key + " must be " + value.dump());
  }
  const auto size = [&](const std::string& key) {
    const std::int64_t value = settings.at(key);
    if (value < 1 || value > 1 << 24) refuse(file, key + " is out of range");
    return value;
  };
  const Config config{.layers = size("n_layer"),
                      .heads = size("n_head"),
                      .width = size("n_embd"),
                      .inner_width = settings["n_inner"].is_null() ? 4 * size("n_embd") : size("n_inner"),
                      .context = size("n_positions"),
                      .vocabulary = size("vocab_size"),
                      .epsilon = settings.at("layer_norm_epsilon")};
  if (config.width % config.heads != 0) refuse(file, "n_head must divide n_embd");
  return config;
} catch (const json::exception& error) {
  refuse(file, error.what());
}

std::unordered_map<std::string, Token> read_vocabulary(const std::filesystem::path& file) try {
  return json::parse(open(file));
} catch (const json::exception& error) {
  refuse(file, error.what());
}

Checkpoint::Checkpoint(std::filesystem::path file) : file_(std::move(file)), stream_(open(file_)) {
  const std::uint64_t file_bytes = std::filesystem::file_size(file_);
  std::uint64_t table_bytes = 0;
  stream_.read(reinterpret_cast<char*>(&table_bytes), sizeof table_bytes);
  if (!stream_ || table_bytes > file_bytes - sizeof table_bytes) refuse(file_, "is cut short, or is not safetensors");
  data_start_ = sizeof table_bytes + table_bytes;
  data_bytes_ = file_bytes - data_start_;

  std::string text(table_bytes, ' ');
  stream_.read(text.data(), std::ssize(text));
  try {
    const json table = json::parse(text);
    for (const auto& [name, entry] : table.items()) {
      if (name == "__metadata__") continue;
      // A model that was saved with its head has this before every name.
      constexpr std::string_view prefix = "transformer.";
      const json& offsets = entry.at("data_offsets");
      entries_[name.starts_with(prefix) ? name.substr(prefix.size()) : name] = {entry.at("dtype"), entry.at("shape"),
                                                                                offsets.at(0), offsets.at(1)};
    }
  } catch (const json::exception& error) {
    refuse(file_, error.what());
  }
}

std::vector<float> Checkpoint::read(const std::string& name, const std::vector<std::int64_t>& shape) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) refuse(file_, "has no " + name);
  const Entry& entry = found->second;
  if (entry.dtype != "F32") refuse(file_, name + " is " + entry.dtype + ", not F32");
  if (entry.shape != shape) refuse(file_, name + " is " + spelled(entry.shape) + ", not " + spelled(shape));

  std::uint64_t bytes = sizeof(float);
  for (const std::int64_t extent : shape) bytes *= extent;
  if (entry.end > data_bytes_) refuse(file_, "is cut short, before the end of " + name);
  if (entry.begin > entry.end || entry.end - entry.begin != bytes) refuse(file_, name + " has the wrong length");

  std::vector<float> values(bytes / sizeof(float));
  stream_.seekg(static_cast<std::streamoff>(data_start_ + entry.begin));
  stream_.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(bytes));
  if (!stream_) refuse(file_, "cannot be read");
  return values;
}

}  // namespace gpt2
