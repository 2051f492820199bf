// Code for processors other than the host is complete: a kernel is linked to no library, not even the compiler's.
#include <elf.h>

#include <llvm-c/Target.h>

#include "backends/cpu/compiler.hpp"
#include "backends/kernels.hpp"
#include "backends/support.hpp"
#include "jit/wording.hpp"
#include "targets/samples.hpp"

namespace accy::testing {
namespace {

using backends::cpu::InstructionSet;

template <class T>
T read_at(const std::string& object, std::size_t offset) {
  T value{};
  std::memcpy(&value, object.substr(offset, sizeof value).c_str(), sizeof value);
  return value;
}

std::vector<std::string> undefined_symbols(const std::string& object) {
  const auto header = read_at<Elf64_Ehdr>(object, 0);
  const auto section = [&](std::size_t k) {
    return read_at<Elf64_Shdr>(object, header.e_shoff + k * header.e_shentsize);
  };
  std::vector<std::string> names;
  for (std::size_t k = 0; k < header.e_shnum; ++k) {
    const Elf64_Shdr table = section(k);
    for (std::size_t at = table.sh_entsize; table.sh_type == SHT_SYMTAB && at < table.sh_size; at += table.sh_entsize) {
      const auto symbol = read_at<Elf64_Sym>(object, table.sh_offset + at);
      if (symbol.st_shndx == SHN_UNDEF)
        names.emplace_back(&object.at(section(table.sh_link).sh_offset + symbol.st_name));
    }
  }
  return names;
}

InstructionSet arm(const char* processor, const char* features) {
  return {"aarch64-unknown-linux-gnu", processor, features};
}
InstructionSet x86(const char* processor, const char* features) { return {"x86_64-pc-linux-gnu", processor, features}; }

class Processors : public ::testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
#if LLVM_HAS_AARCH64_TARGET
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
#else
    if (GetParam().is_arm()) GTEST_SKIP() << "this LLVM has no AArch64 target";
#endif
    if (GetParam().is_x86() && !InstructionSet::of_host().is_x86()) GTEST_SKIP() << "the host is not x86-64";
  }
};

// The x86 processors each have only some of the features that usually come together.
INSTANTIATE_TEST_SUITE_P(, Processors,
                         ::testing::ValuesIn(targets(arm("generic", "+fp-armv8,+neon"),
                                                     {arm("neoverse-v1", "+fp-armv8,+lse,+neon,+sve"),
                                                      x86("nehalem", "+sse4.1"), x86("ivybridge", "+avx,+f16c,+sse4.1"),
                                                      x86("bdver2", "+avx,+f16c,+fma,+sse4.1")})),
                         [](const auto& test) { return detail::identifier(test.param.processor); });

TEST_P(Processors, GetObjectFilesThatNeedNoLibrary) {
  const auto compiler = backends::cpu::make_compiler(GetParam());
  const auto check = [](const jit::Binary& binary) {
    EXPECT_EQ(read_at<Elf64_Ehdr>(binary.artifact.code, 0).e_machine, GetParam().is_arm() ? EM_AARCH64 : EM_X86_64);
    EXPECT_EQ(undefined_symbols(binary.artifact.code), std::vector<std::string>{}) << binary.entry;
  };
  const std::string plans = compile_samples(*compiler, check);
  for (const char* name :
       {"rows on cores", "across rows", "scan on cores", "stencil on cores", "scatter on cores", "network on cores",
        "radix pass on cores", "product on cores", "attention on cores", "few queries on cores", "workgroups"}) {
    EXPECT_TRUE(mentions(plans, name));
  }
  for (const kir::Kernel& kernel : test::every_kernel(compiler->profile()))
    check(test::compile(*compiler, kernel, {}).binary);
}

/// Of the instruction `vmovaps %zmm, offset(%rsp)`.
int count_spills(std::string_view code) {
  int spills = 0;
  for (std::size_t at = 0; at + 7 <= code.size(); ++at) {
    const std::string_view bytes = code.substr(at, 7);
    spills += int{bytes[0] == 0x62 && bytes.substr(2, 3) == "\x7c\x48\x29" && (bytes[5] & 7) == 4 && bytes[6] == 0x24};
  }
  return spills;
}

TEST(Registers, HoldAllSumsOfAProductWithFewColumns) {
  if (!InstructionSet::of_host().is_x86()) GTEST_SKIP() << "the host is not x86-64";
  const jit::Program product = recorded([](In<float, 2> a, In<float, 2> b, Out<float, 2> c) { c = matmul(a, b); });
  const auto matrix = [](std::int64_t rows, std::int64_t columns) {
    return Operand(DType::f32, {rows, columns}, {}, [] { return 1; });
  };
  const std::vector<Operand> operands{matrix(336, 2001), matrix(2001, 48), matrix(336, 48)};
  const std::string features = "+avx2,+avx512bw,+avx512dq,+avx512f,+avx512vl,+f16c,+fma,+sse4.1";
  for (const InstructionSet& instructions :
       {x86("icelake-server", features.c_str()), x86("znver4", (features + ",+sse4a").c_str())}) {
    Staged staged(product, operands, device("cpu"));
    const auto binaries = staged.compile_for(*backends::cpu::make_compiler(instructions));
    ASSERT_TRUE(mentions(staged.account, "part=8x48x4"));
    EXPECT_EQ(count_spills(binaries.front().artifact.code), 0) << instructions.processor;
  }
}

}  // namespace
}  // namespace accy::testing
