// Writes a launch's fault record.
#pragma once

#include "jit/kir/builder.hpp"
#include "jit/schedule/blueprint.hpp"

namespace accy::jit {

class FaultWriter {
 public:
  /// Must be made at the start of the kernel.
  FaultWriter(kir::Builder& builder, const Blueprint& blueprint);

  /// Reports the fault, with that lane's i64 index, if `failed` is set in some lane.
  void report(Fault fault, kir::Value failed, kir::Value index);
  /// Must come at the end of the kernel.
  void finish();

 private:
  void note(Fault fault, kir::Value failed, kir::Value index);

  kir::Builder& builder_;
  const Blueprint& blueprint_;
  kir::MemoryId record_;
  kir::Local fault_;
  kir::Local index_;
};

}  // namespace accy::jit
