// Lesson 14: judging.
//
// Which device is fastest for this kernel, and do they all give the right answer? `judge` measures both.
#include <cstdio>

#include <accy/accy.hpp>

#include "support/check.hpp"

using namespace accy;

constexpr auto normalize =
    kernel<"normalize(x, y)">([](In<float, 2> x, Out<f16, 2> y) { y = cast<f16>(layer_norm(x, 1e-5f)); });

int main() {
  const Device cpu = device("cpu");
  const auto x = empty<float>(cpu, {128, 768});
  const auto y = zeros<f16>(cpu, x.shape());
  x.assign(random_normal<float>(1, x.shape()));

  // The judge copies the arguments to each device and times the kernel there. It compares each result with that of a
  // plain interpreter, which runs the kernel as it was written, with no rewriting and no schedule.
  const Judgement report = judge(normalize, x, y);
  for (const JudgeRow& row : report.rows)
    std::printf("%s %s: %.0f ns %s\n", row.device.name().c_str(), row.source.c_str(), row.median_ns,
                row.disagreement.c_str());
  for (const SkippedDevice& skipped : report.skipped) std::printf("Skipped %s\n", skipped.reason.c_str());
  for (const JudgeRow& row : report.rows) check(row.agrees, "every device agrees with the interpreter");
  check(report.rows.size() >= devices().size(), "every device has a row");
  check(eval(count_nonzero(y)).item() == 0, "the judge leaves the arguments alone");

  // The fastest device is not always the best. `best_device` also counts the copies there and back, which for a small
  // array often cost more than the kernel. It uses the measurements that the judge has just stored.
  const Device best = best_device(normalize, x, y);
  std::printf("\nThe fastest is %s. For data on the host, the best is %s.\n", report.fastest().device.name().c_str(),
              best.name().c_str());

  const auto there = y.to(best);
  normalize(x.to(best), there);
  check(close_to(eval(var(cast<float>(there))).item(), 1, 1e-3), "normalised rows have variance 1");
}
