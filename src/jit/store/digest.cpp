// Hashes with LLVM's BLAKE3, and reads the identity that the linker gave to this build.
#include "jit/store/digest.hpp"

#include <elf.h>
#include <link.h>
#include <unistd.h>

#include <bit>
#include <chrono>
#include <cstring>
#include <span>

#include <llvm-c/blake3.h>

#include "jit/text.hpp"

namespace accy::jit {
namespace {

using Segment = ElfW(Phdr);

/// The GNU build id among the notes of one segment, or nothing.
std::string_view build_id_in(std::string_view notes, std::size_t alignment) {
  const auto padded = [&](std::size_t size) { return (size + alignment - 1) / alignment * alignment; };
  constexpr std::string_view owner(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU);
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    ElfW(Nhdr) note{};
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t contents = padded(sizeof note + note.n_namesz);
    const std::size_t end = padded(contents + note.n_descsz);
    if (end > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, note.n_namesz) == owner) {
      return notes.substr(contents, note.n_descsz);
    }
    notes.remove_prefix(end);
  }
  return {};
}

bool holds_this_library(const dl_phdr_info& object) {
  const auto here = reinterpret_cast<ElfW(Addr)>(&holds_this_library);
  for (const Segment& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type == PT_LOAD && here - (object.dlpi_addr + segment.p_vaddr) < segment.p_memsz) return true;
  }
  return false;
}

std::string_view own_build_id() {
  std::string_view found;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* result) {
        if (!holds_this_library(*object)) return 0;
        auto& id = *static_cast<std::string_view*>(result);
        for (const Segment& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_NOTE || !id.empty()) continue;
          const auto* notes = std::bit_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
          id = build_id_in({notes, segment.p_memsz}, segment.p_align == 8 ? 8 : 4);
        }
        return 1;
      },
      &found);
  return found;
}

}  // namespace

Digest digest_of(std::initializer_list<std::string_view> parts) {
  llvm_blake3_hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  for (const std::string_view part : parts) {
    const std::uint64_t size = part.size();
    llvm_blake3_hasher_update(&hasher, &size, sizeof size);
    llvm_blake3_hasher_update(&hasher, part.data(), part.size());
  }
  std::array<std::uint8_t, sizeof(Digest)> bytes{};
  llvm_blake3_hasher_finalize(&hasher, bytes.data(), bytes.size());
  return std::bit_cast<Digest>(bytes);
}

std::string to_hex(const Digest& digest) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const std::uint8_t byte : std::bit_cast<std::array<std::uint8_t, sizeof(Digest)>>(digest)) {
    hex += digits[byte >> 4];
    hex += digits[byte & 15];
  }
  return hex;
}

std::string_view build_identity() {
  // Never destroyed: compiles may still run at exit.
  static const std::string& identity = *new std::string([] {
    if (const std::string_view id = own_build_id(); !id.empty()) return to_hex(digest_of({id}));
    // A build whose id was stripped cannot be told from any other, so it shares code with no other process.
    return detail::text("process ", getpid(), " at ", std::chrono::system_clock::now().time_since_epoch().count());
  }());
  return identity;
}

}  // namespace accy::jit
