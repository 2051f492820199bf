// `Tensor`, a shared and strided handle to device memory, and the functions that make one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <accy/ir/dtype.hpp>
#include <accy/runtime/axes.hpp>
#include <accy/runtime/call.hpp>
#include <accy/runtime/device.hpp>
#include <accy/runtime/error.hpp>
#include <accy/runtime/memory.hpp>
#include <accy/runtime/options.hpp>
#include <accy/runtime/queue.hpp>

namespace accy {

template <class T, int Rank>
class Tensor;

namespace detail {

template <class X>
inline constexpr bool is_tensor = false;
template <class T, int Rank>
inline constexpr bool is_tensor<Tensor<T, Rank>> = true;

/// What `Tensor::assign` calls. The DSL defines it, with `run(target, value)` and `run(target, value, options)`.
template <Math Tier, class Value>
struct Assign;

template <std::size_t Rank>
constexpr Shape<Rank> row_major_strides(const Shape<Rank>& shape) {
  Shape<Rank> strides{};
  std::int64_t stride = 1;
  for (std::size_t k = Rank; k-- > 0;) {
    strides[k] = stride;
    if (shape[k] > 1) stride *= shape[k];
  }
  return strides;
}

template <std::size_t Rank>
std::int64_t extent_along(int axis, const Shape<Rank>& shape) {
  constexpr int rank = Rank;
  if (axis < -rank || axis >= rank) refuse_axis(axis, shape);
  return shape.data()[axis < 0 ? axis + rank : axis];
}

template <int Rank>
Shape<Rank> shape_in(const ResultRef& result) {
  Shape<Rank> shape{};
  for (int k = 0; k < Rank; ++k) shape[k] = result.shape[k];
  return shape;
}

/// How the rest of accy reads and makes tensors.
struct TensorAccess {
  /// Points into `tensor`. Throws for one that is default-constructed or moved from.
  template <class T, int Rank>
  static BufferRef buffer(const Tensor<T, Rank>& tensor) {
    if (tensor.storage_ == nullptr) refuse_null_tensor();
    return {reinterpret_cast<std::uintptr_t>(tensor.data_), tensor.shape_.data(), tensor.strides_.data(),
            tensor.storage_};
  }

  template <class T, int Rank>
  static TensorRef ref(const Tensor<T, Rank>& tensor) {
    return {buffer(tensor), dtype_of<std::remove_const_t<T>>, Rank};
  }

  /// Takes over one reference to `storage`.
  template <class T, std::size_t Rank>
  static Tensor<T, Rank> adopt(Storage* storage, const Shape<Rank>& shape, const Shape<Rank>& strides) {
    return {storage, reinterpret_cast<T*>(address_of(*storage)), shape, strides};
  }

  template <class T, int Rank>
  static Tensor<T, Rank> adopt(const ResultRef& result) {
    const Shape<Rank> shape = shape_in<Rank>(result);
    return adopt<T>(result.storage, shape, row_major_strides(shape));
  }

  /// Shares the memory of `source`, starting `offset` elements from its first.
  template <class T, int SourceRank, std::size_t Rank>
  static Tensor<T, Rank> view(const Tensor<T, SourceRank>& source, std::int64_t offset, const Shape<Rank>& shape,
                              const Shape<Rank>& strides) {
    const BufferRef whole = buffer(source);
    retain(*whole.storage);
    return {whole.storage, reinterpret_cast<T*>(whole.address + static_cast<std::uintptr_t>(offset) * sizeof(T)), shape,
            strides};
  }
};

template <class Range>
using ElementOf = std::iter_value_t<decltype(std::begin(std::declval<Range&>()))>;

/// The elements of a range side by side: in place if they lie so, or else gathered in one pass.
template <class Range>
auto side_by_side(Range& range) {
  using T = ElementOf<Range>;
  using Iterator = decltype(std::begin(range));
  if constexpr (std::contiguous_iterator<Iterator> && std::sized_sentinel_for<decltype(std::end(range)), Iterator>) {
    return std::span<const T>(std::begin(range), std::end(range));
  } else {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> gathered;
    if constexpr (requires { std::size(range); }) gathered.reserve(std::size(range));
    for (const T value : range) gathered.push_back(value);
    return gathered;
  }
}

}  // namespace detail

/// A tensor whose elements are not set. In all of these functions `{}` is the shape of rank 0.
template <class T, std::size_t Rank = 0>
[[nodiscard]] Tensor<T, Rank> empty(const Device& device, const Shape<Rank>& shape) {
  detail::Storage* storage = detail::allocate_storage(device, detail::dtype_of<std::remove_const_t<T>>, shape);
  return detail::TensorAccess::adopt<T>(storage, shape, detail::row_major_strides(shape));
}

/// Copies of a handle share its memory, and a const handle can still be written through. `Tensor<const T, Rank>`
/// cannot.
template <class T, int Rank>
class Tensor {
 public:
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = Rank;
  static constexpr DType dtype = detail::dtype_of<value_type>;

  static_assert(detail::is_element<value_type>,
                "accy: a Tensor's elements are bool, an integer type, f16, bf16, float or double");
  static_assert(Rank >= 0 && Rank <= detail::max_rank, "accy: a Tensor's rank is from 0 to 8");

  /// Holds no memory. It can be rebound with `=`; using its elements is `invalid_argument`.
  Tensor() = default;
  Tensor(const Tensor& other) noexcept : Tensor(other.share(), other.data_, other.shape_, other.strides_) {}
  Tensor(Tensor&& other) noexcept { swap(other); }
  template <class Mutable>
    requires(std::is_const_v<T> && std::is_same_v<Mutable, value_type>)
  Tensor(const Tensor<Mutable, Rank>& other) noexcept
      : Tensor(other.share(), other.data_, other.shape_, other.strides_) {}
  ~Tensor() {
    if (storage_ != nullptr) detail::release(*storage_);
  }

  /// Rebinds the handle, and writes no elements.
  Tensor& operator=(Tensor other) & noexcept {
    swap(other);
    return *this;
  }
  template <class Value>
  void operator=(Value&& /*value*/) && {
    static_assert(sizeof(Value*) == 0,
                  "accy: `=` on a temporary Tensor would write nothing; write its elements with .assign(value)");
  }
  template <class Value>
    requires(!std::is_convertible_v<const Value&, Tensor>)
  void operator=(const Value& /*value*/) const& {
    static_assert(sizeof(Value*) == 0,
                  "accy: `=` only rebinds a Tensor to another of its type; write its elements with .assign(value), or "
                  "make new ones with eval(value)");
  }

  /// Writes an inline expression, a tensor or a number, broadcast to this shape, in place.
  template <Math Tier = Math::exact, class Value>
  void assign(const Value& value) const {
    detail::Assign<Tier, Value>::run(*this, value);
  }
  template <Math Tier = Math::exact, class Value>
  void assign(const Value& value, const Options& options) const {
    detail::Assign<Tier, Value>::run(*this, value, options);
  }

  [[nodiscard]] Shape<Rank> shape() const { return shape_; }
  /// A negative axis counts from the last.
  [[nodiscard]] std::int64_t shape(int axis) const { return detail::extent_along(axis, shape_); }
  /// In elements.
  [[nodiscard]] Shape<Rank> strides() const { return strides_; }
  [[nodiscard]] std::int64_t size() const {
    std::int64_t count = storage_ != nullptr ? 1 : 0;
    for (const std::int64_t extent : shape_) count *= extent;
    return count;
  }
  /// Whether the elements lie in row-major order with no gaps.
  [[nodiscard]] bool is_contiguous() const { return detail::is_contiguous(ref()); }
  /// The first element's address on the device. The host may follow it only on the CPU.
  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] Device device() const { return detail::device_of(*ref().buffer.storage); }

  /// A contiguous copy.
  [[nodiscard]] Tensor<value_type, Rank> copy() const { return to(device()); }
  /// A contiguous copy on `target`, even if that is this tensor's device.
  [[nodiscard]] Tensor<value_type, Rank> to(const Device& target) const {
    auto result = empty<value_type>(target, shape_);
    detail::transfer(result.ref(), ref());
    return result;
  }

  /// These three give the elements in row-major order, and wait for the work that writes them.
  void copy_to(std::span<value_type> host) const {
    const detail::TensorRef self = ref();
    detail::check_count("copy_to", shape_, host.size());
    detail::download(std::as_writable_bytes(host), self);
  }
  [[nodiscard]] std::vector<value_type> to_vector() const {
    const std::size_t count = detail::host_count(ref());
    if constexpr (std::is_same_v<value_type, bool>) {
      const auto unpacked = std::make_unique<bool[]>(count);
      copy_to({unpacked.get(), count});
      return std::vector<bool>(unpacked.get(), unpacked.get() + count);
    } else {
      std::vector<value_type> host(count);
      copy_to(host);
      return host;
    }
  }
  /// The value of a tensor of one element.
  [[nodiscard]] value_type item() const {
    const detail::TensorRef self = ref();
    detail::check_count("item", shape_, 1);
    value_type value{};
    detail::download(std::as_writable_bytes(std::span(&value, 1)), self);
    return value;
  }

  /// Writes the elements from row-major host data, which is free on return.
  void copy_from(std::span<const value_type> host) const {
    static_assert(!std::is_const_v<T>, "accy: a Tensor of const elements cannot be written");
    const detail::TensorRef self = ref();
    detail::check_count("copy_from", shape_, host.size());
    detail::upload(self, std::as_bytes(host));
  }

 private:
  friend struct detail::TensorAccess;
  template <class, int>
  friend class Tensor;

  Tensor(detail::Storage* storage, T* data, const Shape<Rank>& shape, const Shape<Rank>& strides) noexcept
      : storage_(storage), data_(data), shape_(shape), strides_(strides) {}

  [[nodiscard]] detail::TensorRef ref() const { return detail::TensorAccess::ref(*this); }
  [[nodiscard]] detail::Storage* share() const noexcept {
    if (storage_ != nullptr) detail::retain(*storage_);
    return storage_;
  }
  void swap(Tensor& other) noexcept {
    std::swap(storage_, other.storage_);
    std::swap(data_, other.data_);
    shape_.swap(other.shape_);
    strides_.swap(other.strides_);
  }

  detail::Storage* storage_ = nullptr;
  T* data_ = nullptr;
  Shape<Rank> shape_{};
  Shape<Rank> strides_{};
};

template <class T, std::size_t Rank>
[[nodiscard]] Tensor<T, Rank> empty(const Device& device, const Extent (&shape)[Rank]) {
  return empty<T>(device, detail::to_shape(shape));
}

template <class T, std::size_t Rank = 0>
[[nodiscard]] Tensor<T, Rank> full(const Device& device, const Shape<Rank>& shape, std::type_identity_t<T> value) {
  auto result = empty<T>(device, shape);
  detail::fill(detail::TensorAccess::ref(result), detail::to_bits(value));
  return result;
}
template <class T, std::size_t Rank>
[[nodiscard]] Tensor<T, Rank> full(const Device& device, const Extent (&shape)[Rank], std::type_identity_t<T> value) {
  return full<T>(device, detail::to_shape(shape), value);
}

template <class T, std::size_t Rank = 0>
[[nodiscard]] Tensor<T, Rank> zeros(const Device& device, const Shape<Rank>& shape) {
  return full<T>(device, shape, T{});
}
template <class T, std::size_t Rank>
[[nodiscard]] Tensor<T, Rank> zeros(const Device& device, const Extent (&shape)[Rank]) {
  return zeros<T>(device, detail::to_shape(shape));
}

namespace detail {

template <class T, class Elements, std::size_t Rank>
Tensor<T, Rank> uploaded(const Device& device, const Elements& elements, const Shape<Rank>& shape) {
  check_count("tensor", shape, elements.size());
  auto result = empty<T>(device, shape);
  upload(TensorAccess::ref(result), std::as_bytes(std::span(elements)));
  return result;
}

}  // namespace detail

/// A copy of a host range, read once in row-major order. The range is free on return.
template <class Range, std::size_t Rank = 0>
[[nodiscard]] auto tensor(const Device& device, Range&& host, const Shape<Rank>& shape) {
  return detail::uploaded<detail::ElementOf<Range>>(device, detail::side_by_side(host), shape);
}
template <class Range, std::size_t Rank>
[[nodiscard]] auto tensor(const Device& device, Range&& host, const Extent (&shape)[Rank]) {
  return tensor(device, host, detail::to_shape(shape));
}
template <class Range>
[[nodiscard]] auto tensor(const Device& device, Range&& host) {
  const auto elements = detail::side_by_side(host);
  return detail::uploaded<detail::ElementOf<Range>>(device, elements, Shape<1>{std::ssize(elements)});
}
template <class T>
[[nodiscard]] Tensor<T, 1> tensor(const Device& device, std::initializer_list<T> host) {
  return tensor(device, host, {host.size()});
}

/// The caller's memory on `device`, with no copy; `strides` count elements. The memory must outlive the tensor and the
/// work queued on it, or come with an `owner`, which is kept that long.
template <class T, std::size_t Rank = 0>
[[nodiscard]] Tensor<T, Rank> borrow(const Device& device, T* data, const Shape<Rank>& shape,
                                     const Shape<Rank>& strides, std::shared_ptr<const void> owner = {}) {
  detail::Storage* storage = detail::borrow_storage(device, reinterpret_cast<std::uintptr_t>(data),
                                                    Tensor<T, Rank>::dtype, shape, strides, std::move(owner));
  return detail::TensorAccess::adopt<T>(storage, shape, strides);
}
template <class T, std::size_t Rank>
[[nodiscard]] Tensor<T, Rank> borrow(const Device& device, T* data, const Extent (&shape)[Rank],
                                     const Extent (&strides)[Rank], std::shared_ptr<const void> owner = {}) {
  return borrow(device, data, detail::to_shape(shape), detail::to_shape(strides), std::move(owner));
}
template <class T, std::size_t Rank = 0>
[[nodiscard]] Tensor<T, Rank> borrow(const Device& device, T* data, const Shape<Rank>& shape) {
  detail::Storage* storage =
      detail::borrow_storage(device, reinterpret_cast<std::uintptr_t>(data), Tensor<T, Rank>::dtype, shape, {}, {});
  return detail::TensorAccess::adopt<T>(storage, shape, detail::row_major_strides(shape));
}
template <class T, std::size_t Rank>
[[nodiscard]] Tensor<T, Rank> borrow(const Device& device, T* data, const Extent (&shape)[Rank]) {
  return borrow(device, data, detail::to_shape(shape));
}

}  // namespace accy
