// The workloads as OpenMP loops with run-time parameters.
#include "../workloads.hpp"

namespace {

template <class Workload, class Element>
void launch(Workload workload, int items, const Element* __restrict x, const Element* __restrict y,
            Element* __restrict out) {
#pragma omp parallel for simd schedule(static) firstprivate(workload)
  for (int item = 0; item < items; ++item) workload(item, x, y, out);
}

}  // namespace

int main(int count, char** arguments) {
  return bench::run_peer(count, arguments, [](const auto& problem) {
    decltype(problem.first) out(problem.elements);
    const auto run = [&] {
      launch(problem.at_run_time(), problem.items, problem.first.data(), problem.second.data(), out.data());
    };
    run();
    problem.check(out);
    return bench::nanoseconds_of({run}, [] {})[0];
  });
}
