// Runs a few of LLVM's passes before its code generator. The IR is vectorised already, so little is left to optimise.
#include "backends/cpu/compiler.hpp"

#include <mutex>
#include <vector>

#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/LoopRotation.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/Mem2Reg.h>

#include "backends/cpu/blas.hpp"
#include "backends/cpu/emitter.hpp"
#include "backends/cpu/fork.hpp"
#include "backends/cpu/object_file.hpp"
#include "backends/cpu/probe.hpp"
#include "backends/cpu/wide_masks.hpp"
#include "jit/text.hpp"

namespace accy::backends::cpu {
namespace {

using detail::fail;

std::unique_ptr<llvm::TargetMachine> make_machine(const InstructionSet& instructions) {
  static const bool unsupported = llvm::InitializeNativeTarget() || llvm::InitializeNativeTargetAsmPrinter();
  std::string problem;
  const llvm::Target* target = unsupported ? nullptr : llvm::TargetRegistry::lookupTarget(instructions.triple, problem);
  if (target == nullptr) fail(ErrorCode::device_unavailable, "LLVM has no target ", instructions.triple, ": ", problem);
  llvm::TargetOptions options;
  options.LoopAlignment = 32;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(instructions.triple, instructions.processor, instructions.features, options,
                                  llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

void optimize(llvm::Function& function, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);

  llvm::LoopPassManager loop_passes;
  loop_passes.addPass(llvm::LoopRotatePass());
  loop_passes.addPass(llvm::LICMPass(llvm::LICMOptions()));
  llvm::FunctionPassManager passes;
  passes.addPass(llvm::PromotePass());
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(std::move(loop_passes), /*UseMemorySSA=*/true));
  passes.addPass(llvm::SimplifyCFGPass());
  passes.run(function, functions);
}

class Compiler final : public jit::Compiler {
 public:
  explicit Compiler(const InstructionSet& instructions) : instructions_(instructions), profile_(probe(instructions)) {
    dialect_.vectors = true;
    dialect_.rounds_f32 = dialect_.rounds_f64 = instructions.rounds_to_integers();
    dialect_.gathers = instructions.gathers_even_lanes();
    dialect_.scatters = dialect_.gathers && instructions.scatters();
    dialect_.narrowest_masked_store = instructions.narrowest_masked_store();
    dialect_.native = [converts_f16 = instructions.converts_f16()](kir::Op op, DType result, DType operand, Math) {
      if (op == kir::Op::cast) return converts_f16 && result == DType::f16 && operand == DType::f32;
      return detail::is_float(operand) && (op == kir::Op::divide || op == kir::Op::sqrt);
    };
  }

  [[nodiscard]] const DeviceProfile& profile() const override { return profile_; }
  [[nodiscard]] const kir::Dialect& dialect() const override { return dialect_; }
  [[nodiscard]] ArtifactFormat format() const override { return ArtifactFormat::object; }
  [[nodiscard]] const jit::VendorLibrary* vendor_library() const override { return open_blas(profile_.compute_units); }
  [[nodiscard]] std::string identity() const override {
    return detail::text(profile_.driver, ' ', instructions_.triple, ' ', instructions_.processor, ' ',
                        instructions_.features);
  }

  [[nodiscard]] jit::Compiled compile(const kir::Kernel& kernel, const jit::CompileRequest& request) const override {
    if (request.format != format()) fail(ErrorCode::capability_mismatch, "the CPU compiles only to object files");
    if (kernel.threads != 1) {
      fail(ErrorCode::capability_mismatch, "a group on the CPU has 1 thread, not ", kernel.threads);
    }
    const auto no_fork = delay_fork();
    std::unique_ptr<llvm::TargetMachine> machine = take_machine();
    jit::Compiled compiled = compile_with(*machine, kernel, request.with_listing);
    const std::scoped_lock lock(mutex_);
    idle_machines_.push_back(std::move(machine));
    return compiled;
  }

 private:
  /// A target machine is slow to make, and serves one thread at a time.
  std::unique_ptr<llvm::TargetMachine> take_machine() const {
    const std::scoped_lock lock(mutex_);
    if (idle_machines_.empty()) return make_machine(instructions_);
    std::unique_ptr<llvm::TargetMachine> machine = std::move(idle_machines_.back());
    idle_machines_.pop_back();
    return machine;
  }

  jit::Compiled compile_with(llvm::TargetMachine& machine, const kir::Kernel& kernel, bool with_listing) const {
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module module("accy", context);
    module.setTargetTriple(instructions_.triple);
    module.setDataLayout(machine.createDataLayout());
    const Emitted emitted = emit(kernel, instructions_, module);
    optimize(*emitted.function, machine);
    if (instructions_.vector_bytes() == 32) widen_masks(*emitted.function);

    jit::Compiled compiled;
    if (with_listing) llvm::raw_string_ostream(compiled.listing) << module;
    compiled.binary = {.artifact = {format(), {}},
                       .entry = emitted.function->getName().str(),
                       .argument_words = kernel.argument_words,
                       .shared_bytes = emitted.scratch_bytes};
    std::optional<std::string> object = generate_object(module, machine, kernel.keeps_order);
    if (!object) fail(ErrorCode::internal, "LLVM cannot write object files for this host");
    compiled.binary.artifact.code = std::move(*object);
    return compiled;
  }

  InstructionSet instructions_;
  DeviceProfile profile_;
  kir::Dialect dialect_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<llvm::TargetMachine>> idle_machines_;
};

}  // namespace

std::unique_ptr<jit::Compiler> make_compiler(const InstructionSet& instructions) {
  return std::make_unique<Compiler>(instructions);
}

}  // namespace accy::backends::cpu
