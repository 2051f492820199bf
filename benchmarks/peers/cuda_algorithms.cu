// The peer of CUB's scans, histogram and sort, and of kernels written by hand for the two workloads that loop.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/transform_output_iterator.h>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "peers/cuda_machine.hpp"

namespace bench {
namespace {

template <class Input, class Output, class Operator>
Launch scan_with(const Case& which, Input input, Output output, Operator combine) {
  return with_scratch([=, count = static_cast<int>(which.columns())](char* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveScan(scratch, bytes, input, output, combine, count, stream());
  });
}

Launch scan(const Case& which, const Buffers& buffers) {
  return scan_with(which, buffers[0], buffers[1], cuda::std::plus<>{});
}

struct Cube {
  __host__ __device__ float operator()(float x) const { return x * x * x; }
};
struct HalfMagnitude {
  __host__ __device__ float operator()(float x) const { return 0.5F * fabsf(x); }
};

Launch fused_scan(const Case& which, const Buffers& buffers) {
  return scan_with(which, thrust::make_transform_iterator(buffers[0], Cube{}),
                   thrust::make_transform_output_iterator(buffers[1], HalfMagnitude{}), cuda::std::plus<>{});
}

// An affine map is a gain in `x` and an offset in `y`.
struct MapAt {
  __host__ __device__ float2 operator()(int k) const { return {gains[k], offsets[k]}; }
  const float* gains;
  const float* offsets;
};
struct Then {
  __host__ __device__ float2 operator()(float2 a, float2 b) const { return {a.x * b.x, a.y * b.x + b.y}; }
};
struct Offset {
  __host__ __device__ float operator()(float2 map) const { return map.y; }
};

Launch recurrence(const Case& which, const Buffers& buffers) {
  return scan_with(which,
                   thrust::make_transform_iterator(thrust::counting_iterator<int>(0), MapAt{buffers[0], buffers[1]}),
                   thrust::make_transform_output_iterator(buffers[2], Offset{}), Then{});
}

Launch histogram(const Case& which, const Buffers& buffers) {
  const int bins = static_cast<int>(which.operands[1].size());
  return with_scratch([=, count = static_cast<int>(which.columns())](char* scratch, std::size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, integers(buffers[0]), integers(buffers[1]), bins + 1, 0,
                                               bins, count, stream());
  });
}

Launch sort(const Case& which, const Buffers& buffers) {
  return with_scratch([=, count = static_cast<int>(which.columns())](char* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, integers<unsigned>(buffers[0]),
                                          integers<unsigned>(buffers[1]), count, 0, 32, stream());
  });
}

__global__ void escape_times(int* steps, int rows, int columns, float height, float width) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= rows || column >= columns) return;
  const float x = mandelbrot_left + column * width;
  const float y = mandelbrot_top + row * height;
  int count = 0;
  for (float re = x, im = y; count < mandelbrot_steps && re * re + im * im <= 4; ++count) {
    const float next = re * re - im * im + x;
    im = 2 * re * im + y;
    re = next;
  }
  steps[row * columns + column] = count;
}

void mandelbrot(const Case& which, const Buffers& buffers) {
  const int rows = static_cast<int>(which.rows());
  const int columns = static_cast<int>(which.columns());
  escape_times<<<dim3((columns + 31) / 32, (rows + 7) / 8), dim3(32, 8), 0, stream()>>>(
      integers(buffers[0]), rows, columns, mandelbrot_side / rows, mandelbrot_side / columns);
  check(cudaGetLastError());
}

constexpr int tile = 256;
/// The threads that share one body's sum. One each would leave most of a large GPU idle.
constexpr int helpers = 4;

__global__ void attract(const float* x, const float* y, const float* z, const float* mass, float* ax, float* ay,
                        float* az, int count) {
  __shared__ float4 others[tile];
  const int body = (blockIdx.x * tile + threadIdx.x) / helpers;
  const int own = min(body, count - 1);
  const float3 place{x[own], y[own], z[own]};
  float3 total{};
  for (int first = 0; first < count; first += tile) {
    const int loaded = first + threadIdx.x;
    others[threadIdx.x] = loaded < count ? float4{x[loaded], y[loaded], z[loaded], mass[loaded]} : float4{};
    __syncthreads();
#pragma unroll 16
    for (int k = 0; k < tile; k += helpers) {
      const float4 other = others[k + threadIdx.x % helpers];
      const float3 gap{other.x - place.x, other.y - place.y, other.z - place.z};
      const float nearness = rsqrtf(softening + gap.x * gap.x + gap.y * gap.y + gap.z * gap.z);
      const float pull = other.w * nearness * nearness * nearness;
      total = {total.x + pull * gap.x, total.y + pull * gap.y, total.z + pull * gap.z};
    }
    __syncthreads();
  }
  for (int distance = 1; distance < helpers; distance *= 2) {
    total.x += __shfl_xor_sync(~0U, total.x, distance);
    total.y += __shfl_xor_sync(~0U, total.y, distance);
    total.z += __shfl_xor_sync(~0U, total.z, distance);
  }
  if (body >= count || threadIdx.x % helpers != 0) return;
  ax[body] = total.x;
  ay[body] = total.y;
  az[body] = total.z;
}

void n_body(const Case& which, const Buffers& buffers) {
  const int count = static_cast<int>(which.columns());
  attract<<<(count * helpers + tile - 1) / tile, tile, 0, stream()>>>(buffers[0], buffers[1], buffers[2], buffers[3],
                                                                      buffers[4], buffers[5], buffers[6], count);
  check(cudaGetLastError());
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  CudaMachine gpu;
  serve(gpu, {
                 {"scan", scan},
                 {"fused_scan", fused_scan},
                 {"recurrence", recurrence},
                 {"histogram", histogram},
                 {"histogram_one_bin", histogram},
                 {"mandelbrot", direct(mandelbrot)},
                 {"n_body", direct(n_body)},
                 {"sort", sort},
             });
}
