// Opens the CUDA driver, and turns its results into errors.
#include "backends/cuda/api.hpp"

#include <utility>

#include "backends/gpu/fork.hpp"
#include "jit/text.hpp"

namespace accy::backends::cuda {

using detail::fail;

namespace {

/// The numbers are those of `CUresult`, which is grouped by hundreds.
ErrorCode code_of(Status status) {
  const int number = static_cast<int>(status);
  switch (number) {
    case 2: return ErrorCode::out_of_memory;
    case 3:
    case 4:
    case 34:
    case 36:
    case 46:
    case 100:
    case 101:
    case 102: return ErrorCode::device_unavailable;
    case 200:
    case 209:
    case 218:
    case 222:
    case 300:
    case 500: return ErrorCode::invalid_artifact;
    case 701: return ErrorCode::limit_exceeded;
    case 214:
    case 220:
    case 999: return ErrorCode::device_lost;
    default: break;
  }
  if (number / 100 == 7) return ErrorCode::device_lost;
  return number / 100 == 8 ? ErrorCode::device_unavailable : ErrorCode::internal;
}

const char* words_for(const Api& api, Status status) {
  const char* words = nullptr;
  return api.error_string(status, &words) == Status::success && words != nullptr ? words : "unknown error";
}

}  // namespace

void Api::raise(Status status, const char* action) const {
  fail(code_of(status), "cuda: could not ", action, ": ", words_for(*this, status), " (", static_cast<int>(status),
       ")");
}

Api open_api(const std::string& library) {
  constexpr const char* advice = "; it needs an NVIDIA GPU, and the NVIDIA driver installed in version 530 or later";
  SharedLibrary opened(library);
  if (!opened) fail(ErrorCode::device_unavailable, "cuda: no driver (", opened.failure(), ")", advice);
  // An older driver may lack some of the entry points, and takes only 4 KiB of arguments.
  constexpr int oldest_version = 12010;
  const decltype(Api::driver_version) read_version = opened["cuDriverGetVersion"];
  if (int version = 0; read_version(&version) == Status::success && version < oldest_version) {
    fail(ErrorCode::device_unavailable, "cuda: the driver is too old (CUDA ", version / 1000, '.', version % 1000 / 10,
         ")", advice);
  }
  Api api{std::move(opened)};
  watch_for_fork();
  if (const Status status = api.init(0); status != Status::success) {
    fail(ErrorCode::device_unavailable, "cuda: the driver did not start (", words_for(api, status), ")", advice);
  }
  return api;
}

ContextScope::ContextScope(const Context& context) : api_(context.api) {
  refuse_forked_child("cuda");
  CUctx_st* current = nullptr;
  api_.check(api_.context_current(&current), "find the current context");
  if (current == context.handle) return;
  api_.check(api_.context_push(context.handle), "enter the device's context");
  pushed_ = true;
}

ContextScope::~ContextScope() {
  CUctx_st* popped = nullptr;
  // This fails only when the driver is gone, which the next call reports.
  if (pushed_) api_.context_pop(&popped);
}

}  // namespace accy::backends::cuda
