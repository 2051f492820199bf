// Uploads a case's block, runs a plan made for the given context, and interprets the same program.
#include "jit/random/runner.hpp"

#include <cstdio>
#include <cstring>

#include "jit/text.hpp"
#include "judge/interpreter.hpp"
#include "runtime/launch/executable.hpp"

namespace accy::testing {
namespace {

using namespace detail;

/// The position in the block of each element of a buffer, in row-major order.
std::vector<std::int64_t> positions_of(const RandomBuffer& buffer) {
  std::vector<std::int64_t> positions{buffer.offset};
  for (std::size_t axis = 0; axis < buffer.shape.size(); ++axis) {
    std::vector<std::int64_t> longer;
    for (const std::int64_t position : positions) {
      for (std::int64_t k = 0; k < buffer.shape[axis]; ++k) longer.push_back(position + k * buffer.strides[axis]);
    }
    positions = std::move(longer);
  }
  return positions;
}

/// The whole block as the program should leave it, and then each result.
std::vector<std::vector<Bits>> interpreted(const RandomCase& test) {
  std::vector<judging::Array> arrays;
  for (const RandomBuffer& buffer : test.buffers) {
    judging::Array& array = arrays.emplace_back(judging::Array{test.dtype, buffer.shape});
    for (const std::int64_t position : positions_of(buffer)) array.elements.push_back(test.block[position]);
  }
  arrays = judging::interpret(test.program.view(), arrays, test.scalars);
  std::vector<std::vector<Bits>> outcome{test.block};
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    const ir::BufferRole role = test.program.signature->buffers[k].role;
    if (role == ir::BufferRole::result) outcome.push_back(arrays[k].elements);
    if (role == ir::BufferRole::result || role == ir::BufferRole::in) continue;
    std::size_t next = 0;
    for (const std::int64_t position : positions_of(test.buffers[k])) outcome[0][position] = arrays[k].elements[next++];
  }
  return outcome;
}

std::vector<Bits> download(QueueState& queue, const Storage& storage, DType dtype, std::size_t count) {
  std::vector<std::byte> bytes(count * size_of(dtype));
  if (count > 0) queue.stream().download(bytes, storage.address());
  std::vector<Bits> elements(count);
  for (std::size_t k = 0; k < count; ++k) std::memcpy(&elements[k], &bytes[k * size_of(dtype)], size_of(dtype));
  return elements;
}

std::vector<std::vector<Bits>> launched(const RandomCase& test, DeviceState& device,
                                        const jit::ScheduleContext& context, std::string& account) {
  QueueState& queue = device.default_queue();
  const int element = size_of(test.dtype);
  std::vector<std::byte> bytes(test.block.size() * element);
  for (std::size_t k = 0; k < test.block.size(); ++k) std::memcpy(&bytes[k * element], &test.block[k], element);
  const StorageHandle block(allocate(queue, bytes.size()));
  queue.stream().upload(block->address(), bytes);

  std::vector<BufferRef> buffers;
  buffers.reserve(test.buffers.size());
  for (const RandomBuffer& buffer : test.buffers) {
    buffers.push_back(
        {block->address() + buffer.offset * element, buffer.shape.data(), buffer.strides.data(), block.get()});
  }
  const jit::Signature& signature = *test.program.signature;
  std::vector<ResultRef> results(signature.buffers.size() - buffers.size());
  const auto kernel = share_kernel(test.program.view(), {});
  const Call call{.kernel = kernel.get(), .buffers = buffers, .scalars = test.scalars, .results = results};
  jit::Dump dump("random", "case");
  const jit::Plan plan = make_plan(test.program, test.program, arguments_of(call), context, dump, &account);
  DeviceKernel& part = kernel->on(device);
  const auto variant = part.variant({part.form(), arguments_of(call), options_or_default(nullptr)}, plan, "a test");
  Executable(signature, plan, variant).run(call, queue);

  std::vector<std::vector<Bits>> outcome{download(queue, *block, test.dtype, test.block.size())};
  for (std::size_t k = 0; k < results.size(); ++k) {
    const StorageHandle result(results[k].storage);
    std::size_t count = 1;
    for (const std::int64_t extent : plan.results[k]) count *= extent;
    outcome.push_back(download(queue, *result, test.dtype, count));
  }
  return outcome;
}

::testing::AssertionResult agree(DType dtype, const std::vector<std::vector<Bits>>& got,
                                 const std::vector<std::vector<Bits>>& want) {
  for (std::size_t part = 0; part < want.size(); ++part) {
    if (got[part].size() != want[part].size())
      return ::testing::AssertionFailure() << "part " << part << " has the wrong size";
    for (std::size_t k = 0; k < want[part].size(); ++k) {
      const Bits a = got[part][k];
      const Bits b = want[part][k];
      // `maximum` may give either zero.
      if (a == b || (is_float(dtype) && float_value(dtype, a) == float_value(dtype, b))) continue;
      return ::testing::AssertionFailure() << "part " << part << ", element " << k << ": " << element_text(dtype, a)
                                           << " should be " << element_text(dtype, b);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace

::testing::AssertionResult matches_interpreter(const RandomCase& test, const Device& device,
                                               const jit::ScheduleContext& context, std::string& account) {
  try {
    return agree(test.dtype, launched(test, state_of(device), context, account), interpreted(test))
           << "\n"
           << to_string(test.program) << account;
  } catch (const Error& error) {
    return ::testing::AssertionFailure() << error.what() << "\n" << to_string(test.program) << account;
  }
}

void for_each_seed(std::uint32_t count, const std::function<void(std::uint32_t)>& body) {
  std::uint32_t first = 0;
  if (const char* seeds = std::getenv("ACCY_TEST_SEEDS")) {
    ASSERT_EQ(std::sscanf(seeds, "%u:%u", &first, &count), 2);
  }
  for (std::uint32_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE(text("seed ", seed));
    body(seed);
  }
}

}  // namespace accy::testing
