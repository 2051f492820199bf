// Lesson 1: a first kernel.
//
// A kernel is a lambda over whole arrays. It says what the result is, and leaves the loops, vectors and threads to
// accy.
#include <cmath>
#include <cstdio>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/draw.hpp"

using namespace accy;

// The string names the kernel and its parameters, for messages. `In<float, 1>` is an array of floats with one axis,
// `Scalar` is a number from the host, and assigning to an `Out` writes it.
//
// The body runs only once, inside the C++ compiler, which records what it does. No extent is known by then, so the one
// kernel serves arrays of any length.
constexpr auto ring = kernel<"ring(t, damping, y)">(
    [](In<float, 1> t, Scalar<float> damping, Out<float, 1> y) { y = exp(-damping * t) * cos(t); });

// A kernel may return its result instead, and the call then allocates it.
constexpr auto energy = kernel<"energy(y)">([](In<float, 1> y) { return sum(y * y); });

int main() {
  std::vector<float> times(72);
  for (std::size_t k = 0; k < times.size(); ++k) times[k] = 0.35f * static_cast<float>(k);

  // A tensor is an array on a device. This is a GPU if there is one, and otherwise the CPU.
  const Device dev = default_device();
  const Tensor<float, 1> t = tensor(dev, times);
  const Tensor<float, 1> y = empty<float>(dev, t.shape());

  // A kernel runs where its arguments live. The first call compiles it for that device, and later ones reuse the code.
  ring(t, 0.1f, y);
  chart("A damped oscillation", y, 11);

  // `to_vector` and `item` wait for the result and bring it to the host.
  const std::vector<float> got = y.to_vector();
  double total = 0;
  for (std::size_t k = 0; k < times.size(); ++k) {
    check(close_to(got[k], std::exp(-0.1 * times[k]) * std::cos(times[k])), "each element follows the formula");
    total += got[k] * got[k];
  }
  std::printf("\nIts energy, summed on %s, is %.4f\n", dev.name().c_str(), energy(y).item());
  check(close_to(energy(y).item(), total), "the sum of squares");

  // A wrong type or rank does not compile. A wrong shape throws, before anything is written.
  try {
    ring(t, 0.1f, empty<float>(dev, {5}));
    check(false, "an output of the wrong length is refused");
  } catch (const Error& error) {
    std::printf("A mistake reads: %s\n", error.what());
    check(error.code() == ErrorCode::shape_mismatch, "the error's code");
  }
}
