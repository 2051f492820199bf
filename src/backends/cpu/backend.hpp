// The CPU back end, as the registry sees it.
#pragma once

#include "jit/backend.hpp"

namespace accy::backends {

/// Has one device: the host, with the cores that this process may use.
jit::BackendFactory& cpu_backend();

}  // namespace accy::backends
