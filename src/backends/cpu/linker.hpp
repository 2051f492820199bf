// Loads object files into this process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "jit/backend.hpp"

namespace accy::backends::cpu {

/// Runs one group. `scratch` holds the kernel's shared memories.
using EntryPoint = void (*)(const std::uint64_t* words, std::int32_t group, std::byte* scratch);

/// Its destructor unmaps the code.
struct LinkedCode : jit::Code {
  EntryPoint entry = nullptr;
  std::size_t scratch_bytes = 0;
};

/// Throws `invalid_artifact` for anything but an object file that defines the entry and needs no other symbol.
std::unique_ptr<LinkedCode> link(const jit::Binary& binary);

}  // namespace accy::backends::cpu
