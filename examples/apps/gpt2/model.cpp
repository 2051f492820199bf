// Finds each weight in the checkpoint by its name.
#include "model.hpp"

#include <string>

namespace gpt2 {

Model Model::load(const std::filesystem::path& folder, const accy::Device& device) {
  const Config config = read_config(folder / "config.json");
  const std::int64_t width = config.width;
  Checkpoint checkpoint(folder / "model.safetensors");

  const auto vector = [&](const std::string& name, std::int64_t size) {
    return accy::tensor(device, checkpoint.read(name, {size}));
  };
  const auto matrix = [&](const std::string& name, std::int64_t rows, std::int64_t columns) {
    return accy::tensor(device, checkpoint.read(name + ".weight", {rows, columns}), {rows, columns});
  };
  const auto norm = [&](const std::string& name) {
    return Norm{vector(name + ".weight", width), vector(name + ".bias", width)};
  };
  const auto dense = [&](const std::string& name, std::int64_t inputs, std::int64_t outputs) {
    return Dense{transpose(matrix(name, inputs, outputs)).copy(), vector(name + ".bias", outputs)};
  };

  Model model{config, matrix("wte", config.vocabulary, width), matrix("wpe", config.context, width), {}, norm("ln_f")};
  for (std::int64_t index = 0; index < config.layers; ++index) {
    const std::string layer = "h." + std::to_string(index);
    model.layers.push_back({.attention_norm = norm(layer + ".ln_1"),
                            .query_key_value = dense(layer + ".attn.c_attn", width, 3 * width),
                            .attention_out = dense(layer + ".attn.c_proj", width, width),
                            .feed_norm = norm(layer + ".ln_2"),
                            .feed_in = dense(layer + ".mlp.c_fc", width, config.inner_width),
                            .feed_out = dense(layer + ".mlp.c_proj", config.inner_width, width)});
  }
  return model;
}

}  // namespace gpt2
