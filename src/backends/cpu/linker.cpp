// Links with LLVM's ORC. Each kernel has a session of its own, so loads share no lock and no names.
#include "backends/cpu/linker.hpp"

#include <llvm/ExecutionEngine/JITLink/JITLinkMemoryManager.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/Process.h>
#include <llvm/TargetParser/Host.h>

#include "backends/cpu/fork.hpp"
#include "jit/text.hpp"

namespace accy::backends::cpu {
namespace {

namespace orc = llvm::orc;

class Session final : public LinkedCode {
 public:
  Session() {
    session_.setErrorReporter([this](llvm::Error error) { problems_ += llvm::toString(std::move(error)) + "; "; });
  }
  ~Session() override {
    const auto no_fork = delay_fork();
    llvm::consumeError(session_.endSession());
  }

  void load(const jit::Binary& binary) {
    const auto no_fork = delay_fork();
    orc::JITDylib& library = session_.createBareJITDylib("kernel");
    check(layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(binary.artifact.code)));
    auto symbol = session_.lookup({&library}, binary.entry);
    check(symbol.takeError());
    entry = symbol->getAddress().toPtr<EntryPoint>();
    scratch_bytes = static_cast<std::size_t>(binary.shared_bytes);
  }

 private:
  void check(llvm::Error error) const {
    if (!error) return;
    detail::fail(ErrorCode::invalid_artifact, "cannot load CPU code: ", problems_, llvm::toString(std::move(error)));
  }

  std::string problems_;
  llvm::jitlink::InProcessMemoryManager memory_{llvm::sys::Process::getPageSizeEstimate()};
  orc::ExecutionSession session_{std::make_unique<orc::UnsupportedExecutorProcessControl>(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>(), llvm::sys::getProcessTriple())};
  orc::ObjectLinkingLayer layer_{session_, memory_};
};

}  // namespace

std::unique_ptr<LinkedCode> link(const jit::Binary& binary) {
  if (binary.artifact.format != ArtifactFormat::object) {
    detail::fail(ErrorCode::invalid_artifact, "cannot load CPU code: it is not an object file");
  }
  auto session = std::make_unique<Session>();
  session->load(binary);
  return session;
}

}  // namespace accy::backends::cpu
