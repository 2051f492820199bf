// Continues a text one token at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <accy/accy.hpp>
#include <accy/interop/capture.hpp>

#include "model.hpp"

namespace gpt2 {

struct Sampling {
  float temperature = 0;  ///< 0 always takes the likeliest token.
  std::uint64_t seed = 0;
};

/// One text. Several may share a model.
class Generator {
 public:
  /// Throws if the prompt is empty, is longer than the model's context, or has a token that the model does not know.
  Generator(Model model, std::span<const Token> prompt, Sampling sampling = {});

  /// Whether the context has room for what `next` must read.
  [[nodiscard]] bool has_next() const { return length_ <= model_.config.context; }
  Token next();
  /// The scores from which the last token was chosen.
  [[nodiscard]] const Vector& logits() const { return logits_; }

 private:
  using Tokens = accy::Tensor<Token, 1>;

  /// Reads the tokens that follow the cached ones, attending to `window` positions, and leaves the next in `token_`.
  void read(const Tokens& tokens, std::int64_t window) const;

  Model model_;
  Sampling sampling_;
  std::int64_t length_;  ///< Of the text so far.
  Tokens prompt_;
  Tokens token_;
  /// How many positions the caches hold. It stays on the device, so that one step's launches are the same as the
  /// last's.
  accy::Tensor<std::int64_t, 0> cached_;
  std::vector<Matrix> caches_;  ///< For each layer, a row of keys and then values for each position.
  Vector logits_;
  std::optional<accy::Recording> step_;  ///< Of `read`, for one token and the present window.
};

}  // namespace gpt2
