// Generated CUDA is compiled for real architectures, which needs NVRTC and no GPU.
#include <memory>

#include "backends/cuda/api.hpp"
#include "backends/cuda/backend.hpp"
#include "backends/cuda/nvrtc.hpp"
#include "backends/errors.hpp"
#include "backends/kernels.hpp"
#include "backends/support.hpp"

namespace accy::test {
namespace {

class CudaCompiler : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      hopper_ = for_architecture(90);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::device_unavailable) throw;
      GTEST_SKIP() << error.what();
    }
  }

  static std::unique_ptr<jit::Compiler> for_architecture(int architecture) {
    return backends::cuda_backend().cross_compiler(Target::cuda(architecture));
  }

  std::string ptx(const kir::Kernel& kernel) {
    return compile(*hopper_, kernel, {.format = hopper_->format()}).binary.artifact.code;
  }

  std::unique_ptr<jit::Compiler> hopper_;
};

bool has(const std::string& code, std::string_view part) { return code.find(part) != std::string::npos; }

TEST_F(CudaCompiler, MakesACubinOfEveryKernel) {
  for (const kir::Kernel& kernel : every_kernel(hopper_->profile())) {
    const Artifact cubin = compile(*hopper_, kernel, {.format = ArtifactFormat::cubin}).binary.artifact;
    EXPECT_EQ(cubin.format, ArtifactFormat::cubin);
    EXPECT_TRUE(cubin.code.starts_with("\177ELF")) << kernel.name;
  }
}

TEST_F(CudaCompiler, KeepsToTheInstructionsOfAnOlderArchitecture) {
  const auto turing = for_architecture(75);
  const kir::Kernel kernel = every_op(DType::bf16, Math::fast);
  EXPECT_TRUE(compile(*turing, kernel, {.format = ArtifactFormat::cubin}).binary.artifact.code.starts_with("\177ELF"));
}

TEST_F(CudaCompiler, GivesPtxForAnArchitectureNewerThanItself) {
  const auto binary = compile(*for_architecture(990), advance(64), {.format = ArtifactFormat::cubin}).binary;
  EXPECT_EQ(binary.artifact.format, ArtifactFormat::ptx);
  EXPECT_TRUE(has(binary.artifact.code, ".entry " + binary.entry));
}

TEST_F(CudaCompiler, UsesWideAccessesWithTheirCachePolicies) {
  const auto ampere = for_architecture(80);
  const kir::Kernel kernel = reverse_runs(DType::f32, 4, 64, 1024);
  const std::string code = compile(*ampere, kernel, {.format = ampere->format()}).binary.artifact.code;
  EXPECT_FALSE(has(code, "griddepcontrol"));
  for (const char* part : {".target sm_80", ".maxntid 64", "ld.global.nc.v4.f32", "ld.global.cs.nc.v4.f32",
                           "st.global.cs.v4.f32", "ld.volatile.global.v4.f32", "st.shared.v4.f32"}) {
    EXPECT_TRUE(has(code, part)) << part;
  }
}

TEST_F(CudaCompiler, AKernelThatStartsEarlyWaitsBeforeItLoads) {
  const std::string code = ptx(reverse_runs(DType::f32, 4, 64, 1024));
  ASSERT_TRUE(has(code, "ld.global.v4.f32"));
  EXPECT_LT(code.find("griddepcontrol.wait"), code.find("ld.global"));
  EXPECT_FALSE(has(code, ".nc"));
}

TEST_F(CudaCompiler, NeverContracts) {
  // With a rounding mode spelled out, the assembler may not fuse them either.
  const std::string code = ptx(multiply_then_add(DType::f32));
  EXPECT_TRUE(has(code, "mul.rn.f32") && has(code, "add.rn.f32") && !has(code, "fma.")) << code;
}

TEST_F(CudaCompiler, TakesArgumentsUpToTheLimit) {
  EXPECT_FALSE(compile(*hopper_, weigh_words(4095), {.format = ArtifactFormat::cubin}).binary.artifact.code.empty());
  EXPECT_TRUE(fails_with(ErrorCode::limit_exceeded, "4096 words of arguments", [&] { ptx(weigh_words(4096)); }));
}

TEST_F(CudaCompiler, RefusesAnArchitectureThatIsTooOld) {
  EXPECT_TRUE(fails_with(ErrorCode::capability_mismatch, "sm_20 is too old",
                         [] { compile(*for_architecture(20), advance(64), {.format = ArtifactFormat::ptx}); }));
}

TEST(CudaSetUp, SaysWhatToInstall) {
  EXPECT_TRUE(fails_with(ErrorCode::device_unavailable, "NVIDIA driver installed",
                         [] { backends::cuda::open_api("libaccy-absent.so"); }));
  EXPECT_TRUE(fails_with(ErrorCode::device_unavailable, "install the CUDA toolkit",
                         [] { backends::cuda::Nvrtc(backends::cuda::Nvrtc::oldest_major - 1); }));
}

}  // namespace
}  // namespace accy::test
