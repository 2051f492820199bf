// Runs LLVM's code generator. Since LLVM may lack RTTI and a class here derives from one of its own, this is built
// without it.
#include "backends/cpu/object_file.hpp"

#include <memory>

#include <llvm/CodeGen/Passes.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/Pass.h>

namespace accy::backends::cpu {
namespace {

/// LLVM's own switch for its instruction scheduler is one for the whole process, so this leaves the pass out instead.
class Passes final : public llvm::legacy::PassManager {
 public:
  explicit Passes(bool keeps_order) : keeps_order_(keeps_order) {}

  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    if (!keeps_order_ || pass->getPassID() != &llvm::MachineSchedulerID) PassManager::add(owned.release());
  }

 private:
  bool keeps_order_;
};

}  // namespace

std::optional<std::string> generate_object(llvm::Module& module, llvm::TargetMachine& machine, bool keeps_order) {
  llvm::SmallVector<char, 0> object;
  llvm::raw_svector_ostream stream(object);
  Passes passes(keeps_order);
  if (machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile)) return std::nullopt;
  passes.run(module);
  return std::string(object.begin(), object.end());
}

}  // namespace accy::backends::cpu
