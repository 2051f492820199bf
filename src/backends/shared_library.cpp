// Opens libraries through the dynamic loader.
#include "backends/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <utility>

#include "jit/text.hpp"

namespace accy::backends {

SharedLibrary::SharedLibrary(std::string name)
    : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) failure_ = dlerror();
}

std::string SharedLibrary::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : name_;
}

SharedLibrary::Symbol SharedLibrary::operator[](const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) {
    detail::fail(ErrorCode::device_unavailable, name_, " has no ", symbol, "; install a newer version of it");
  }
  return {address};
}

}  // namespace accy::backends
