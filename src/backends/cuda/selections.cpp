// Finds those choices in the text of the PTX, and rewrites them there.
#include "backends/cuda/selections.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

namespace accy::backends::cuda {
namespace {

using Words = std::vector<std::string_view>;

/// Each instruction of that name: the name itself, and then its operands.
std::vector<Words> instructions(std::string_view ptx, std::string_view name) {
  constexpr std::string_view gaps = " \t,";
  std::vector<Words> found;
  for (std::size_t at = ptx.find(name); at != std::string_view::npos; at = ptx.find(name, at + 1)) {
    const std::string_view line = ptx.substr(at, ptx.find(';', at) - at);
    Words& words = found.emplace_back();
    for (std::size_t begin = 0; begin != std::string_view::npos;) {
      const std::size_t end = line.find_first_of(gaps, begin);
      words.push_back(line.substr(begin, end - begin));
      begin = line.find_first_not_of(gaps, end);
    }
  }
  return found;
}

bool has(const Words& words, std::string_view word) { return std::ranges::find(words, word) != words.end(); }

}  // namespace

bool mend_selections(std::string& ptx) {
  // The constants, and then the registers that may hold them.
  Words zeros{"0f80000000"};
  Words units{"0f3F800000", "0fBF800000"};
  if (ptx.find(zeros.front()) == std::string::npos) return false;
  for (const Words& move : instructions(ptx, "mov.f32")) {
    for (Words* names : {&zeros, &units}) {
      if (move.size() == 3 && has(*names, move[2])) names->push_back(move[1]);
    }
  }

  bool mended = false;
  for (const Words& choice : instructions(ptx, "selp.f32")) {
    const auto offers = [&](const Words& names) { return has(names, choice[2]) || has(names, choice[3]); };
    if (choice.size() != 5 || !offers(zeros) || !offers(units)) continue;
    std::ranges::copy(std::string_view("selp.b32"), ptx.begin() + (choice[0].data() - ptx.data()));
    mended = true;
  }
  return mended;
}

}  // namespace accy::backends::cuda
