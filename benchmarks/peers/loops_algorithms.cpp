// The peer of plain loops under OpenMP, for scans, stencils, loops, gather and scatter. It is built with -ffast-math.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "harness/harness.hpp"

namespace bench {
namespace {

using Index = std::int64_t;

int count_threads() {
  int count = 0;
#pragma omp parallel reduction(+ : count)
  count = 1;
  return count;
}

const int threads = count_threads();

/// Calls `body(part, begin, end)` on each thread, for equal parts of the positions.
template <class Body>
void for_parts(Index count, Body body) {
#pragma omp parallel for schedule(static)
  for (int part = 0; part < threads; ++part) body(part, count * part / threads, count * (part + 1) / threads);
}

/// Each thread totals its part, and then scans it from the total of the parts before.
template <class Before, class After>
void scan_between(const Case& which, const Buffers& buffers, Before before, After after) {
  std::vector<float> totals(threads);
  for_parts(which.columns(), [&, x = buffers[0]](int part, Index begin, Index end) {
    float total = 0;
#pragma omp simd reduction(+ : total)
    for (Index k = begin; k < end; ++k) total += before(x[k]);
    totals[part] = total;
  });
  for_parts(which.columns(), [&](int part, Index begin, Index end) {
    const float* x = buffers[0];
    float* y = buffers[1];
    float total = std::accumulate(totals.begin(), totals.begin() + part, 0.F);
#pragma omp simd reduction(inscan, + : total)
    for (Index k = begin; k < end; ++k) {
      total += before(x[k]);
#pragma omp scan inclusive(total)
      y[k] = after(total);
    }
  });
}

void scan(const Case& which, const Buffers& buffers) {
  scan_between(which, buffers, [](float x) { return x; }, [](float total) { return total; });
}

void fused_scan(const Case& which, const Buffers& buffers) {
  scan_between(which, buffers, [](float x) { return x * x * x; }, [](float total) { return 0.5F * std::abs(total); });
}

void recurrence(const Case& which, const Buffers& buffers) {
  const float *a = buffers[0], *b = buffers[1];
  float* y = buffers[2];
  std::vector<std::pair<float, float>> maps(threads);
  for_parts(which.columns(), [&](int part, Index begin, Index end) {
    float gain = 1;
    float value = 0;
    for (Index k = begin; k < end; ++k) {
      gain *= a[k];
      value = a[k] * value + b[k];
    }
    maps[part] = {gain, value};
  });
  for_parts(which.columns(), [&](int part, Index begin, Index end) {
    float value = 0;
    for (int earlier = 0; earlier < part; ++earlier) value = maps[earlier].first * value + maps[earlier].second;
    for (Index k = begin; k < end; ++k) y[k] = value = a[k] * value + b[k];
  });
}

Index nearest(Index position, Index extent) { return std::clamp<Index>(position, 0, extent - 1); }

/// Blurs down the columns into one padded row, and then along that.
void blur(const Case& which, const Buffers& buffers) {
  const Index rows = which.rows();
  const Index columns = which.columns();
#pragma omp parallel
  {
    std::vector<float> padded(columns + 4);
    float* line = padded.data() + 2;
#pragma omp for
    for (Index row = 0; row < rows; ++row) {
      const float* x[5];
      for (int tap = 0; tap < 5; ++tap) x[tap] = buffers[0] + nearest(row + tap - 2, rows) * columns;
      const auto weighted = [](auto at) {
        return blur_weights[0] * (at(0) + at(4)) + blur_weights[1] * (at(1) + at(3)) + blur_weights[2] * at(2);
      };
#pragma omp simd
      for (Index k = 0; k < columns; ++k) line[k] = weighted([&](int tap) { return x[tap][k]; });
      line[-2] = line[-1] = line[0];
      line[columns + 1] = line[columns] = line[columns - 1];
      float* y = buffers[1] + row * columns;
#pragma omp simd
      for (Index k = 0; k < columns; ++k) y[k] = weighted([&](int tap) { return line[k + tap - 2]; });
    }
  }
}

void stencil_3d(const Case& which, const Buffers& buffers) {
  const Index planes = which.operands[0].shape[0];
  const Index rows = which.operands[0].shape[1];
  const Index columns = which.columns();
#pragma omp parallel for collapse(2)
  for (Index i = 0; i < planes; ++i) {
    for (Index j = 0; j < rows; ++j) {
      const auto line = [&](Index plane, Index row) {
        return buffers[0] + (nearest(plane, planes) * rows + nearest(row, rows)) * columns;
      };
      const float *x = line(i, j), *front = line(i - 1, j), *back = line(i + 1, j), *up = line(i, j - 1),
                  *down = line(i, j + 1);
      float* y = buffers[1] + (i * rows + j) * columns;
      const auto update = [=](Index k, Index left, Index right) {
        y[k] = x[k] + diffusivity * (front[k] + back[k] + up[k] + down[k] + x[left] + x[right] - 6 * x[k]);
      };
      update(0, 0, 1);
#pragma omp simd
      for (Index k = 1; k < columns - 1; ++k) update(k, k - 1, k + 1);
      update(columns - 1, columns - 2, columns - 1);
    }
  }
}

/// Each thread counts into several copies in turn, so that equal neighbours do not wait for each other.
void histogram(const Case& which, const Buffers& buffers) {
  constexpr int copies = 4;
  const Index bins = which.operands[1].size();
  const std::int32_t* x = integers(buffers[0]);
  std::int32_t* counts = integers(buffers[1]);
  std::fill_n(counts, bins, 0);
  for_parts(which.columns(), [=](int /*part*/, Index k, Index end) {
    std::vector<std::int32_t> own(copies * bins);
    for (; k + copies <= end; k += copies) {
      for (int copy = 0; copy < copies; ++copy) ++own[x[k + copy] * copies + copy];
    }
    for (; k < end; ++k) ++own[Index{x[k]} * copies];
#pragma omp critical
    for (Index at = 0; at < copies * bins; ++at) counts[at / copies] += own[at];
  });
}

void row_gather(const Case& which, const Buffers& buffers) {
  const Index rows = which.rows();
  const Index columns = which.columns();
  const std::int32_t* from = integers(buffers[1]);
#pragma omp parallel for
  for (Index row = 0; row < rows; ++row) {
    std::memcpy(buffers[2] + row * columns, buffers[0] + from[row] * columns, columns * sizeof(float));
  }
}

/// No compiler vectorises a loop that each pixel leaves by itself, so a block of pixels runs until all have left.
void mandelbrot(const Case& which, const Buffers& buffers) {
  constexpr int block = 64;
  const Index rows = which.rows();
  const int columns = static_cast<int>(which.columns());
#pragma omp parallel for schedule(dynamic)
  for (Index row = 0; row < rows; ++row) {
    const float y = mandelbrot_top + static_cast<float>(row) * (mandelbrot_side / static_cast<float>(rows));
    for (int first = 0; first < columns; first += block) {
      float x[block], re[block], im[block];
      std::int32_t steps[block] = {};
      for (int k = 0; k < block; ++k) {
        re[k] = x[k] =
            mandelbrot_left + static_cast<float>(first + k) * (mandelbrot_side / static_cast<float>(columns));
        im[k] = y;
      }
      for (int step = 0, running = 1; step < mandelbrot_steps && running != 0; ++step) {
        running = 0;
        for (int k = 0; k < block; ++k) {
          const int inside = static_cast<int>(steps[k] == step) & static_cast<int>(re[k] * re[k] + im[k] * im[k] <= 4);
          const float next = re[k] * re[k] - im[k] * im[k] + x[k];
          im[k] = 2 * re[k] * im[k] + y;
          re[k] = next;
          steps[k] += inside;
          running |= inside;
        }
      }
      std::copy_n(steps, std::min(block, columns - first), integers(buffers[0]) + row * columns + first);
    }
  }
}

void n_body(const Case& which, const Buffers& buffers) {
  const Index count = which.columns();
  const float *x = buffers[0], *y = buffers[1], *z = buffers[2], *mass = buffers[3];
#pragma omp parallel for
  for (Index i = 0; i < count; ++i) {
    float ax = 0, ay = 0, az = 0;
#pragma omp simd reduction(+ : ax, ay, az)
    for (Index j = 0; j < count; ++j) {
      const float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      const float nearness = 1 / std::sqrt(softening + dx * dx + dy * dy + dz * dz);
      const float pull = mass[j] * nearness * nearness * nearness;
      ax += pull * dx;
      ay += pull * dy;
      az += pull * dz;
    }
    buffers[4][i] = ax;
    buffers[5][i] = ay;
    buffers[6][i] = az;
  }
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  Machine host;
  serve(host, {
                  {"scan", direct(scan)},
                  {"fused_scan", direct(fused_scan)},
                  {"recurrence", direct(recurrence)},
                  {"blur", direct(blur)},
                  {"stencil_3d", direct(stencil_3d)},
                  {"histogram", direct(histogram)},
                  {"histogram_one_bin", direct(histogram)},
                  {"row_gather", direct(row_gather)},
                  {"mandelbrot", direct(mandelbrot)},
                  {"n_body", direct(n_body)},
              });
}
