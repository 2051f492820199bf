// Holds back the report of an index out of range until what was read is known to be used.
#pragma once

#include "jit/plan/terms.hpp"

namespace accy::jit {

/// The stage with each check for `Fault::element` moved to the stores, scans and sorts that its value reaches, so that
/// one in an arm that `where` discards reports nothing.
Stage defer_checks(const Stage& stage, Fit fit);

}  // namespace accy::jit
