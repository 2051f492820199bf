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
  /// Or generic. Only AMD's have SSE4a.
  [[nodiscard]] bool is_intel() const { return is_x86() && !has("sse4a"); }

  [[nodiscard]] int vector_bytes() const { return has("avx512bw") ? 64 : has("avx2") ? 32 : 16; }
  [[nodiscard]] bool fuses() const { return has("fma") || is_arm(); }
  [[nodiscard]] bool converts_f16() const { return has("f16c") || is_arm(); }
  [[nodiscard]] bool rounds_to_integers() const { return has("sse4.1") || is_arm(); }

  /// AMD's processors before AVX-512 have AVX2's gathers and masked stores, and take tens of cycles for each. Later
  /// ones gather no faster than they load from scalar addresses.
  [[nodiscard]] bool has_quick_avx2() const { return has("avx2") && is_intel(); }
  /// Intel's with AVX-512 before Sapphire Rapids load evenly spaced lanes sooner from scalar addresses.
  [[nodiscard]] bool gathers_even_lanes() const { return has_quick_avx2() && (!has("avx512f") || has("avx512fp16")); }
  /// As Intel's with AVX-512 have before Sapphire Rapids.
  [[nodiscard]] bool has_dear_loads() const { return is_intel() && has("avx512bw") && !has("avx512fp16"); }
  /// As AMD's have from Zen 5 on.
  [[nodiscard]] bool has_keen_prefetcher() const { return has("sse4a") && has("avx512vp2intersect"); }
  /// Where requests for far memory go. A Zen 4's first level lacks places for all the lines that are on their way.
  [[nodiscard]] bool fetches_into_first_level() const { return is_intel() || has_keen_prefetcher(); }
  [[nodiscard]] bool gathers() const { return has("avx512f") || has_quick_avx2(); }
  [[nodiscard]] bool scatters() const { return has("avx512f"); }
  /// In the bytes of an element; more than any has if there is no such store.
  [[nodiscard]] int narrowest_masked_store() const { return has("avx512bw") ? 1 : has_quick_avx2() ? 4 : 16; }
  [[nodiscard]] int narrowest_masked_load() const {
    return has("avx512bw") || !is_x86() ? 1 : has("avx2") && processor != "znver1" ? 4 : 16;
  }
};

}  // namespace accy::backends::cpu
