// Takes small blocks from the C library, and maps large ones on huge-page boundaries.
#include "backends/cpu/memory.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <limits>

#include "jit/text.hpp"

namespace accy::backends::cpu {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t huge_page = 2 << 20;

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

/// Large arrays start near the start of a page. A buffer that did too would fall in the same sets of the first-level
/// cache as the rows that are read into it, which can double a kernel's time.
std::byte* first_middle_of_page(const Block& block) {
  return block.data() + (smallest_page / 2 - reinterpret_cast<std::uintptr_t>(block.data())) % smallest_page;
}

}  // namespace

std::byte* allocate(std::size_t bytes) {
  if (bytes > std::numeric_limits<std::size_t>::max() / 2) return nullptr;
  if (bytes < huge_page) {
    return static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(std::max(bytes, alignment), alignment)));
  }
  const std::size_t size = round_up(bytes, huge_page);
  void* const mapping = mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t before = round_up(address, huge_page) - address;
  std::byte* const data = static_cast<std::byte*>(mapping) + before;
  if (before > 0) munmap(mapping, before);
  munmap(data + size, huge_page - before);
  // Only advice: where it is refused, the block has ordinary pages.
  madvise(data, size, MADV_HUGEPAGE);
  return data;
}

void release(std::byte* data, std::size_t bytes) {
  if (bytes < huge_page) {
    std::free(data);
  } else {
    munmap(data, round_up(bytes, huge_page));
  }
}

Block::Block(std::size_t bytes) : data_(allocate(bytes)), size_(bytes) {
  if (data_ == nullptr) detail::fail(ErrorCode::out_of_memory, "the CPU has no ", bytes, " bytes of working memory");
}

std::byte* thread_scratch(std::size_t bytes) {
  // Not `thread_local`, whose destructor would run before those of static objects, which may still launch kernels.
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    if (pthread_key_create(&created, [](void* block) { delete static_cast<Block*>(block); }) != 0) {
      detail::fail(ErrorCode::out_of_memory, "the process has no thread-specific key left");
    }
    return created;
  }();
  auto* block = static_cast<Block*>(pthread_getspecific(key));
  if (block != nullptr && block->size() >= bytes + smallest_page) return first_middle_of_page(*block);
  auto* const larger = new Block(std::bit_ceil(bytes) + smallest_page);
  if (pthread_setspecific(key, larger) != 0) {
    delete larger;
    detail::fail(ErrorCode::out_of_memory, "the thread has no room to record its working memory");
  }
  delete block;
  return first_middle_of_page(*larger);
}

}  // namespace accy::backends::cpu
