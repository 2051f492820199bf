// Lesson 5: devices and queues.
//
// A kernel belongs to no device. Tensors do, and accy never moves one unless it is told to.
#include <cstdio>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"

using namespace accy;

constexpr auto scale = kernel<"scale(x, y)">([](In<float, 1> x, Out<float, 1> y) { y = 2 * x; });

void use_two_queues(const Device& dev, const Tensor<float, 1>& x) {
  const auto y = empty<float>(dev, x.shape()), z = empty<float>(dev, x.shape());

  // A launch on a GPU returns at once, and its work joins a queue, which runs in order. Separate queues may run side
  // by side. Where one needs the result of another, it waits for an event that the other has recorded.
  Queue side = dev.new_queue();
  {
    QueueScope scope(side);  // This thread's launches, copies and allocations on dev now go to side.
    y.assign(x * 2.f);
  }
  dev.default_queue().wait(side.record());  // The host does not block.
  z.assign(y + 1.f);

  // The host waits only here, when it reads.
  check(z.to_vector() == std::vector{3.f, 5.f, 7.f}, "the second queue's work came first");
}

int main() {
  // On the CPU, a kernel can use the application's own memory in place.
  const std::vector<float> given = {1, 2, 3};
  std::vector<float> doubled(3);
  scale(given, doubled);
  check(doubled == std::vector{2.f, 4.f, 6.f}, "vectors as arguments");

  const auto on_host = borrow(device("cpu"), given.data(), {3});
  for (const Device& dev : devices()) {
    const DeviceProfile& profile = dev.profile();
    std::printf("%-8s %s\n         %d compute units, %.1f GiB\n", dev.name().c_str(), profile.identity.c_str(),
                profile.compute_units, static_cast<double>(profile.limits.memory_bytes) / (1 << 30));

    // `to` copies. The same kernel is then compiled for that device too.
    const auto x = on_host.to(dev), y = empty<float>(dev, {3});
    scale(x, y);
    check(y.to_vector() == doubled, "every device agrees");
    use_two_queues(dev, x);

    if (dev != on_host.device()) check_refused("cpu", [&] { scale(on_host, y); });
  }

  // Asking for a device by name gives that one or an error, and never a substitute.
  try {
    std::printf("\nThere is a %s device\n", device("cuda").name().c_str());
  } catch (const Error& error) {
    std::printf("\n%s\n", error.what());
  }

  // Code for a device can be made, and read, on a machine that has none.
  const std::vector<Artifact> code = scale.emit(Target::vulkan());
  std::printf("For Vulkan, the kernel is %zu bytes of SPIR-V\n", code[0].code.size());
  check(code[0].format == ArtifactFormat::spirv, "the format of the code");
}
