// Lesson 6: stencils.
//
// Some arrays are easiest to define one element at a time. `tabulate(shape, f)` is the array of `f(i, j)`, and `f` may
// read any element of any other array.
#include <cstdint>
#include <utility>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/draw.hpp"

using namespace accy;

// No subscript is unsafe. Outside the array `u(i, j)` is 0, `clamped(u)` repeats the edge, and `wrapped(u)` comes in
// from the other side. The tests for that cost nothing away from the edges, since the interior gets code of its own.
constexpr auto laplacian = kernel<"laplacian(u)">([](In<float, 2> u) {
  const auto at = clamped(u);
  return tabulate(u.shape(), [&](Index i, Index j) {
    return at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1) - 4 * u(i, j);
  });
});

// An `In` always holds the values from before the launch, even if the same tensor is passed as the `Out`. Where that
// needs a copy, accy makes one; two tensors that swap places avoid it.
constexpr auto diffuse =
    kernel<"diffuse(u, next)">([](In<float, 2> u, Out<float, 2> next) { next = u + 0.2f * laplacian(u); });

// A C++ `for` runs while the kernel is recorded, and so is unrolled. An `if` cannot look at a value that does not exist
// yet: `where` chooses instead.
constexpr auto life = kernel<"life(cells)">([](In<int, 2> cells) {
  return tabulate(cells.shape(), [&](Index i, Index j) {
    auto neighbours = -cells(i, j);
    for (int k = 0; k < 9; ++k) neighbours = neighbours + wrapped(cells)(i + k / 3 - 1, j + k % 3 - 1);
    return where(neighbours == 2, cells(i, j), cast<int>(neighbours == 3));
  });
});

int main() {
  const Device dev = default_device();

  constexpr int rows = 16, columns = 64;
  std::vector<float> drops(rows * columns);
  drops[4 * columns + 12] = drops[10 * columns + 24] = drops[14 * columns + 52] = 1;
  auto u = tensor(dev, drops, {rows, columns}), next = empty<float>(dev, u.shape());
  for (int step = 0; step < 40; ++step) {
    diffuse(u, next);
    std::swap(u, next);
  }
  draw("Three drops of heat, 40 steps later", u);
  check(close_to(eval(sum(u)).item(), 3), "no heat leaves through a clamped edge");
  check(eval(max(u)).item() < 0.05, "the heat has spread");

  // A glider moves one cell down and to the right in four generations, so on this torus it is home after 32.
  std::vector<int> glider(8 * 8);
  for (const int place : {1, 10, 16, 17, 18}) glider[place] = 1;
  auto cells = tensor(dev, glider, {8, 8});
  const auto film = zeros<int>(dev, {8, 8 * 9});
  for (int generation = 0; generation < 32; ++generation) {
    if (generation % 4 == 0) slice(film, axis<1>, generation / 4 * 9, generation / 4 * 9 + 8).assign(4 * cells + 1);
    cells = life(cells);
    check((cells.to_vector() == glider) == (generation == 31), "the glider goes once round the torus");
  }
  draw("Every fourth generation of a glider", film);
}
