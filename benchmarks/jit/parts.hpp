// The parts of accy's side. Each prints its results as lines of JSON, and throws at a wrong one.
#pragma once

#include <accy/runtime/device.hpp>

namespace bench {

/// Must be the first launch of the process.
void first_call(const accy::Device& dev);
void specialization(const accy::Device& dev, int size);
void replay(const accy::Device& dev, int size, double seconds, bool specialize);
void memory(const accy::Device& dev, int launches);

}  // namespace bench
