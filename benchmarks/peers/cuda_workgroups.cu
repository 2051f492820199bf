// The workgroup kernels in CUDA C++, statement for statement as in `accy_workgroups.cpp`.
#include "harness/workgroups.hpp"
#include "peers/cuda_machine.hpp"

namespace bench {
namespace {

using Input = const float* __restrict__;
using Output = float* __restrict__;

__global__ void __launch_bounds__(group_threads) transpose_tiles(Input x, Output y, int rows, int columns) {
  __shared__ float tile[tile_side][tile_side + 1];
  const int tx = threadIdx.x;
  const int ty = threadIdx.y;
  const int left = blockIdx.x * tile_side;
  const int top = blockIdx.y * tile_side;
#pragma unroll
  for (int j = 0; j < tile_side; j += tile_rows) {
    tile[ty + j][tx] = top + ty + j < rows && left + tx < columns ? x[(top + ty + j) * columns + left + tx] : 0;
  }
  __syncthreads();
#pragma unroll
  for (int j = 0; j < tile_side; j += tile_rows) {
    if (left + ty + j < columns && top + tx < rows) y[(left + ty + j) * rows + top + tx] = tile[tx][ty + j];
  }
}

__global__ void __launch_bounds__(group_threads) count_values(const int* __restrict__ x, int* counts, int count) {
  __shared__ int bins[group_threads];
  const int t = threadIdx.x;
  bins[t] = 0;
  __syncthreads();
  const int begin = blockIdx.x * histogram_share;
  const int end = min(begin + histogram_share, count);
  for (int i = begin + t; i < end; i += group_threads) atomicAdd(&bins[x[i]], 1);
  __syncthreads();
  atomicAdd(&counts[t], bins[t]);
}

__global__ void __launch_bounds__(group_threads) sum_blocks(Input x, Output sums, int count) {
  __shared__ float partial[group_threads];
  const int t = threadIdx.x;
  const int first = blockIdx.x * sum_share + t;
  float total = 0;
#pragma unroll
  for (int k = 0; k < sum_share; k += group_threads) total += first + k < count ? x[first + k] : 0;
  partial[t] = total;
  __syncthreads();
#pragma unroll
  for (int half = group_threads / 2; half > 0; half /= 2) {
    if (t < half) partial[t] += partial[t + half];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

__global__ void __launch_bounds__(group_threads)
    attract(Input x, Input y, Input z, Input mass, Output ax, Output ay, Output az, int count) {
  __shared__ float4 tile[group_threads];
  const int t = threadIdx.x;
  const int i = blockIdx.x * group_threads + t;
  const float3 own = i < count ? float3{x[i], y[i], z[i]} : float3{};
  float3 sum{};
  for (int first = 0; first < count; first += group_threads) {
    const int k = first + t;
    tile[t] = k < count ? float4{x[k], y[k], z[k], mass[k]} : float4{};
    __syncthreads();
    for (int j = 0; j < group_threads; ++j) {
      const float4 other = tile[j];
      const float dx = other.x - own.x;
      const float dy = other.y - own.y;
      const float dz = other.z - own.z;
      const float nearness = rsqrtf(softening + dx * dx + dy * dy + dz * dz);
      const float pull = other.w * nearness * nearness * nearness;
      sum.x += pull * dx;
      sum.y += pull * dy;
      sum.z += pull * dz;
    }
    __syncthreads();
  }
  if (i >= count) return;
  ax[i] = sum.x;
  ay[i] = sum.y;
  az[i] = sum.z;
}

void tiled_transpose(const Case& which, const Buffers& buffers) {
  const int rows = static_cast<int>(which.rows());
  const int columns = static_cast<int>(which.columns());
  transpose_tiles<<<dim3(shares(columns, tile_side), shares(rows, tile_side)), dim3(tile_side, tile_rows), 0,
                    stream()>>>(buffers[0], buffers[1], rows, columns);
  check(cudaGetLastError());
}

void shared_histogram(const Case& which, const Buffers& buffers) {
  const int count = static_cast<int>(which.columns());
  count_values<<<shares(count, histogram_share), group_threads, 0, stream()>>>(integers(buffers[0]),
                                                                               integers(buffers[1]), count);
  check(cudaGetLastError());
}

void block_sum(const Case& which, const Buffers& buffers) {
  const int count = static_cast<int>(which.columns());
  sum_blocks<<<shares(count, sum_share), group_threads, 0, stream()>>>(buffers[0], buffers[1], count);
  check(cudaGetLastError());
}

void tiled_n_body(const Case& which, const Buffers& buffers) {
  const int count = static_cast<int>(which.columns());
  attract<<<shares(count, group_threads), group_threads, 0, stream()>>>(buffers[0], buffers[1], buffers[2], buffers[3],
                                                                        buffers[4], buffers[5], buffers[6], count);
  check(cudaGetLastError());
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  CudaMachine gpu;
  serve(gpu, {{"tiled_transpose", direct(tiled_transpose)},
              {"shared_histogram", direct(shared_histogram)},
              {"block_sum", direct(block_sum)},
              {"tiled_n_body", direct(tiled_n_body)}});
}
