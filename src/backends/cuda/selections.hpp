// Mends the PTX that the assembler of CUDA 13.0 gets wrong: a choice between -0 and 1 or -1, in f32, which it takes for
// the conversion of a truth value, and so gives +0. NVRTC's optimiser makes such choices from much else, such as
// `-cast<float>(a < b)`, so they can be found only afterwards.
#pragma once

#include <string>

namespace accy::backends::cuda {

/// Makes each such choice one between bits, and says whether there was any.
bool mend_selections(std::string& ptx);

}  // namespace accy::backends::cuda
