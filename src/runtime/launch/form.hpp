// A kernel as it is extracted for one profile, and the plans made from that.
#pragma once

#include <memory>

#include "jit/pipeline.hpp"
#include "jit/store/assumptions.hpp"
#include "runtime/launch/kernel_state.hpp"
#include "runtime/launch/options.hpp"

namespace accy::detail {

struct Form;

/// All that a plan follows from.
struct Recipe {
  const Form& form;
  const jit::Arguments& arguments;
  const CheckedOptions& options;
  /// The form must have been extracted with the facts about scalars.
  jit::Assumptions assumptions{};
  jit::Fit fit = jit::Fit::this_layout;

  /// The form's extraction, unless the arguments' shapes call for their own.
  [[nodiscard]] std::shared_ptr<const jit::Extraction> extraction() const;
  [[nodiscard]] jit::Plan plan() const;
  [[nodiscard]] jit::Plan plan(jit::Dump& dump, std::string* account = nullptr) const;
  /// What goes on each module.
  [[nodiscard]] jit::Attributes attributes() const;
};

struct Form {
  /// Throws `capability_mismatch` if the compiler's profile cannot run the kernel.
  Form(KernelState& kernel, const jit::Compiler& compiler, std::span<const jit::Fact> facts = {},
       jit::ExtractionContext context = {});

  const jit::Program written;
  const jit::Compiler& compiler;
  const DeviceProfile& profile;
  const jit::Optimizer optimizer;
  const jit::ExtractionContext context;
  std::shared_ptr<const jit::Extraction> extraction;  ///< Made without regard to shapes.
  jit::TargetProfile target;
};

}  // namespace accy::detail
