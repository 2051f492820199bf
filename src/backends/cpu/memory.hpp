// Host memory for tensors and for the scratch space of kernels.
#pragma once

#include <cstddef>

namespace accy::backends::cpu {

inline constexpr std::size_t smallest_page = 4096;

/// Aligned to 256 bytes, or null when there is no memory.
std::byte* allocate(std::size_t bytes);
void release(std::byte* data, std::size_t bytes);

/// Owns an allocation. Throws `out_of_memory`.
class Block {
 public:
  explicit Block(std::size_t bytes);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { release(data_, size_); }

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  std::byte* data_;
  std::size_t size_;
};

/// At least `bytes` that belong to the calling thread until it calls again or ends.
std::byte* thread_scratch(std::size_t bytes);

}  // namespace accy::backends::cpu
