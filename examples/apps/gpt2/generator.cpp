// The transformer's kernels, and the order in which they run. The same ones read a whole prompt and a single token.
#include "generator.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>

namespace gpt2 {
namespace {

using namespace accy;

constexpr auto embed = kernel<"embed(tokens, first, token_vectors, position_vectors)">(
    [](In<Token, 1> tokens, In<std::int64_t, 0> first, In<float, 2> token_vectors, In<float, 2> position_vectors) {
      return tabulate({tokens.shape(0), token_vectors.shape(1)},
                      [&](Index i, Index j) { return token_vectors(tokens(i), j) + position_vectors(first + i, j); });
    });

constexpr auto normalize = kernel<"normalize(x, gain, shift, epsilon)", Math::fast>(
    [](In<float, 2> x, In<float, 1> gain, In<float, 1> shift, Scalar<float> epsilon) {
      return layer_norm(x, epsilon) * gain + shift;
    });

constexpr auto linear = kernel<"linear(x, weights, bias)", Math::fast>(
    [](In<float, 2> x, In<float, 2> weights, In<float, 1> bias) { return matmul(x, transpose(weights)) + bias; });

constexpr auto linear_gelu = kernel<"linear_gelu(x, weights, bias)", Math::fast>(
    [](In<float, 2> x, In<float, 2> weights, In<float, 1> bias) { return gelu_tanh(linear(x, weights, bias)); });

constexpr auto add_linear = kernel<"add_linear(x, weights, bias, total)", Math::fast>(
    [](In<float, 2> x, In<float, 2> weights, In<float, 1> bias, InOut<float, 2> total) {
      total += linear(x, weights, bias);
    });

/// Only a Group kernel can write at a position that the host does not know.
constexpr int copiers = 256;
constexpr auto remember = kernel<"remember(rows, first, cache)">(
    [](Group<copiers> g, In<float, 2> rows, In<std::int64_t, 0> first, InOut<float, 2> cache) {
      cache.at(first + g.group_id(1), g.global_id(0)) = rows(g.group_id(1), g.global_id(0));
    });

constexpr auto attend = kernel<"attend(queries, keys, values, first, mixed)", Math::fast>(
    [](In<float, 3> queries, In<float, 3> keys, In<float, 3> values, In<std::int64_t, 0> first, Out<float, 3> mixed) {
      const auto seen = tabulate({queries.shape(1), keys.shape(1)}, [&](Index i, Index j) { return j <= first + i; });
      mixed = attention(queries, keys, values, seen);
    });

constexpr auto score = kernel<"score(x, token_vectors, logits)", Math::fast>(
    [](In<float, 1> x, In<float, 2> token_vectors, Out<float, 1> logits) { logits = matmul(token_vectors, x); });

/// The greatest of the scores, once each has had Gumbel noise added, is a sample from their softmax.
constexpr auto choose = kernel<"choose(logits, temperature, seed, position, token)">(
    [](In<float, 1> logits, Scalar<float> temperature, Scalar<std::uint64_t> seed, In<std::int64_t, 0> position,
       Out<Token, 1> token) {
      const auto uniform = tabulate(
          logits.shape(), [&](Index i) { return random_uniform_at<float>(seed, position * logits.shape(0) + i); });
      const auto gumbel = -log(-log(maximum(uniform, std::numeric_limits<float>::min())));
      token = cast<Token>(argmax(logits + temperature * gumbel));
    });

/// Attention reads the cache in whole blocks, so that shapes change only once in this many tokens.
constexpr std::int64_t block = 128;

}  // namespace

Generator::Generator(Model model, std::span<const Token> prompt, Sampling sampling)
    : model_(std::move(model)), sampling_(sampling), length_(std::ssize(prompt)) {
  const Config& config = model_.config;
  if (prompt.empty() || !has_next()) {
    throw std::runtime_error("the prompt has " + std::to_string(length_) + " tokens, and the model takes 1 to " +
                             std::to_string(config.context));
  }
  for (const Token token : prompt) {
    if (token < 0 || token >= config.vocabulary)
      throw std::runtime_error("the model has no token " + std::to_string(token));
  }
  const Device device = model_.token_vectors.device();
  prompt_ = tensor(device, prompt);
  token_ = empty<Token>(device, {1});
  cached_ = zeros<std::int64_t>(device, {});
  logits_ = empty<float>(device, {config.vocabulary});
  caches_.resize(config.layers);
  for (Matrix& cache : caches_) cache = zeros<float>(device, {config.context, 2 * config.width});
}

Token Generator::next() {
  if (!has_next()) throw std::runtime_error("the model's context is full");
  const std::int64_t window = std::min((length_ + block - 1) / block * block, model_.config.context);
  const Device device = token_.device();
  if (length_ == prompt_.size()) {
    read(prompt_, window);
  } else if (device.backend() == Backend::cpu) {
    read(token_, window);
  } else {
    // A step is about a hundred short launches, which a GPU can take as one. A new window needs a new recording.
    if (!step_ || length_ % block == 1) step_ = capture(device, [&] { read(token_, window); });
    step_->replay();
  }
  ++length_;
  return token_.item();
}

void Generator::read(const Tokens& tokens, std::int64_t window) const {
  const std::int64_t count = tokens.size();
  const std::int64_t width = model_.config.width;
  const auto normalized = [&](const Matrix& x, const Norm& norm) {
    return normalize(x, norm.gain, norm.shift, model_.config.epsilon);
  };
  // One of the parts that lie side by side in each row, as a view of [head, position, feature].
  const auto heads_of = [&](const Matrix& rows, int part) {
    const Matrix columns = slice(rows, axis<1>, part * width, (part + 1) * width);
    return permute<1, 0, 2>(reshape(columns, {rows.shape(0), model_.config.heads, -1}));
  };

  const Matrix x = embed(tokens, cached_, model_.token_vectors, model_.position_vectors);
  const Matrix mixed = empty<float>(x.device(), x.shape());
  for (std::size_t index = 0; index < caches_.size(); ++index) {
    const Layer& layer = model_.layers[index];
    const Matrix cache = slice(caches_[index], axis<0>, 0, window);

    const Matrix projected =
        linear(normalized(x, layer.attention_norm), layer.query_key_value.weights, layer.query_key_value.bias);
    remember.launch(groups((2 * width + copiers - 1) / copiers, count), slice(projected, axis<1>, width, 3 * width),
                    cached_, cache);
    attend(heads_of(projected, 0), heads_of(cache, 0), heads_of(cache, 1), cached_, heads_of(mixed, 0));
    add_linear(mixed, layer.attention_out.weights, layer.attention_out.bias, x);

    const Matrix inner = linear_gelu(normalized(x, layer.feed_norm), layer.feed_in.weights, layer.feed_in.bias);
    add_linear(inner, layer.feed_out.weights, layer.feed_out.bias, x);
  }

  const Matrix last = normalized(slice(x, axis<0>, count - 1, count), model_.final_norm);
  score(squeeze(last, axis<0>), model_.token_vectors, logits_);
  cached_.assign(cached_ + count);
  choose(logits_, sampling_.temperature, sampling_.seed, cached_, token_);
}

}  // namespace gpt2
