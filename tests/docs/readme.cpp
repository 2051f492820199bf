// The program on the README's first screen, and a check of its result.
#include <accy/accy.hpp>
using namespace accy;

constexpr auto row_softmax = kernel<"row_softmax(x, y)">([](In<float, 2> x, Out<float, 2> y) {
  auto e = exp(x - max(x, axis<-1>, keepdims));
  y = e / sum(e, axis<-1>, keepdims);
});

int main() {
  auto x = full<float>(default_device(), {4096, 4096}, 1);
  auto y = empty<float>(x.device(), x.shape());
  row_softmax(x, y);
  float total = eval(sum(y)).item();
  return total == 4096 ? 0 : 1;
}
