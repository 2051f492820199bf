// A growable array for constant evaluation, where `std::vector` costs twice as much and some of it does not work.
#pragma once

#include <cstdint>
#include <span>

namespace accy::detail::ir {

/// The members are public because each call of an accessor counts against the compiler's budget of steps.
template <class T>
struct List {
  constexpr List() = default;
  /// `count` default values.
  constexpr explicit List(std::uint32_t count) : items(new T[count + 1]()), size(count), capacity(count + 1) {}
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  constexpr ~List() { delete[] items; }

  /// Returns the position of the new item. Takes a copy, so that an item of this list may be pushed again.
  constexpr std::uint32_t push(T item) {
    if (size == capacity) grow();
    items[size] = item;
    return size++;
  }

  [[nodiscard]] constexpr std::span<const T> view() const { return {items, size}; }

  T* items = nullptr;
  std::uint32_t size = 0;
  std::uint32_t capacity = 0;

 private:
  constexpr void grow() {
    capacity = capacity < 8 ? 8 : 2 * capacity;
    T* larger = new T[capacity]();
    for (std::uint32_t k = 0; k < size; ++k) larger[k] = items[k];
    delete[] items;
    items = larger;
  }
};

/// What a list leaves behind in a constant: its first `Capacity` items, and how many it had.
template <class T, std::uint32_t Capacity>
struct Packed {
  constexpr Packed() = default;
  constexpr Packed(const T* first, std::uint32_t count) : size(count) {
    for (std::uint32_t k = 0; k < count && k < Capacity; ++k) items[k] = first[k];
  }
  constexpr explicit Packed(const List<T>& list) : Packed(list.items, list.size) {}

  [[nodiscard]] constexpr std::span<const T> view() const { return {items, size}; }

  T items[Capacity == 0 ? 1 : Capacity]{};
  std::uint32_t size = 0;
};

}  // namespace accy::detail::ir
