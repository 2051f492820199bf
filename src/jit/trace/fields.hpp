// Relates the fields of a call to a program: their values, their names, and what fixing them changes.
#pragma once

#include <string>
#include <vector>

#include "jit/extract/optimizer.hpp"
#include "jit/plan/arguments.hpp"
#include "jit/store/digest.hpp"
#include "jit/trace/stability.hpp"

namespace accy::jit {

std::size_t extent_field_count(const Signature& signature);
Fields fields_of(const Arguments& arguments);

/// The facts about scalars, as the e-graph takes them.
std::vector<ScalarFact> scalar_facts(const Signature& signature, std::span<const Fact> facts);
/// The arguments with the extents that the facts name fixed.
Arguments with_fixed_extents(Arguments arguments, std::span<const Fact> facts);

/// Without those that the signature declares already.
std::vector<Fact> new_facts(const Signature& signature, std::vector<Fact> facts);
/// Without the extents that are too long for a loop over them to be unrolled.
std::vector<Fact> without_long_extents(const Signature& signature, std::vector<Fact> facts);
/// Whether the facts are likely to remove much work: they give a costly op a constant operand, or fix a short loop.
bool are_promising(const Program& program, std::span<const Fact> facts);

/// Such as `x.shape(1) == 3, width == 7`.
std::string to_string(const Signature& signature, std::span<const Fact> facts);

/// Depends on neither the names in the program nor the numbering of ops, so that stored records outlast both.
Digest digest_of(const Program& program);
/// Coarse and readable, such as `4096x1024 4096x1024`: each extent rounded up to a power of two, with `~` after a
/// buffer whose rows are not a multiple of four long, and `/` after one that is not row-major.
std::string size_class_of(const Arguments& arguments);

}  // namespace accy::jit
