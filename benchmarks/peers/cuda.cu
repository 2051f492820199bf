// The peer of NVIDIA's own code: CUB's algorithms, and a bare `cuLaunchKernel` to set a warm launch against.
#include <cuda.h>
#include <cuda_runtime.h>

#include <stdexcept>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_transform.cuh>

#include "peers/cuda_machine.hpp"

namespace bench {
namespace {

struct ScaledAdd {
  __host__ __device__ float operator()(float x, float y) const { return saxpy_scale * x + y; }
};

void saxpy(const Case& which, const Buffers& buffers) {
  check(cub::DeviceTransform::Transform(cuda::std::make_tuple(buffers[0], buffers[1]), buffers[1],
                                        static_cast<int>(which.columns()), ScaledAdd{}, stream()));
}

Launch sum(const Case& which, const Buffers& buffers) {
  return with_scratch([=, count = static_cast<int>(which.columns())](char* scratch, std::size_t& bytes) {
    return cub::DeviceReduce::Sum(scratch, bytes, buffers[0], buffers[1], count, stream());
  });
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
