// Names things by their contents.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace accy::jit {

/// A BLAKE3 hash.
using Digest = std::array<std::uint32_t, 8>;

/// Where one part ends and the next begins counts too.
Digest digest_of(std::initializer_list<std::string_view> parts);

inline std::string_view bytes_of(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), sizeof digest};
}
std::string to_hex(const Digest& digest);

/// Differs between any two builds of accy that could generate different code.
std::string_view build_identity();

}  // namespace accy::jit
