// The statements of a Group kernel, for people.
#pragma once

#include <string>

#include "jit/program.hpp"

namespace accy::jit {

/// One line for each statement, indented by its block, after the nodes that it is the first to need.
std::string thread_listing(const Program& program);

}  // namespace accy::jit
