// The first call of the same softmax through Halide's JIT, vectorised and parallel as accy's is.
#include <Halide.h>

#include "../measure.hpp"
#include "../softmax.hpp"

namespace {

using namespace Halide;

double first_call_ms(int sign) {
  std::vector<float> host = bench::random_values<float>(bench::softmax_rows * bench::softmax_columns, 1);
  std::vector<float> got(host.size());
  const Buffer<float> input(host.data(), bench::softmax_columns, bench::softmax_rows);
  Buffer<float> output(got.data(), bench::softmax_columns, bench::softmax_rows);

  const bench::Stopwatch watch;
  const int lanes = get_jit_target_from_environment().natural_vector_size<float>();
  ImageParam x(Float(32), 2);
  Var column, row, lane;
  RVar outer, inner;
  const RDom k(0, x.width());
  Func value, largest, power, total, y;
  value(column, row) = sign < 0 ? -x(column, row) : x(column, row);
  largest(row) = Float(32).min();
  largest(row) = max(largest(row), value(k, row));
  power(column, row) = exp(value(column, row) - largest(row));
  total(row) += power(k, row);
  y(column, row) = power(column, row) / total(row);
  y.parallel(row).vectorize(column, lanes);
  power.compute_at(y, row).vectorize(column, lanes);
  for (Func reduction : {largest, total}) {
    Func partial = reduction.compute_at(y, row).update().split(k, outer, inner, lanes).rfactor(inner, lane);
    partial.compute_at(y, row).vectorize(lane).update().vectorize(lane);
  }
  x.set(input);
  y.realize(output);
  const double milliseconds = 1e3 * watch.seconds();

  bench::require_close("softmax", got, bench::expected_softmax(host, sign));
  return milliseconds;
}

}  // namespace

int main() {
  const double first = first_call_ms(1);
  const double second = first_call_ms(-1);
  bench::Result()("first_ms", first)("second_ms", second);
}
