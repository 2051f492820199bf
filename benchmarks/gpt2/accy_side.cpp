// Times the GPT-2 application. Prints a line for each round: the seconds for one token, and then the tokens.
#include <cstdio>
#include <vector>

#include "apps/gpt2/generator.hpp"
#include "support/command.hpp"
#include "support/stopwatch.hpp"

namespace {

void run(Arguments arguments) {
  const gpt2::Model model = gpt2::Model::load(arguments[0], accy::default_device());
  const int rounds = parse("ROUNDS", arguments[1], 1, 1000);
  const int steps = parse("STEPS", arguments[2], 1, 1 << 20);
  std::vector<gpt2::Token> prompt(arguments.size() - 3);
  for (std::size_t k = 0; k < prompt.size(); ++k) prompt[k] = parse("TOKEN", arguments[3 + k], 0, 1 << 30);

  // The first round compiles, and is not counted.
  for (int round = 0; round <= rounds; ++round) {
    gpt2::Generator generator(model, prompt);
    std::vector<gpt2::Token> tokens(steps + 1);
    tokens[0] = generator.next();
    const Stopwatch watch;
    for (int step = 1; step <= steps; ++step) tokens[step] = generator.next();
    if (round == 0) continue;
    std::printf("%g", watch.seconds() / steps);
    for (const gpt2::Token token : tokens) std::printf(" %d", token);
    std::printf("\n");
  }
}

}  // namespace

int main(int count, char** words) {
  return run_command(count, words, 4, "Usage: accy_bench_gpt2 FOLDER ROUNDS STEPS TOKEN...\n", run);
}
