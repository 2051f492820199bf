// Finding devices by name, and what is left of them after `fork` and after `main`.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

#include <accy/runtime/tensor.hpp>

#include "support/devices.hpp"

namespace accy {
namespace {

using testing::throws;

/// Checks `condition` in a new process, where nothing has been opened or read from the environment yet.
#define EXPECT_IN_NEW_PROCESS(condition)          \
  GTEST_FLAG_SET(death_test_style, "threadsafe"); \
  EXPECT_EXIT(std::exit((condition) ? 0 : 1), ::testing::ExitedWithCode(0), "")

bool has_loaded(std::string_view library) {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find(library) != std::string::npos;
}

Device default_given(const char* name) {
  setenv("ACCY_DEVICE", name, 1);
  return default_device();
}

TEST(Devices, StartWithTheCpuAndAnswerToTheirNames) {
  EXPECT_EQ(devices().at(0).backend(), Backend::cpu);
  for (const Device& dev : devices()) EXPECT_EQ(device(dev.name()), dev);
  EXPECT_EQ(device(" CPU : 0\n").name(), "cpu");
}

TEST(Devices, RefuseOtherNames) {
  for (const char* name : {"gpu", "", "cpu:", "cpu:-1", "cpu:0x", "cpu:99999999999"}) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {name, "cpu, cuda, vulkan"}, [&] { device(name); })) << name;
  }
  EXPECT_TRUE(throws(ErrorCode::device_unavailable, {"cpu:1", "has 1"}, [] { device("cpu:1"); }));
  EXPECT_TRUE(throws(ErrorCode::device_unavailable, {"cuda"}, [] { device("cuda:999"); }));
}

TEST(Devices, AreOpenedOnlyWhenNamed) {
  EXPECT_IN_NEW_PROCESS(tensor(device("cpu"), {1}).item() == 1 && has_loaded("libaccy") && !has_loaded("libvulkan") &&
                        !has_loaded("libcuda"));
}

TEST(Devices, TakeTheDefaultFromTheEnvironment) {
  EXPECT_IN_NEW_PROCESS(default_given(devices().back().name().c_str()) == devices().back());
  EXPECT_IN_NEW_PROCESS(!default_given("").profile().emulated);
  EXPECT_IN_NEW_PROCESS(throws(ErrorCode::invalid_argument, {"ACCY_DEVICE", "tpu"}, [] { default_given("tpu"); }));
}

class Process : public testing::DeviceTest {};
ACCY_ON_EVERY_DEVICE(Process);

TEST_P(Process, MayEndBeforeATensor) {
  static Tensor<float, 1> survivor;
  EXPECT_IN_NEW_PROCESS((survivor = full<float>(dev(), {1000}, 1)).size() == 1000);
}

TEST_P(Process, KeepsOnlyTheCpuAfterFork) {
  auto inherited = full<int>(dev(), {1}, 7);
  const bool on_cpu = dev().backend() == Backend::cpu;
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(60);
    bool right = on_cpu ? inherited.item() == 7
                        : throws(ErrorCode::device_unavailable, {"fork"}, [&] { (void)inherited.item(); }) &&
                              throws(ErrorCode::device_unavailable, {"fork"}, [] { (void)dev(); });
    inherited = {};
    right = right && devices().size() == 1 && full<std::int16_t>(device("cpu"), {1 << 22}, 3).to_vector().back() == 3;
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(inherited.item(), 7);
}

}  // namespace
}  // namespace accy
