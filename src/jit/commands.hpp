// Commands that are fixed once and run many times, and the optional interface of a stream that makes that cheaper.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "jit/backend.hpp"

namespace accy::jit {

struct LaunchCommand {
  const Code* code = nullptr;
  std::int64_t groups = 0;
  std::vector<std::uint64_t> words;
  bool brief = false;

  void run(Stream& stream) const {
    brief ? stream.launch_brief(*code, groups, words) : stream.launch(*code, groups, words);
  }
};

/// Of at least one byte.
struct CopyCommand {
  Address to = 0;
  Address from = 0;
  std::size_t bytes = 0;
};

using Command = std::variant<LaunchCommand, CopyCommand>;

/// Commands in the driver's own form. Whoever destroys it has made sure that no stream still runs it.
class BakedCommands {
 public:
  virtual ~BakedCommands() = default;

  /// `stream` is any of the device's.
  virtual void run(Stream& stream) = 0;
};

/// What a `Stream` also implements, if its driver takes many commands faster together than one by one.
class CommandBaker {
 public:
  virtual ~CommandBaker() = default;

  /// Runs nothing. There is at least one command, and their code and memory outlive the result.
  [[nodiscard]] virtual std::unique_ptr<BakedCommands> bake(std::span<const Command> commands) = 0;
};

}  // namespace accy::jit
