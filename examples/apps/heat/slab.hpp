// One rank's rows of a plate whose surroundings are at temperature 0.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <span>
#include <vector>

#include <accy/accy.hpp>

namespace heat {

/// The share of the difference from each neighbour that a cell takes in one step. Above 1/4 the steps are unstable.
inline constexpr float rate = 0.2f;

class Slab {
 public:
  /// The ranks hold the plate from the top down, each at least two rows of it.
  Slab(MPI_Comm ranks, const accy::Device& device, std::span<const float> temperatures, int columns);

  /// Every rank must call it.
  void step();
  [[nodiscard]] std::vector<float> temperatures() const { return now_.to_vector(); }
  [[nodiscard]] accy::KernelStats stats() const;

 private:
  using Rows = accy::Tensor<float, 2>;

  /// Brings the first and last of these rows to the host.
  void fetch_edges(const Rows& rows);

  MPI_Comm ranks_;
  int above_ = MPI_PROC_NULL;
  int below_ = MPI_PROC_NULL;
  accy::Queue edge_queue_;
  Rows now_;
  Rows next_;
  // Two rows each: the upper, then the lower.
  Rows edges_;
  Rows halo_;
  std::vector<float> sent_;
  std::vector<float> received_;
};

}  // namespace heat
