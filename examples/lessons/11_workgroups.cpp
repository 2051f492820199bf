// Lesson 11: workgroups.
//
// When an algorithm is about which thread does what, write it that way. A kernel whose first parameter is a `Group`
// describes one thread, as in CUDA or a compute shader. It still runs on every device, the CPU included.
#include <cstdio>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/draw.hpp"

using namespace accy;

// A group of 32 x 8 threads reads a tile along its rows into shared memory, waits until all have done so, and writes
// it out along the rows of the result. The edges need no test: out of range, a read gives 0 and a write does nothing.
constexpr auto tiled_transpose = kernel<"tiled_transpose(x, tile, y)">(
    [](Group<32, 8> g, In<float, 2> x, Shared<float, 32, 33> tile, Out<float, 2> y) {
      auto tx = g.local_id(0);
      auto ty = g.local_id(1);
      auto left = g.group_id(0) * 32;
      auto top = g.group_id(1) * 32;
      for (int j = 0; j < 32; j += 8) tile.at(ty + j, tx) = x(top + ty + j, left + tx);
      g.barrier();
      for (int j = 0; j < 32; j += 8) y.at(left + ty + j, top + tx) = tile(tx, ty + j);
    });

// Each thread plays the chaos game: it jumps halfway to a random corner of a triangle, again and again, and marks where
// it lands. `g.var` is a variable that `g.for_` and `g.if_` may assign, and atomics let threads share the canvas.
constexpr int jumps = 100, unmarked = 20;
constexpr auto chaos_game = kernel<"chaos_game(canvas)">([](Group<64> g, InOut<int, 2> canvas) {
  auto x = g.var(0.f);
  auto y = g.var(0.f);
  g.for_(0, jumps, [&](Index jump) {
    const auto corner = floor(3 * random_uniform_at<float>(1, g.global_id() * jumps + jump));
    x = (x + corner / 2) / 2;
    y = (y + where(corner == 1, 0.f, 1.f)) / 2;
    g.if_(jump >= unmarked, [&] {
      const auto cell = [](const auto& share, Index extent) {
        return minimum(cast<std::int64_t>(share * cast<float>(extent)), extent - 1);
      };
      atomic_add(canvas.at(cell(y, canvas.shape(0)), cell(x, canvas.shape(1))), 1);
    });
  });
});

int main() {
  constexpr int rows = 16, columns = 64;
  std::vector<int> first_picture;
  for (const Device& dev : devices()) {
    // The caller says how many groups run. A `Shared` parameter takes no argument.
    const auto canvas = zeros<int>(dev, {rows, columns});
    chaos_game.launch(groups(8), canvas);
    check(eval(sum(canvas)).item() == 8 * 64 * (jumps - unmarked), "no mark is lost");
    if (first_picture.empty()) {
      draw("The marks of 512 threads", canvas);
      first_picture = canvas.to_vector();
    }
    check(canvas.to_vector() == first_picture, "every device draws the same picture");

    const auto x = eval(cast<float>(canvas));
    const auto y = empty<float>(dev, {columns, rows});
    tiled_transpose.launch(groups((columns + 31) / 32, (rows + 31) / 32), x, y);
    check(y.to_vector() == transpose(x).to_vector(), "the transpose");
    std::printf("Both kernels are right on %s\n", dev.name().c_str());
  }
}
