// Loads and saves NumPy's `.npy` format, as a file or as bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include <accy/export.hpp>
#include <accy/runtime/tensor.hpp>

namespace accy {

struct NpyInfo {
  DType dtype = DType::f32;
  std::vector<std::int64_t> shape;
};

/// What a file holds, for a caller that does not know which tensor to ask for.
[[nodiscard]] ACCY_EXPORT NpyInfo npy_info(const std::filesystem::path& file);
[[nodiscard]] ACCY_EXPORT NpyInfo npy_info(std::span<const std::byte> bytes);

namespace detail {

/// These two fill in `shape`, and give contiguous storage with one reference.
ACCY_EXPORT Storage* read_npy(const Device& device, const std::filesystem::path& file, DType dtype,
                              std::span<std::int64_t> shape);
ACCY_EXPORT Storage* read_npy(const Device& device, std::span<const std::byte> bytes, DType dtype,
                              std::span<std::int64_t> shape);
ACCY_EXPORT std::vector<std::byte> npy_bytes(const TensorRef& tensor);
ACCY_EXPORT void write_npy(const std::filesystem::path& file, const TensorRef& tensor);

template <class T>
constexpr DType npy_dtype() {
  constexpr DType dtype = dtype_of<std::remove_const_t<T>>;
  static_assert(dtype != DType::bf16, "accy: NumPy has no bf16; cast it to or from float");
  return dtype;
}

template <class T, int Rank, class Source>
Tensor<T, Rank> npy_tensor(const Device& device, const Source& source) {
  Shape<Rank> shape{};
  Storage* storage = read_npy(device, source, npy_dtype<T>(), shape);
  return TensorAccess::adopt<T>(storage, shape, row_major_strides(shape));
}

}  // namespace detail

/// A new row-major tensor, whatever the order of the file's axes and bytes. Elements are never converted.
template <class T, int Rank>
[[nodiscard]] Tensor<T, Rank> load_npy(const Device& device, const std::filesystem::path& file) {
  return detail::npy_tensor<T, Rank>(device, file);
}
template <class T, int Rank>
[[nodiscard]] Tensor<T, Rank> from_npy(const Device& device, std::span<const std::byte> bytes) {
  return detail::npy_tensor<T, Rank>(device, bytes);
}

/// The bytes that `numpy.save` writes for such an array. The file's name is taken as it is.
template <class T, int Rank>
void save_npy(const std::filesystem::path& file, const Tensor<T, Rank>& tensor) {
  detail::npy_dtype<T>();
  detail::write_npy(file, detail::TensorAccess::ref(tensor));
}
template <class T, int Rank>
[[nodiscard]] std::vector<std::byte> to_npy(const Tensor<T, Rank>& tensor) {
  detail::npy_dtype<T>();
  return detail::npy_bytes(detail::TensorAccess::ref(tensor));
}

}  // namespace accy
