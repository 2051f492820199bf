// The workloads as CUDA kernels with run-time parameters, one thread to an item.
#include <memory>

#include "../workloads.hpp"

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
auto upload(const std::vector<T>& host) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, host.size() * sizeof(T)));
  std::unique_ptr<T, cudaError_t (*)(void*)> owner(memory, cudaFree);
  check(cudaMemcpy(memory, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return owner;
}

template <class Workload, class Element>
__global__ void each_item(Workload workload, int items, const Element* __restrict__ x, const Element* __restrict__ y,
                          Element* __restrict__ out) {
  const int item = blockIdx.x * blockDim.x + threadIdx.x;
  if (item < items) workload(item, x, y, out);
}

template <class Workload>
double time_on_gpu(const bench::Problem<Workload>& problem) {
  constexpr int threads = 256;
  std::vector<typename Workload::Element> got(problem.elements);
  const auto x = upload(problem.first), y = upload(problem.second), out = upload(got);
  const auto run = [&] {
    each_item<<<(problem.items + threads - 1) / threads, threads>>>(problem.at_run_time(), problem.items, x.get(),
                                                                    y.get(), out.get());
  };
  run();
  check(cudaMemcpy(got.data(), out.get(), got.size() * sizeof got[0], cudaMemcpyDeviceToHost));
  problem.check(got);
  return bench::nanoseconds_of({bench::Action(run)}, [] { check(cudaDeviceSynchronize()); })[0];
}

}  // namespace

int main(int count, char** arguments) {
  return bench::run_peer(count, arguments, [](const auto& problem) { return time_on_gpu(problem); });
}
