// The `gpt2` command.
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <limits>
#include <vector>

#include "generator.hpp"
#include "support/command.hpp"
#include "support/stopwatch.hpp"
#include "tokenizer.hpp"

namespace {

constexpr const char* usage = R"(Usage: gpt2 FOLDER PROMPT [tokens=40] [temperature=0] [seed=0] [ids]

Continues the prompt with the GPT-2 model in FOLDER, which holds config.json, model.safetensors, vocab.json and
merges.txt. It stops after that many tokens, at the end of the text, or when the model's context is full.
A temperature of 0 always takes the likeliest token. With "ids" it prints the tokens' numbers instead of text.
ACCY_DEVICE chooses the device.
)";

void run(Arguments arguments) {
  int wanted = 40;
  bool prints_ids = false;
  gpt2::Sampling sampling;
  for (const std::string_view argument : arguments.subspan(2)) {
    if (const Setting setting(argument); setting.name == "tokens") {
      wanted = setting.number(1, 1'000'000);
    } else if (setting.name == "temperature") {
      sampling.temperature = setting.number(0.f, 100.f);
    } else if (setting.name == "seed") {
      sampling.seed = setting.number(std::uint64_t{0}, std::numeric_limits<std::uint64_t>::max());
    } else if (argument == "ids") {
      prints_ids = true;
    } else {
      setting.refuse();
    }
  }

  const gpt2::Tokenizer tokenizer(arguments[0]);
  std::vector<gpt2::Token> prompt = tokenizer.encode(arguments[1]);
  if (prompt.empty()) prompt.push_back(tokenizer.end_of_text());
  const accy::Device device = accy::default_device();
  gpt2::Generator generator(gpt2::Model::load(arguments[0], device), prompt, sampling);

  const auto print = [&](gpt2::Token token) {
    std::cout << (prints_ids ? std::to_string(token) + ' ' : tokenizer.decode(token)) << std::flush;
  };
  for (const gpt2::Token token : prompt) print(token);
  const Stopwatch watch;
  int made = 0;
  while (made < wanted && generator.has_next()) {
    const gpt2::Token token = generator.next();
    ++made;
    print(token);
    if (token == tokenizer.end_of_text()) break;
  }
  std::cout << '\n' << std::flush;
  std::fprintf(stderr, "%d tokens in %.2f s on %s, with any compiling\n", made, watch.seconds(), device.name().c_str());
}

}  // namespace

int main(int count, char** words) { return run_command(count, words, 2, usage, run); }
