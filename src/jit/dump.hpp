// Times the stages of one compilation and, under `ACCY_DUMP`, writes what each of them gave.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace accy::jit {

class Dump {
 public:
  /// Files go to a folder named after the kernel and `tag`, inside the one that `ACCY_DUMP` names.
  Dump(std::string_view kernel_name, std::string_view tag);
  /// Writes nothing.
  Dump() = default;
  Dump(const Dump&) = delete;
  Dump& operator=(const Dump&) = delete;
  ~Dump();

  static bool requested();
  [[nodiscard]] bool enabled() const { return !folder_.empty(); }

  /// Runs one stage. `show` turns its result into text, and is called only when that is wanted.
  template <class Run, class Show>
  auto stage(std::string_view name, const Run& run, const Show& show) {
    if (!enabled()) return run();
    const auto start = std::chrono::steady_clock::now();
    auto result = run();
    note_time(name, std::chrono::steady_clock::now() - start);
    write(name, show(result));
    return result;
  }

  void write(std::string_view name, std::string_view contents);

 private:
  void note_time(std::string_view name, std::chrono::nanoseconds time);

  std::string folder_;
  std::string timings_;
  int files_ = 0;
};

}  // namespace accy::jit
