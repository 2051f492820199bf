// The workgroup kernels in OpenCL C on PoCL's CPU device, statement for statement as in `accy_workgroups.cpp`.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120

#include <iostream>
#include <sstream>
#include <stdexcept>

#include <CL/opencl.hpp>

#include "harness/harness.hpp"
#include "harness/workgroups.hpp"

namespace bench {
namespace {

constexpr const char* source = R"(
#define GROUP(x, y) kernel __attribute__((reqd_work_group_size(x, y, 1))) void
#define INPUT global const float* restrict
#define OUTPUT global float* restrict

GROUP(TILE_SIDE, TILE_ROWS) tiled_transpose(INPUT x, OUTPUT y, int columns, int rows) {
  local float tile[TILE_SIDE][TILE_SIDE + 1];
  const int tx = get_local_id(0);
  const int ty = get_local_id(1);
  const int left = get_group_id(0) * TILE_SIDE;
  const int top = get_group_id(1) * TILE_SIDE;
#pragma unroll
  for (int j = 0; j < TILE_SIDE; j += TILE_ROWS) {
    tile[ty + j][tx] = top + ty + j < rows && left + tx < columns ? x[(top + ty + j) * columns + left + tx] : 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int j = 0; j < TILE_SIDE; j += TILE_ROWS) {
    if (left + ty + j < columns && top + tx < rows) y[(left + ty + j) * rows + top + tx] = tile[tx][ty + j];
  }
}

GROUP(THREADS, 1) shared_histogram(global const int* restrict x, global int* counts, int count) {
  local int bins[THREADS];
  const int t = get_local_id(0);
  bins[t] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int begin = get_group_id(0) * HISTOGRAM_SHARE;
  const int end = min(begin + HISTOGRAM_SHARE, count);
  for (int i = begin + t; i < end; i += THREADS) atomic_add(&bins[x[i]], 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&counts[t], bins[t]);
}

GROUP(THREADS, 1) block_sum(INPUT x, OUTPUT sums, int count) {
  local float partial[THREADS];
  const int t = get_local_id(0);
  const int first = get_group_id(0) * SUM_SHARE + t;
  float total = 0;
#pragma unroll
  for (int k = 0; k < SUM_SHARE; k += THREADS) total += first + k < count ? x[first + k] : 0;
  partial[t] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int reach = THREADS / 2; reach > 0; reach /= 2) {
    if (t < reach) partial[t] += partial[t + reach];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) sums[get_group_id(0)] = partial[0];
}

GROUP(THREADS, 1) tiled_n_body(INPUT x, INPUT y, INPUT z, INPUT mass, OUTPUT ax, OUTPUT ay, OUTPUT az, int count) {
  local float tile[THREADS][4];
  const int t = get_local_id(0);
  const int i = get_global_id(0);
  const float own_x = i < count ? x[i] : 0;
  const float own_y = i < count ? y[i] : 0;
  const float own_z = i < count ? z[i] : 0;
  float sum_x = 0;
  float sum_y = 0;
  float sum_z = 0;
  for (int first = 0; first < count; first += THREADS) {
    const int k = first + t;
    tile[t][0] = k < count ? x[k] : 0;
    tile[t][1] = k < count ? y[k] : 0;
    tile[t][2] = k < count ? z[k] : 0;
    tile[t][3] = k < count ? mass[k] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < THREADS; ++j) {
      const float dx = tile[j][0] - own_x;
      const float dy = tile[j][1] - own_y;
      const float dz = tile[j][2] - own_z;
      const float nearness = native_rsqrt(SOFTENING + dx * dx + dy * dy + dz * dz);
      const float pull = tile[j][3] * nearness * nearness * nearness;
      sum_x += pull * dx;
      sum_y += pull * dy;
      sum_z += pull * dz;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (i >= count) return;
  ax[i] = sum_x;
  ay[i] = sum_y;
  az[i] = sum_z;
}
)";

cl::Device find_pocl() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    if (platform.getInfo<CL_PLATFORM_NAME>() != "Portable Computing Language") continue;
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_CPU, &devices);
    return devices.at(0);
  }
  throw std::runtime_error("PoCL is not installed");
}

/// Its buffers are the host's own memory, so nothing is copied.
class Pocl : public Machine {
 public:
  Pocl() : device_(find_pocl()), context_(device_), queue_(context_, device_), program_(context_, source) {
    std::ostringstream options;
    options << "-cl-fast-relaxed-math -DTHREADS=" << group_threads << " -DTILE_SIDE=" << tile_side
            << " -DTILE_ROWS=" << tile_rows << " -DHISTOGRAM_SHARE=" << histogram_share << " -DSUM_SHARE=" << sum_share
            << " -DSOFTENING=" << softening << 'f';
    program_.build(options.str().c_str());
    std::cout << "version " << device_.getInfo<CL_DRIVER_VERSION>() << '\n';
  }

  void synchronize() override { queue_.finish(); }

  /// The case's kernel takes its operands, the columns of the first, and if groups are `tiles`, its rows.
  Launch bind(const Case& which, const Buffers& buffers, int share, bool tiles) {
    cl::Kernel kernel(program_, which.workload.c_str());
    std::vector<cl::Buffer> memories(buffers.size());
    cl_uint argument = 0;
    for (; argument < buffers.size(); ++argument) {
      memories[argument] = {context_, CL_MEM_USE_HOST_PTR, which.operands[argument].size() * sizeof(float),
                            buffers[argument]};
      kernel.setArg(argument, memories[argument]);
    }
    kernel.setArg(argument, static_cast<cl_int>(which.columns()));
    if (tiles) kernel.setArg(argument + 1, static_cast<cl_int>(which.rows()));
    const cl::NDRange group = tiles ? cl::NDRange(tile_side, tile_rows) : cl::NDRange(group_threads, 1);
    const cl::NDRange all(shares(which.columns(), share) * group.get()[0],
                          shares(which.rows(), share) * group.get()[1]);
    return [this, kernel, all, group, kept = std::move(memories)] {
      queue_.enqueueNDRangeKernel(kernel, cl::NullRange, all, group);
    };
  }

 private:
  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  cl::Program program_;
};

}  // namespace
}  // namespace bench

int main() try {
  using namespace bench;
  Pocl pocl;
  const auto in_shares = [&](int share, bool tiles) -> Implementation {
    return [&, share, tiles](const Case& which, const Buffers& buffers) {
      return pocl.bind(which, buffers, share, tiles);
    };
  };
  serve(pocl, {{"tiled_transpose", in_shares(tile_side, true)},
               {"shared_histogram", in_shares(histogram_share, false)},
               {"block_sum", in_shares(sum_share, false)},
               {"tiled_n_body", in_shares(group_threads, false)}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
