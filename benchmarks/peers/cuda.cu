// The peer of NVIDIA's own code: CUB's algorithms, and a bare `cuLaunchKernel` to set a warm launch against.
#include <cuda.h>
#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_transform.cuh>

#include "harness/harness.hpp"

namespace bench {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// A stream of its own launches faster than the default one, which waits for others.
cudaStream_t stream() {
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

struct ScaledAdd {
  __host__ __device__ float operator()(float x, float y) const { return saxpy_scale * x + y; }
};

void saxpy(const Case& which, const Buffers& buffers) {
  check(cub::DeviceTransform::Transform(cuda::std::make_tuple(buffers[0], buffers[1]), buffers[1],
                                        static_cast<int>(which.columns()), ScaledAdd{}, stream()));
}

Launch sum(const Case& which, const Buffers& buffers) {
  const auto reduce = [=, count = static_cast<int>(which.columns())](char* scratch, std::size_t bytes) {
    check(cub::DeviceReduce::Sum(scratch, bytes, buffers[0], buffers[1], count, stream()));
    return bytes;
  };
  const std::size_t bytes = reduce(nullptr, 0);
  char* scratch = nullptr;
  check(cudaMalloc(&scratch, bytes));
  return [=, owner = std::shared_ptr<char>(scratch, cudaFree)] { reduce(owner.get(), bytes); };
}

__global__ void small_saxpy(float a, const float* x, float* y) { y[threadIdx.x] += a * x[threadIdx.x]; }

Launch warm_launch(const Case& which, const Buffers& buffers) {
  cudaFunction_t function = nullptr;
  check(cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(small_saxpy)));
  const auto threads = static_cast<unsigned>(which.columns());
  return [=, a = saxpy_scale, x = buffers[0], y = buffers[1], queue = stream()]() mutable {
    void* arguments[] = {&a, &x, &y};
    if (cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, queue, arguments, nullptr) != CUDA_SUCCESS) {
      throw std::runtime_error("cuLaunchKernel failed");
    }
  };
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  CudaMachine gpu;
  serve(gpu, {{"saxpy", direct(saxpy)}, {"sum", sum}, {"warm_launch", warm_launch}});
}
