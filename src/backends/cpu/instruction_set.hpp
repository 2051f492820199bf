// The instruction set that CPU code is built for.
#pragma once

#include <string>
#include <string_view>

namespace accy::backends::cpu {

struct InstructionSet {
  std::string triple;
  std::string processor;  ///< As LLVM names it.
  std::string features;   ///< In LLVM's form, `+avx2,-avx512f`, and in a fixed order.

  /// The host's, or less where `ACCY_CPU_ISA` is `avx2` or `sse2`.
  static InstructionSet of_host();

  [[nodiscard]] bool has(std::string_view feature) const;
  [[nodiscard]] bool is_x86() const { return triple.starts_with("x86_64"); }
  [[nodiscard]] bool is_arm() const { return triple.starts_with("aarch64"); }

  [[nodiscard]] int vector_bytes() const { return has("avx512bw") ? 64 : has("avx2") ? 32 : 16; }
  [[nodiscard]] bool fuses() const { return has("fma") || is_arm(); }
  [[nodiscard]] bool converts_f16() const { return has("f16c") || is_arm(); }
  [[nodiscard]] bool rounds_to_integers() const { return has("sse4.1") || is_arm(); }
};

}  // namespace accy::backends::cpu
