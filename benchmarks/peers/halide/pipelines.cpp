// Halide's stencils, with schedules written by hand. Writes a static library and a header for each into the folder that
// the one argument names, for the target in HL_TARGET or else this machine.
#include <Halide.h>

#include <filesystem>
#include <string>

#include "../../harness/case.hpp"

namespace {

using namespace Halide;

const Var x("x"), y("y"), z("z"), strip("strip");
const Target target = get_target_from_environment();
const int lanes = target.natural_vector_size<float>();

/// A position moved to the nearer edge. Rows and planes are clamped outside the innermost loop, and so cost nothing.
Expr inside(const Expr& position, const ImageParam& image, int axis) {
  return clamp(position, 0, image.dim(axis).extent() - 1);
}

Func blur(const ImageParam& image) {
  const auto weighted = [](auto at) {
    const float* weights = bench::blur_weights;
    return weights[0] * (at(-2) + at(2)) + weights[1] * (at(-1) + at(1)) + weights[2] * at(0);
  };
  Func down;
  Func result;
  down(x, y) = weighted([&](int step) { return image(x, inside(y + step, image, 1)); });
  result(x, y) = weighted([&](int step) { return down(inside(likely(x + step), image, 0), y); });
  result.split(y, strip, y, 32).parallel(strip).vectorize(x, lanes);
  down.store_at(result, strip).compute_at(result, y).vectorize(x, lanes);
  return result;
}

Func harris(const ImageParam& image) {
  const auto slope = [&](int along_x, int along_y) {
    const auto difference = [&](int side) {
      const Expr column = x + 1 + side * along_y;
      const Expr row = y + 1 + side * along_x;
      return image(column + along_x, row + along_y) - image(column - along_x, row - along_y);
    };
    Func gradient;
    gradient(x, y) = (difference(-1) + 2 * difference(0) + difference(1)) * (1.F / 12);
    return gradient;
  };
  const auto box = [](const Func& a, const Func& b) {
    Expr total = a(x, y) * b(x, y);
    for (int near = 1; near < 9; ++near) total += a(x + near % 3, y + near / 3) * b(x + near % 3, y + near / 3);
    return total;
  };
  Func dx = slope(1, 0);
  Func dy = slope(0, 1);
  const Expr xx = box(dx, dx);
  const Expr yy = box(dy, dy);
  const Expr xy = box(dx, dy);
  Func result;
  result(x, y) = xx * yy - xy * xy - bench::harris_sensitivity * (xx + yy) * (xx + yy);
  // Within a strip each row of the gradients is computed once, into a few lines that rotate.
  result.split(y, strip, y, 32).parallel(strip).vectorize(x, lanes);
  for (Func stage : {dx, dy}) stage.store_at(result, strip).compute_at(result, y).vectorize(x, lanes);
  dx.compute_with(dy, x);
  return result;
}

Func stencil_3d(const ImageParam& volume) {
  const auto beside = [&](int step) {
    return volume(inside(likely(x + step), volume, 0), y, z) + volume(x, inside(y + step, volume, 1), z) +
           volume(x, y, inside(z + step, volume, 2));
  };
  const Expr around = beside(-1) + beside(1);
  Func result;
  result(x, y, z) = volume(x, y, z) + bench::diffusivity * (around - 6 * volume(x, y, z));
  // A thread takes neighbouring planes, so that it finds two of the three that it reads in its own cache.
  result.split(z, strip, z, 4).parallel(strip).vectorize(x, lanes);
  return result;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  std::filesystem::create_directories(arguments[1]);
  const auto emit = [&](const std::string& name, int rank, Func (*define)(const ImageParam&)) {
    ImageParam input(Float(32), rank);
    Func result = define(input);
    for (int axis = 0; axis < rank; ++axis) {
      input.dim(axis).set_min(0);
      result.output_buffer().dim(axis).set_min(0);
    }
    result.compile_to_static_library(arguments[1] + ("/" + name), {input}, name, target);
  };
  emit("blur", 2, blur);
  emit("harris", 2, harris);
  emit("stencil_3d", 3, stencil_3d);
}
