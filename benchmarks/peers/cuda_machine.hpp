// What the CUDA peers share: a stream, device memory, and CUB's way of asking for scratch.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>

#include "harness/harness.hpp"

namespace bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// A stream of its own launches faster than the default one, which waits for others.
inline cudaStream_t stream() {
  static const cudaStream_t own = [] {
    cudaStream_t made = nullptr;
    check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
    return made;
  }();
  return own;
}

class CudaMachine : public Machine {
 public:
  float* allocate(std::int64_t count) override {
    float* block = nullptr;
    check(cudaMalloc(&block, count * sizeof(float)));
    return blocks_.emplace_back(block);
  }
  void release_all() override {
    for (float* block : blocks_) check(cudaFree(block));
    blocks_.clear();
  }
  void synchronize() override { check(cudaStreamSynchronize(stream())); }
  [[nodiscard]] bool is_host() const override { return false; }
  void upload(float* to, const float* from, std::int64_t count) override {
    check(cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDefault, stream()));
    synchronize();
  }
  void download(float* to, const float* from, std::int64_t count) override { upload(to, from, count); }
};

/// Allocates what `algorithm(scratch, bytes)` asks for once, outside the time that is measured.
template <class Algorithm>
Launch with_scratch(Algorithm algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  char* scratch = nullptr;
  check(cudaMalloc(&scratch, bytes));
  return [=, owner = std::shared_ptr<char>(scratch, cudaFree)]() mutable { check(algorithm(owner.get(), bytes)); };
}

}  // namespace bench
