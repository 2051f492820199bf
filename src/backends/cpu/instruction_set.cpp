// Asks LLVM what the host can execute.
#include "backends/cpu/instruction_set.hpp"

#include <algorithm>
#include <vector>

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include "jit/settings.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"

namespace accy::backends::cpu {

InstructionSet InstructionSet::of_host() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  }
  std::ranges::sort(features);
  InstructionSet host{llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(), llvm::join(features, ",")};

  const std::string limit = detail::without_case_or_spaces(jit::setting(jit::Variable::cpu_isa));
  if (limit.empty()) return host;
  if (limit != "avx2" && limit != "sse2") {
    detail::fail(ErrorCode::invalid_argument, "ACCY_CPU_ISA is \"", limit, "\", but must be avx2, sse2 or unset");
  }
  if (limit == "sse2" && host.is_x86()) return {host.triple, "x86-64", "+sse2"};
  if (host.has("avx2")) return {host.triple, "x86-64-v3", "+avx2,+f16c,+fma,+sse4.1"};
  return host;
}

bool InstructionSet::has(std::string_view feature) const {
  return (features + ',').find(detail::text('+', feature, ',')) != std::string::npos;
}

}  // namespace accy::backends::cpu
