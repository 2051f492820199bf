// GPT-2's weights on a device.
#pragma once

#include <filesystem>
#include <vector>

#include <accy/accy.hpp>

#include "files.hpp"

namespace gpt2 {

using Vector = accy::Tensor<float, 1>;
using Matrix = accy::Tensor<float, 2>;

struct Norm {
  Vector gain;
  Vector shift;
};

struct Dense {
  Matrix weights;  ///< [output, input], so that each output reads one run of memory.
  Vector bias;
};

struct Layer {
  Norm attention_norm;
  Dense query_key_value;
  Dense attention_out;
  Norm feed_norm;
  Dense feed_in;
  Dense feed_out;
};

struct Model {
  /// Reads `config.json` and `model.safetensors`.
  static Model load(const std::filesystem::path& folder, const accy::Device& device);

  Config config;
  Matrix token_vectors;  ///< Also the weights of the last product.
  Matrix position_vectors;
  std::vector<Layer> layers;
  Norm final_norm;
};

}  // namespace gpt2
