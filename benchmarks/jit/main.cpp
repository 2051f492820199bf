// accy's side of the JIT's benchmarks. `run.py` starts one process for each measurement.
#include <iostream>
#include <string>
#include <vector>

#include <accy/runtime/error.hpp>

#include "parts.hpp"

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const auto is = [&](const char* part, std::size_t values) { return words.size() == 2 + values && words[1] == part; };
  if (is("first-call", 0)) {
    bench::first_call(accy::device(words[0]));
  } else if (is("specialization", 1)) {
    bench::specialization(accy::device(words[0]), std::stoi(words[2]));
  } else if (is("replay", 3)) {
    bench::replay(accy::device(words[0]), std::stoi(words[2]), std::stod(words[3]), words[4] == "on");
  } else if (is("memory", 1)) {
    bench::memory(accy::device(words[0]), std::stoi(words[2]));
  } else {
    std::cerr
        << "Give a device, then: first-call | specialization SIZE | replay SIZE SECONDS on|off | memory LAUNCHES\n";
    return 2;
  }
} catch (const accy::Error& error) {
  constexpr int absent = 77;
  std::cerr << error.what() << '\n';
  return error.code() == accy::ErrorCode::device_unavailable ? absent : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
