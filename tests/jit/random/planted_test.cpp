// Faults that are planted on purpose, each of which the first seeds must catch and shrink.
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>

#include "backends/cpu/backend.hpp"
#include "jit/random/campaign.hpp"
#include "jit/random/generate/generator.hpp"
#include "jit/random/runner.hpp"

namespace accy::testing {
namespace {

using ir::Op;

/// Shrinks the first failure among the first seeds. `may_fail` only saves the time of running the others.
std::optional<Finding> first_finding(DeviceState& device, const CaseMaker& make,
                                     const std::function<bool(const Case&)>& may_fail) {
  for (std::uint32_t seed = 0; seed < 5000; ++seed) {
    Choices random(seed);
    const Case test = make(random);
    if (!may_fail(test) || !try_case(test, device).mismatch) continue;
    Finding finding = investigate(random.taken(), make, device);
    std::printf("Seed %u shrinks to:\n%s", seed, finding.report.c_str());
    return finding;
  }
  return std::nullopt;
}

std::int64_t most_elements(const Case& test) {
  std::int64_t most = 0;
  for (const Buffer& buffer : test.buffers) most = std::max(most, judging::count_of(buffer.shape));
  return most;
}

/// The operand that is left if `a + 0` is `a`, which holds for every value but -0. The true rule is for `fast` alone.
ir::NodeId addend_beside_zero(const jit::Program& program, const ir::Node& node) {
  if (node.op != Op::add || !is_float(node.dtype) || node.math != Math::exact) return ir::no_node;
  const ir::Node& second = program.nodes[node.operands[1]];
  return second.op == Op::literal && second.payload == 0 ? node.operands[0] : ir::no_node;
}

/// The rule's work arrives as that of any rule which the C++ compiler has applied: in the embedded e-graph.
Case with_wrong_rule(Case test) {
  ir::EGraph graph(test.program.nodes, {}, 0);
  for (ir::NodeId id = 0; id < graph.written(); ++id) {
    const ir::NodeId addend = addend_beside_zero(test.program, test.program.nodes[id]);
    if (addend != ir::no_node) graph.merge(id, addend);
  }
  graph.rebuild();
  test.search = Search::of(graph);
  return test;
}

TEST(Planted, AWrongRuleIsCaughtAndShrunk) {
  DeviceState& cpu = host_device();
  const auto finding = first_finding(
      cpu, [&](Choices& random) { return with_wrong_rule(random_case(random, cpu.profile())); },
      [](const Case& test) {
        return std::ranges::any_of(test.program.nodes, [&](const ir::Node& node) {
          return addend_beside_zero(test.program, node) != ir::no_node;
        });
      });
  ASSERT_TRUE(finding);
  EXPECT_LE(finding->test.program.nodes.size(), 8);
  EXPECT_LE(most_elements(finding->test), 8);

  Case mended = finding->test;
  mended.search = {};
  EXPECT_EQ(try_case(mended, cpu).mismatch, std::nullopt);
}

/// The CPU's, but the mask of a row's last vector has one lane too many.
class WrongMasks final : public jit::Compiler {
 public:
  explicit WrongMasks(const jit::Compiler& real) : real_(real), dialect_(real.dialect()) {
    dialect_.narrowest_masked_store = 1;  // So that the masks reach it on any processor.
  }

  [[nodiscard]] const DeviceProfile& profile() const override { return real_.profile(); }
  [[nodiscard]] const kir::Dialect& dialect() const override { return dialect_; }
  [[nodiscard]] ArtifactFormat format() const override { return real_.format(); }
  [[nodiscard]] std::string identity() const override { return "wrong masks"; }
  [[nodiscard]] jit::Compiled compile(const kir::Kernel& kernel, const jit::CompileRequest& request) const override {
    kir::Kernel changed = kernel;
    for (const kir::Instruction& store : kernel.code) {
      if (store.kind != kir::Kind::store || store.operands.size() < 3) continue;
      kir::Instruction& mask = changed.code[store.operands[2]];
      if (mask.kind == kir::Kind::compute && mask.op == Op::less) mask.op = Op::less_equal;
    }
    return real_.compile(changed, request);
  }

 private:
  const jit::Compiler& real_;
  kir::Dialect dialect_;
};

class DriverWithWrongMasks final : public jit::Driver {
 public:
  [[nodiscard]] const jit::Compiler& compiler() const override { return compiler_; }
  std::unique_ptr<jit::Code> load(const jit::Binary& binary) override { return real_->load(binary); }
  std::unique_ptr<jit::Stream> new_stream() override { return real_->new_stream(); }
  /// With room for the element too many.
  std::optional<jit::Address> allocate(std::size_t bytes) override { return real_->allocate(bytes + room); }
  void release(jit::Address address, std::size_t bytes) override { real_->release(address, bytes + room); }

 private:
  static constexpr std::size_t room = 4096;

  std::unique_ptr<jit::Driver> real_ = backends::cpu_backend().open(0);
  WrongMasks compiler_{real_->compiler()};
};

TEST(Planted, AWrongTailMaskIsCaughtAndShrunk) {
  constexpr int unused_index = 1000;
  static auto& flawed = *new DeviceState("flawed", unused_index, std::make_unique<DriverWithWrongMasks>());
  const auto finding = first_finding(
      flawed, [](Choices& random) { return random_case(random, flawed.profile(), Repertoire::arrays); },
      [](const Case&) { return true; });
  ASSERT_TRUE(finding);
  EXPECT_LE(finding->test.program.nodes.size(), 8);
  EXPECT_LE(most_elements(finding->test), 32);
  EXPECT_EQ(try_case(finding->test, host_device()).mismatch, std::nullopt);
}

TEST(Planted, ACampaignGoesOnAfterACrashAndAHang) {
  const Campaign campaign{.first = 10, .count = 20, .processes = 2, .patience = std::chrono::milliseconds(500)};
  const Tally tally = run_campaign(campaign, [](std::uint32_t seed) {
    if (seed == 13) std::raise(SIGKILL);
    for (volatile bool spins = seed == 17; spins;) continue;
    return seed != 25;
  });
  EXPECT_EQ(tally.passed, 17);
  EXPECT_EQ(tally.failed, 1);
  EXPECT_EQ(tally.crashed, std::vector<std::uint32_t>{13});
  EXPECT_EQ(tally.hung, std::vector<std::uint32_t>{17});
}

}  // namespace
}  // namespace accy::testing
