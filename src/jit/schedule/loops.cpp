// Unrolls the innermost counted loops of GPU code, whose threads need independent work to hide the wait for loads.
#include "jit/schedule/loops.hpp"

#include <algorithm>

#include "jit/schedule/devices.hpp"

namespace accy::jit {
namespace {

/// The most terms that one turn of an unrolled loop holds.
constexpr std::int64_t largest_turn = 384;
constexpr int most_steps = 8;

}  // namespace

void describe_loops(Stage& stage, const DeviceProfile& profile) {
  if (!stage.has(TermKind::loop)) return;
  stage.loop_limit = profile.limits.loop_iterations;
  if (!profile.supports(Feature::workgroups)) return;
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    Term& loop = stage.terms[id];
    if (loop.kind != TermKind::loop || loop.operands[1] == no_term) continue;
    std::int64_t size = 1;
    for (TermId inner = loop.operands[1]; inner < id; ++inner) {
      if (has_axis(stage[inner].levels, loop.level)) size += stage[inner].kind == TermKind::loop ? largest_turn : 1;
    }
    loop.unroll = power_below(std::min(largest_turn / size, loop.trips / 4), most_steps);
  }
}

}  // namespace accy::jit
