// The parameters of a kernel: buffers that it reads and writes, and values from the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <boost/hana/accessors.hpp>
#include <boost/hana/concept/struct.hpp>
#include <boost/hana/first.hpp>
#include <boost/hana/for_each.hpp>
#include <boost/hana/second.hpp>

#include <accy/dsl/expr.hpp>

namespace accy {
namespace detail {

namespace hana = boost::hana;

/// A rank, with such extents as are fixed.
struct Dims {
  constexpr Dims(int count) : rank(count < 0 || count > max_rank ? 1 : count), valid(rank == count) {}

  template <class... Extent>
  static constexpr Dims of(Extent... fixed) {
    Dims dims(sizeof...(Extent));
    dims.valid = dims.valid && ((fixed >= dyn) && ...);
    [[maybe_unused]] int axis = 0;
    if (dims.valid) ((dims.extents[axis++] = fixed), ...);
    return dims;
  }

  int rank;
  bool valid;
  std::int64_t extents[max_rank] = {dyn, dyn, dyn, dyn, dyn, dyn, dyn, dyn};
};

template <class T, auto Extents, ir::BufferRole Role>
struct BufferKind {
  static constexpr Dims dims = Extents;
  static constexpr ir::BufferRole role = Role;
  static constexpr Mistake mistake = !is_element<T> ? Mistake::bad_element
                                     : !dims.valid  ? Mistake::bad_rank
                                                    : Mistake::none;
};

namespace exposed {

/// `Out` and `InOut`, which differ only in whether the buffer may be read first.
template <class T, auto Extents, ir::BufferRole Role>
class Output : public Indexed<T, Dims(Extents).rank> {
 public:
  using buffer_kind = BufferKind<T, Extents, Role>;
  using Indexed<T, Dims(Extents).rank>::Indexed;

  Output(const Output&) = delete;  // accy: an Out or InOut cannot be copied; use .value() or a reference

  /// Writes the whole buffer.
  constexpr const Output& operator=(const Output& value) const {
    this->assign(value);
    return *this;
  }
  template <class X>
  constexpr const auto& operator=(const X& value) const {
    this->assign(value);
    return *this;
  }
};

}  // namespace exposed

/// Calls `visit(name, member)` for each member of a struct that is adapted for Hana, in order.
template <class Struct, class Visitor>
constexpr void for_each_member(const Struct& value, Visitor&& visit) {
  hana::for_each(hana::accessors<Struct>(), [&](const auto& accessor) {
    visit(std::string_view(hana::first(accessor).c_str()), hana::second(accessor)(value));
  });
}

}  // namespace detail

/// Fixed extents for a buffer parameter, as in `dims<4, dyn>`. They are checked at each launch.
template <std::int64_t... Extent>
inline constexpr detail::Dims dims = detail::Dims::of(Extent...);

/// A buffer that is only read. `Extents` is a rank, or `dims<...>`.
template <class T, auto Extents>
class In : public Expr<T, detail::Dims(Extents).rank> {
  using Value = Expr<T, detail::Dims(Extents).rank>;

 public:
  using buffer_kind = detail::BufferKind<T, Extents, detail::ir::BufferRole::in>;

  constexpr explicit In(detail::Handle where) : Value(where), is_parameter_(true) {}
  /// A copy is an ordinary variable, so that `auto total = x; total = total + 1;` works.
  constexpr In(const In& other) : Value(other.handle) {}

  constexpr In& operator=(const In& value) { return operator= <In>(value); }
  template <class X>
  constexpr auto& operator=(const X& value) {
    if (is_parameter_) this->handle.builder->note(detail::Mistake::writes_input);
    Value::operator=(value);
    return *this;
  }

  template <class... Subscript>
  constexpr auto at(const Subscript&... /*subscripts*/) const {
    this->handle.builder->template refuse<detail::Mistake::writes_input, T>();
    return ElementRef<T>(this->handle);
  }

 private:
  bool is_parameter_ = false;
};

/// A buffer that must be written before it is read.
template <class T, auto Extents>
using Out = detail::exposed::Output<T, Extents, detail::ir::BufferRole::out>;

template <class T, auto Extents>
using InOut = detail::exposed::Output<T, Extents, detail::ir::BufferRole::in_out>;

/// A struct from the host, adapted for Hana, whose members are read as `p[&Params::dt]`.
template <class T>
class Scalar {
 public:
  using scalar_type = T;

  /// The members are consecutive nodes, from this one.
  constexpr explicit Scalar(detail::Handle first) : handle(first) {}

  template <class Member, class Owner>
  constexpr Expr<Member, 0> operator[](Member Owner::* member) const {
    detail::NodeId found = detail::no_node;
    if constexpr (detail::hana::Struct<T>::value) {
      const T probe{};
      detail::NodeId node = handle.node;
      detail::for_each_member(probe, [&]<class Other>(std::string_view /*name*/, const Other& other) {
        if constexpr (std::is_same_v<Other, Member>) found = &other == &(probe.*member) ? node : found;
        ++node;
      });
    }
    if (found == detail::no_node) handle.builder->note(detail::Mistake::unknown_member);
    return Expr<Member, 0>(detail::Handle{handle.builder, found == detail::no_node ? handle.node : found});
  }

  detail::Handle handle;  ///< For accy's own use.
};

/// A number from the host.
template <class T>
  requires detail::is_element<T>
class Scalar<T> : public Expr<T, 0> {
 public:
  using scalar_type = T;
  using Expr<T, 0>::operator=;

  constexpr explicit Scalar(detail::Handle where) : Expr<T, 0>(where) {}
};

}  // namespace accy
