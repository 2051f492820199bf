// Lesson 4: descriptors and e-graphs.
//
// A kernel is a constant. The C++ compiler has already worked out what it reads and writes, its descriptor, and many
// ways to compute it, its e-graph. The JIT starts from those.
#include <cstdio>
#include <string>

#include <accy/accy.hpp>

#include "support/check.hpp"

using namespace accy;

// `dims` fixes extents, which each launch then checks.
constexpr auto blend =
    kernel<"blend(a, b, share, mixed)">([](In<float, dims<4, 4>> a, In<float, dims<4, 4>> b, Scalar<float> share,
                                           Out<float, dims<4, 4>> mixed) { mixed = a + share * (b - a); });

// So a program can hold a kernel to a budget when it is compiled.
constexpr Descriptor described = blend.descriptor();
static_assert(described.buffer_count == 3 && described.buffers[2].access == Access::write);
static_assert(described.rw_bytes_lower_bound == 4 * 4 * sizeof(float));

// An e-graph holds programs that are equal, sharing their common parts. A rule such as `x / 4 = x * 0.25` adds a form
// and removes none, so no early rewrite can block a better one. The JIT picks the cheapest form for the device.
//
// Which forms count as equal is the kernel's math tier. Under `exact`, the default, they must round alike. `fast` may
// also fuse a product with a sum, or multiply by a reciprocal.
template <Math Tier>
constexpr auto curve =
    kernel<"curve(x, scale)", Tier>([](In<float, 1> x, Scalar<float> scale) { return x * x / 4 + x / scale + 1; });

template <Math Tier>
void show(const char* tier, const Tensor<float, 1>& x) {
  constexpr auto graph = curve<Tier>.egraph();
  std::printf("\n--- %s: %d nodes in %d classes of equal values\n%s\n", tier, static_cast<int>(graph.node_count),
              static_cast<int>(graph.class_count), curve<Tier>.explain(x, 3.f).text.c_str());
}

int main() {
  std::printf("%s has %zu buffers\n", std::string(described.name).c_str(), described.buffer_count);
  for (const BufferDescriptor& buffer : described.buffers) {
    std::printf("  %-6s %lu elements, %s\n", std::string(buffer.name).c_str(), buffer.count,
                buffer.access == Access::read ? "read" : "written");
  }

  const auto x = empty<float>(default_device(), {1000});
  x.assign(random_uniform<float>(1, x.shape()));
  show<Math::exact>("exact", x);
  show<Math::fast>("fast", x);
  static_assert(curve<Math::fast>.egraph().node_count > curve<Math::exact>.egraph().node_count);

  const auto given = x.to_vector();
  const auto exact = curve<Math::exact>(x, 3.f).to_vector(), fast = curve<Math::fast>(x, 3.f).to_vector();
  int changed = 0;
  for (std::size_t k = 0; k < given.size(); ++k) {
    check(close_to(exact[k], given[k] * given[k] / 4. + given[k] / 3. + 1, 2e-7), "the formula");
    check(close_to(fast[k], exact[k], 2e-7), "fast differs only in rounding");
    changed += fast[k] != exact[k] ? 1 : 0;
  }
  std::printf("The fast form changes the last bits of %d results in %zu\n", changed, given.size());
}
