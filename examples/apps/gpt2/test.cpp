// Writes a tiny random model, and checks the application against plain loops that keep no cache.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <numbers>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "generator.hpp"
#include "support/check.hpp"
#include "tokenizer.hpp"

namespace {

using gpt2::Token;
using Row = std::vector<double>;
using Weights = std::map<std::string, std::vector<float>>;

// The context ends in the second block of the cache, part of the way through.
constexpr int layers = 2, heads = 3, width = 24, features = width / heads, context = 140, vocabulary = 263;

const std::filesystem::path folder = "tiny_gpt2";

void write_config(int stated_width) {
  std::ofstream(folder / "config.json") << R"({"layer_norm_epsilon": 1e-5, "n_layer": )" << layers << R"(, "n_head": )"
                                        << heads << R"(, "n_embd": )" << stated_width << R"(, "n_positions": )"
                                        << context << R"(, "vocab_size": )" << vocabulary << '}';
}

Weights write_weights() {
  Weights weights;
  std::mt19937 engine(1);
  std::string table = R"({"__metadata__": {"format": "pt"})";
  std::string data;
  const auto add = [&](const std::string& name, int rows, int columns, float middle, float spread) {
    std::vector<float>& values = weights[name];
    values.resize(std::max(rows, 1) * columns);
    for (float& value : values) value = std::uniform_real_distribution(middle - spread, middle + spread)(engine);
    table += R"(, "transformer.)" + name + R"(": {"dtype": "F32", "shape": [)" +
             (rows > 0 ? std::to_string(rows) + ", " : "") + std::to_string(columns) + R"(], "data_offsets": [)" +
             std::to_string(data.size()) + ", ";
    data.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
    table += std::to_string(data.size()) + "]}";
  };
  const auto add_norm = [&](const std::string& name) {
    add(name + ".weight", 0, width, 1, 0.3f);
    add(name + ".bias", 0, width, 0, 0.1f);
  };
  const auto add_dense = [&](const std::string& name, int inputs, int outputs) {
    add(name + ".weight", inputs, outputs, 0, 0.5f);
    add(name + ".bias", 0, outputs, 0, 0.1f);
  };
  add("wte.weight", vocabulary, width, 0, 0.5f);
  add("wpe.weight", context, width, 0, 1);
  for (int index = 0; index < layers; ++index) {
    const std::string layer = "h." + std::to_string(index);
    add_norm(layer + ".ln_1");
    add_dense(layer + ".attn.c_attn", width, 3 * width);
    add_dense(layer + ".attn.c_proj", width, width);
    add_norm(layer + ".ln_2");
    add_dense(layer + ".mlp.c_fc", width, 4 * width);
    add_dense(layer + ".mlp.c_proj", 4 * width, width);
  }
  add_norm("ln_f");
  table += '}';
  const std::uint64_t length = table.size();
  std::ofstream(folder / "model.safetensors").write(reinterpret_cast<const char*>(&length), 8) << table << data;
  return weights;
}

/// Each byte is the token of its own number. The merges follow from 256, and then the end of the text.
void write_tokenizer() {
  std::ofstream tokens(folder / "vocab.json");
  std::ofstream merges(folder / "merges.txt");
  int token = 0;
  for (int moved = 256; token < 256; ++token) {
    char escape[16];
    const bool is_moved = token <= 32 || (token >= 127 && token <= 160) || token == 173;
    std::snprintf(escape, sizeof escape, "\\u%04x", is_moved ? moved++ : token);
    tokens << (token == 0 ? '{' : ',') << '"' << escape << "\": " << token;
  }
  merges << "#version: 0.2\n";
  for (const auto& [left, right] :
       {std::pair{"h", "e"}, {"t", "h"}, {"Ġ", "t"}, {"Ġt", "he"}, {"'", "s"}, {"©", "1"}}) {
    merges << left << ' ' << right << '\n';
    tokens << ",\"" << left << right << "\": " << token++;
  }
  tokens << R"(, "<|endoftext|>": )" << token << '}';
}

Row normalized(const Weights& weights, const std::string& name, Row x) {
  double mean = 0, variance = 0;
  for (const double value : x) mean += value / width;
  for (const double value : x) variance += (value - mean) * (value - mean) / width;
  const auto &gain = weights.at(name + ".weight"), &shift = weights.at(name + ".bias");
  for (int j = 0; j < width; ++j) x[j] = (x[j] - mean) / std::sqrt(variance + 1e-5) * gain[j] + shift[j];
  return x;
}

Row dense(const Weights& weights, const std::string& name, const Row& x) {
  const auto &matrix = weights.at(name + ".weight"), &bias = weights.at(name + ".bias");
  Row y(bias.begin(), bias.end());
  for (std::size_t k = 0; k < matrix.size(); ++k) y[k % y.size()] += x[k / y.size()] * matrix[k];
  return y;
}

/// For the last of the rows, each of which holds a query, a key and a value.
Row attended(const std::vector<Row>& rows) {
  Row mixed(width);
  for (int first = 0; first < width; first += features) {
    double total = 0;
    for (const Row& row : rows) {
      double score = 0;
      for (int j = first; j < first + features; ++j) score += rows.back()[j] * row[width + j];
      const double weight = std::exp(score / std::sqrt(features));
      total += weight;
      for (int j = first; j < first + features; ++j) mixed[j] += weight * row[2 * width + j];
    }
    for (int j = first; j < first + features; ++j) mixed[j] /= total;
  }
  return mixed;
}

/// The logits after each token of the text.
std::vector<Row> reference(const Weights& weights, const std::vector<Token>& text) {
  const auto &tokens = weights.at("wte.weight"), &positions = weights.at("wpe.weight");
  std::vector<Row> rows(text.size(), Row(width));
  for (std::size_t k = 0; k < text.size() * width; ++k)
    rows[k / width][k % width] = double{tokens[text[k / width] * width + k % width]} + positions[k];
  for (int index = 0; index < layers; ++index) {
    const std::string layer = "h." + std::to_string(index);
    std::vector<Row> projected;
    for (Row& x : rows) {
      const auto add = [&](const Row& change) { std::ranges::transform(x, change, x.begin(), std::plus()); };
      projected.push_back(dense(weights, layer + ".attn.c_attn", normalized(weights, layer + ".ln_1", x)));
      add(dense(weights, layer + ".attn.c_proj", attended(projected)));
      Row inner = dense(weights, layer + ".mlp.c_fc", normalized(weights, layer + ".ln_2", x));
      for (double& v : inner) v *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) / 2;
      add(dense(weights, layer + ".mlp.c_proj", inner));
    }
  }
  for (Row& x : rows) {
    const Row last = normalized(weights, "ln_f", x);
    x.assign(vocabulary, 0);
    for (std::size_t k = 0; k < tokens.size(); ++k) x[k / width] += last[k % width] * tokens[k];
  }
  return rows;
}

void check_greedy(const gpt2::Model& model, const Weights& weights, std::vector<Token> text) {
  const std::size_t given = text.size();
  gpt2::Generator generator(model, text);
  std::vector<std::vector<float>> logits;
  while (generator.has_next()) {
    text.push_back(generator.next());
    logits.push_back(generator.logits().to_vector());
  }
  check(text.size() == context + 1, "the whole context is used");
  check_refused("context is full", [&] { generator.next(); });
  check(std::set(text.begin() + std::ssize(text) - std::ssize(logits), text.end()).size() > 5, "the tokens vary");

  const std::vector<Row> wanted = reference(weights, {text.begin(), text.end() - 1});
  for (std::size_t step = 0; step < logits.size(); ++step) {
    const Row& row = wanted[given - 1 + step];
    for (int token = 0; token < vocabulary; ++token) check(close_to(logits[step][token], row[token], 1e-4), "logits");
    check(text[given + step] == std::ranges::max_element(row) - row.begin(), "the likeliest token is taken");
  }
}

void check_sampling(const gpt2::Model& model, const Weights& weights) {
  const std::vector<Token> prompt = {7};
  constexpr int draws = 300;
  constexpr float temperature = 0.5f;
  const Row logits = reference(weights, prompt).back();
  const auto likeliest = std::ranges::max_element(logits);
  double total = 0;
  for (const double logit : logits) total += std::exp((logit - *likeliest) / temperature);

  int hits = 0;
  for (std::uint64_t seed = 0; seed < draws; ++seed)
    hits += gpt2::Generator(model, prompt, {temperature, seed}).next() == likeliest - logits.begin() ? 1 : 0;
  const double share = 1 / total;
  check(std::abs(hits - draws * share) < 4 * std::sqrt(draws * share * (1 - share)), "samples follow the softmax");
}

void check_tokenizer() {
  const gpt2::Tokenizer tokenizer(folder);
  const auto gives = [&](std::string_view text, const std::vector<Token>& tokens) {
    check(tokenizer.encode(text) == tokens, text);
    std::string decoded;
    for (const Token token : tokens) decoded += tokenizer.decode(token);
    check(decoded == text, "decoding undoes encoding");
  };
  gives("", {});
  gives("the the's", {'t', 256, 259, 260});      // The earlier merge wins.
  gives("a   t\n", {'a', ' ', ' ', 258, '\n'});  // Only the last space joins a word.
  gives("é1", {0xc3, 0xa9, '1'});                // No merge crosses from a letter to a digit,
  gives(
      "\u0669"
      "1",
      {0xd9, 261});  // but one joins the digits of two scripts.
  gives("!<|endoftext|>th", {'!', 262, 257});
  check_refused("not UTF-8", [&] { return tokenizer.encode("a\xff"); });
}

void check_refusals(const gpt2::Model& model) {
  const auto start = [&](const std::vector<Token>& prompt) { return gpt2::Generator(model, prompt); };
  check_refused("has 0 tokens", [&] { start({}); });
  check_refused("has 141 tokens", [&] { start(std::vector<Token>(context + 1)); });
  check_refused("no token 263", [&] { start({1, vocabulary}); });

  const auto load = [] { return gpt2::Model::load(folder, accy::device("cpu")); };
  const std::filesystem::path file = folder / "model.safetensors";
  write_config(2 * width);
  check_refused("wte.weight is [263,24], not [263,48]", load);
  write_config(width);
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
  check_refused("cut short, before the end of ln_f.bias", load);
  std::filesystem::resize_file(file, 20);
  check_refused("is not safetensors", load);
  std::filesystem::remove(file);
  check_refused("model.safetensors: cannot be opened", load);
}

}  // namespace

int main() {
  std::filesystem::create_directories(folder);
  write_config(width);
  write_tokenizer();
  const Weights weights = write_weights();

  check_tokenizer();
  std::vector<Token> prompt(110);
  for (std::size_t k = 0; k < prompt.size(); ++k) prompt[k] = static_cast<Token>(k * k % vocabulary);
  for (const accy::Device& device : accy::devices()) {
    std::printf("%s\n", device.name().c_str());
    check_greedy(gpt2::Model::load(folder, device), weights, prompt);
  }
  const gpt2::Model model = gpt2::Model::load(folder, accy::device("cpu"));
  check_greedy(model, weights, {7});
  check_sampling(model, weights);
  check_refusals(model);
  std::filesystem::remove_all(folder);
}
