// Builds and runs kernels in the default floating-point mode, whatever the thread was in.
#pragma once

#ifdef __SSE2__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace accy::jit {

/// While it lives, the thread rounds to nearest, keeps subnormals and does not trap.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

#ifdef __SSE2__
  DefaultFloatMode() {
    if (differs()) _mm_setcsr(default_mode);
  }
  ~DefaultFloatMode() {
    if (differs()) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned default_mode = _MM_MASK_MASK;

  /// Writing the register is slow, and seldom needed.
  [[nodiscard]] bool differs() const { return (saved_ & ~unsigned{_MM_EXCEPT_MASK}) != default_mode; }

  unsigned saved_ = _mm_getcsr();
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace accy::jit
