// Functions for Python's ctypes. Each gives null, or the message of the error that it met.
#include <optional>
#include <string>
#include <tuple>

#include <accy/accy.hpp>
#include <accy/interop/cuda.hpp>
#include <accy/interop/dlpack.hpp>
#include <accy/interop/npy.hpp>

#include "dlpack_versioned.hpp"

namespace {

using namespace accy;

template <class Action>
const char* attempt(const Action& action) {
  static std::string message;
  try {
    action();
    return nullptr;
  } catch (const Error& error) {
    message = error.what();
    return message.c_str();
  }
}

/// Calls `action` with a value of that type.
template <class Action>
void with_element(DType dtype, const Action& action) {
  const std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                   std::uint32_t, std::uint64_t, f16, bf16, float, double>
      values;
  std::apply([&](auto... value) { ((Tensor<decltype(value), 0>::dtype == dtype ? action(value) : void()), ...); },
             values);
}

template <class Managed>
const char* lend_back(Managed* given, Managed** back, DType dtype) {
  return attempt([&] {
    with_element(dtype, [&]<class T>(T /*value*/) { *back = to_dlpack<Managed>(transpose(from_dlpack<T, 2>(given))); });
  });
}

template <class Managed>
const char* double_and_sum(Managed* given, Managed** sums, const std::optional<Queue>& queue) {
  return attempt([&] {
    const Tensor<float, 2> x = from_dlpack<float, 2>(given);
    x.assign(x * 2.F);
    *sums = to_dlpack<Managed>(eval(sum(x, axis<1>)), queue);
  });
}

template <class Managed>
const char* double_and_sum(Managed* given, Managed** sums, CUstream_st* stream) {
  if (stream == nullptr) return double_and_sum(given, sums, std::nullopt);
  const Queue queue = cuda::borrow_queue(device("cuda"), stream);
  const QueueScope scope(queue);
  return double_and_sum(given, sums, queue);
}

}  // namespace

extern "C" {

/// The transpose, in the same memory.
const char* lend_back_legacy(DLManagedTensor* given, DLManagedTensor** back, int dtype) {
  return lend_back(given, back, static_cast<DType>(dtype));
}
const char* lend_back_versioned(DLManagedTensorVersioned* given, DLManagedTensorVersioned** back, int dtype) {
  return lend_back(given, back, static_cast<DType>(dtype));
}

/// Doubles a matrix in place and sums its rows, on `stream` unless that is null.
const char* double_and_sum_legacy(DLManagedTensor* given, DLManagedTensor** sums, CUstream_st* stream) {
  return double_and_sum(given, sums, stream);
}
const char* double_and_sum_versioned(DLManagedTensorVersioned* given, DLManagedTensorVersioned** sums,
                                     CUstream_st* stream) {
  return double_and_sum(given, sums, stream);
}

const char* default_stream(CUstream_st** stream) {
  return attempt([&] { *stream = cuda::stream_of(device("cuda").default_queue()); });
}

const char* synchronize(const char* name) {
  return attempt([&] { device(name).synchronize(); });
}

/// Loads a file of rank 0 to 3, and saves it again. A matrix is saved as its transpose.
const char* copy_npy(const char* from, const char* to) {
  return attempt([&] {
    const NpyInfo info = npy_info(from);
    const Device cpu = device("cpu");
    with_element(info.dtype, [&]<class T>(T /*value*/) {
      if constexpr (!std::is_same_v<T, bf16>) {
        switch (info.shape.size()) {
          case 0: return save_npy(to, load_npy<T, 0>(cpu, from));
          case 1: return save_npy(to, load_npy<T, 1>(cpu, from));
          case 2: return save_npy(to, transpose(load_npy<T, 2>(cpu, from)));
          default: return save_npy(to, load_npy<T, 3>(cpu, from));
        }
      }
    });
  });
}
}
