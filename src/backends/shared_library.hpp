// A library that is opened at run time, so that one build runs with and without it.
#pragma once

#include <string>

namespace accy::backends {

/// Never closed: drivers keep threads and exit hooks in their code.
class SharedLibrary {
 public:
  explicit SharedLibrary(std::string name);

  explicit operator bool() const { return handle_ != nullptr; }
  /// The loader's words for why it did not open.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  /// The file that the loader chose.
  [[nodiscard]] std::string path() const;

  /// Converts to the function pointer that it initialises.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  /// Throws `device_unavailable` when there is none.
  [[nodiscard]] Symbol operator[](const char* symbol) const;

 private:
  std::string name_;
  void* handle_;
  std::string failure_;
};

}  // namespace accy::backends
