// A step needs the neighbours' rows only for the slab's first and last. So the default queue works on the interior
// while those rows travel, and a second queue then uploads them, works on the two edges and downloads the results.
#include "slab.hpp"

#include <array>
#include <utility>

namespace heat {
namespace {

using namespace accy;

/// The interior and the edges use the one kernel, under exact math, so the result does not depend on where the cuts
/// are.
constexpr auto diffuse = kernel<"diffuse(above, middle, below, next)">([](In<float, 2> above, In<float, 2> middle,
                                                                          In<float, 2> below, Out<float, 2> next) {
  next = tabulate(middle.shape(), [&](Index i, Index j) {
    return middle(i, j) + rate * (above(i, j) + below(i, j) + middle(i, j - 1) + middle(i, j + 1) - 4 * middle(i, j));
  });
});

Tensor<float, 2> row(const Tensor<float, 2>& rows, std::int64_t index) {
  return slice(rows, axis<0>, index, index + 1);
}

}  // namespace

Slab::Slab(MPI_Comm ranks, const Device& device, std::span<const float> temperatures, int columns)
    : ranks_(ranks),
      edge_queue_(device.new_queue()),
      now_(tensor(device, temperatures, {std::ssize(temperatures) / columns, columns})),
      next_(empty<float>(device, now_.shape())),
      sent_(2 * columns),
      received_(2 * columns) {
  int rank = 0, count = 0;
  MPI_Comm_rank(ranks, &rank);
  MPI_Comm_size(ranks, &count);
  if (rank > 0) above_ = rank - 1;
  if (rank + 1 < count) below_ = rank + 1;

  edge_queue_.wait(device.default_queue().record());
  const QueueScope scope(edge_queue_);
  edges_ = empty<float>(device, {2, columns});
  halo_ = empty<float>(device, {2, columns});
  fetch_edges(now_);
}

void Slab::step() {
  const std::int64_t last = now_.shape(0) - 1;
  const int columns = static_cast<int>(now_.shape(1));
  const Queue interior_queue = now_.device().default_queue();

  // Nothing comes from beyond the plate, so that side of the halo stays 0.
  std::array<MPI_Request, 4> requests{};
  MPI_Irecv(received_.data(), columns, MPI_FLOAT, above_, 0, ranks_, &requests[0]);
  MPI_Irecv(received_.data() + columns, columns, MPI_FLOAT, below_, 0, ranks_, &requests[1]);
  MPI_Isend(sent_.data(), columns, MPI_FLOAT, above_, 0, ranks_, &requests[2]);
  MPI_Isend(sent_.data() + columns, columns, MPI_FLOAT, below_, 0, ranks_, &requests[3]);

  // The edges wait for the interior of the step before, but not for that of this one.
  edge_queue_.wait(interior_queue.record());
  diffuse.on(interior_queue)(slice(now_, axis<0>, 0, last - 1), slice(now_, axis<0>, 1, last),
                             slice(now_, axis<0>, 2, last + 1), slice(next_, axis<0>, 1, last));

  MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
  const QueueScope scope(edge_queue_);
  halo_.copy_from(received_);
  diffuse(row(halo_, 0), row(now_, 0), row(now_, 1), row(next_, 0));
  diffuse(row(now_, last - 1), row(now_, last), row(halo_, 1), row(next_, last));
  interior_queue.wait(edge_queue_.record());
  fetch_edges(next_);
  std::swap(now_, next_);
}

void Slab::fetch_edges(const Rows& rows) {
  // A read by the host waits for every queue that has written the tensor. Only the edge queue writes this one.
  edges_.assign(slice(rows, axis<0>, 0, rows.shape(0), rows.shape(0) - 1));
  edges_.copy_to(sent_);
}

KernelStats Slab::stats() const { return diffuse.stats(now_.device()); }

}  // namespace heat
