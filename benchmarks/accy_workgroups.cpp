// accy's side of the workgroup kernels. `peers/cuda_workgroups.cu` and `peers/opencl.cpp` have the same four.
#include "accy_machine.hpp"
#include "harness/workgroups.hpp"

namespace bench {
namespace {

using namespace accy;

constexpr auto tiled_transpose = kernel<"tiled_transpose(x, tile, y)">(
    [](Group<tile_side, tile_rows> g, In<float, 2> x, Shared<float, tile_side, tile_side + 1> tile, Out<float, 2> y) {
      auto tx = g.local_id(0);
      auto ty = g.local_id(1);
      auto left = g.group_id(0) * tile_side;
      auto top = g.group_id(1) * tile_side;
      for (int j = 0; j < tile_side; j += tile_rows) tile.at(ty + j, tx) = x(top + ty + j, left + tx);
      g.barrier();
      for (int j = 0; j < tile_side; j += tile_rows) y.at(left + ty + j, top + tx) = tile(tx, ty + j);
    });

constexpr auto shared_histogram = kernel<"shared_histogram(x, bins, counts)">(
    [](Group<group_threads> g, In<int, 1> x, Shared<int, group_threads> bins, InOut<int, 1> counts) {
      auto t = g.local_id();
      bins.at(t) = 0;
      g.barrier();
      auto begin = g.group_id() * histogram_share;
      g.for_(begin + t, minimum(begin + histogram_share, x.shape(0)), group_threads,
             [&](Index i) { atomic_add(bins.at(x(i)), 1); });
      g.barrier();
      atomic_add(counts.at(t), bins(t));
    });

constexpr auto block_sum = kernel<"block_sum(x, partial, sums)">(
    [](Group<group_threads> g, In<float, 1> x, Shared<float, group_threads> partial, Out<float, 1> sums) {
      auto t = g.local_id();
      auto first = g.group_id() * sum_share + t;
      auto total = x(first);
      for (int k = group_threads; k < sum_share; k += group_threads) total = total + x(first + k);
      partial.at(t) = total;
      g.barrier();
      for (int half = group_threads / 2; half > 0; half /= 2) {
        g.if_(t < half, [&] { partial.at(t) += partial(t + half); });
        g.barrier();
      }
      g.if_(t == 0, [&] { sums.at(g.group_id()) = partial(0); });
    });

constexpr auto tiled_n_body = kernel<"tiled_n_body(x, y, z, mass, tile, ax, ay, az)", Math::fast>(
    [](Group<group_threads> g, In<float, 1> x, In<float, 1> y, In<float, 1> z, In<float, 1> mass,
       Shared<float, group_threads, 4> tile, Out<float, 1> ax, Out<float, 1> ay, Out<float, 1> az) {
      auto t = g.local_id();
      auto i = g.global_id();
      auto own_x = x(i);
      auto own_y = y(i);
      auto own_z = z(i);
      auto sum_x = g.var(0.F);
      auto sum_y = g.var(0.F);
      auto sum_z = g.var(0.F);
      g.for_(0, x.shape(0), group_threads, [&](Index first) {
        const std::array body{x(first + t), y(first + t), z(first + t), mass(first + t)};
        for (int k = 0; k < 4; ++k) tile.at(t, k) = body.at(k);
        g.barrier();
        g.for_(0, group_threads, [&](Index j) {
          auto dx = tile(j, 0) - own_x;
          auto dy = tile(j, 1) - own_y;
          auto dz = tile(j, 2) - own_z;
          auto nearness = rsqrt(softening + dx * dx + dy * dy + dz * dz);
          auto pull = tile(j, 3) * nearness * nearness * nearness;
          sum_x += pull * dx;
          sum_y += pull * dy;
          sum_z += pull * dz;
        });
        g.barrier();
      });
      ax.at(i) = sum_x;
      ay.at(i) = sum_y;
      az.at(i) = sum_z;
    });

/// Launches a group for each `share` elements of the first argument.
template <class Kernel>
auto in_shares(Kernel kernel, int share) {
  return [=](const auto& first, const auto&... rest) {
    kernel.launch(groups(shares(first.size(), share)), first, rest...);
  };
}

}  // namespace

Implementations workgroup_kernels(const AccyMachine& machine) {
  const auto transposed = [](const auto& x, const auto& y) {
    tiled_transpose.launch(groups(shares(x.shape(1), tile_side), shares(x.shape(0), tile_side)), x, y);
  };
  return {
      {"tiled_transpose", machine.with_ranks<2, 2>(transposed)},
      {"shared_histogram",
       machine.with_types<Tensor<int, 1>, Tensor<int, 1>>(in_shares(shared_histogram, histogram_share))},
      {"block_sum", machine.with_ranks<1, 1>(in_shares(block_sum, sum_share))},
      {"tiled_n_body", machine.with_ranks<1, 1, 1, 1, 1, 1, 1>(in_shares(tiled_n_body, group_threads))},
  };
}

}  // namespace bench
