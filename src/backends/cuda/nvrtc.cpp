// Calls NVRTC through entry points declared here, so that building needs no toolkit.
#include "backends/cuda/nvrtc.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <system_error>
#include <utility>

#include "backends/cuda/selections.hpp"
#include "backends/shared_library.hpp"
#include "jit/environment.hpp"
#include "jit/text.hpp"

namespace accy::backends::cuda {

using detail::fail;
using detail::text;
namespace fs = std::filesystem;

namespace {

enum class Result : int { success = 0, out_of_memory = 1, builtins_missing = 7 };
struct Program;

struct EntryPoints {
  SharedLibrary library;

  const char* (*error_string)(Result) = library["nvrtcGetErrorString"];
  Result (*version)(int* major, int* minor) = library["nvrtcVersion"];
  Result (*architecture_count)(int*) = library["nvrtcGetNumSupportedArchs"];
  Result (*architectures)(int*) = library["nvrtcGetSupportedArchs"];
  Result (*create)(Program**, const char* source, const char* name, int header_count, const char* const* headers,
                   const char* const* header_names) = library["nvrtcCreateProgram"];
  Result (*destroy)(Program**) = library["nvrtcDestroyProgram"];
  Result (*compile)(Program*, int option_count, const char* const* options) = library["nvrtcCompileProgram"];

  struct Output {
    Result (*size)(Program*, std::size_t*);
    Result (*get)(Program*, char*);
    bool terminated;
  };
  Output log{library["nvrtcGetProgramLogSize"], library["nvrtcGetProgramLog"], true};
  Output ptx{library["nvrtcGetPTXSize"], library["nvrtcGetPTX"], true};
  Output cubin{library["nvrtcGetCUBINSize"], library["nvrtcGetCUBIN"], false};

  void check(Result result, std::string_view details = {}) const {
    if (result == Result::success) return;
    const ErrorCode code = result == Result::out_of_memory      ? ErrorCode::out_of_memory
                           : result == Result::builtins_missing ? ErrorCode::device_unavailable
                                                                : ErrorCode::internal;
    fail(code, "cuda: NVRTC failed with ", error_string(result), details.empty() ? "" : ":\n", details);
  }

  [[nodiscard]] std::string read(const Output& output, Program* program) const {
    std::size_t size = 0;
    check(output.size(program, &size));
    std::string bytes(size, '\0');
    check(output.get(program, bytes.data()));
    if (output.terminated && size > 0) bytes.pop_back();
    return bytes;
  }
};

/// NVRTC asks the loader for its built-ins by name, which outside the loader's path works only once they are open.
void open_builtins(const fs::path& nvrtc) {
  const std::string prefix = text("libnvrtc-builtins.so", nvrtc.extension().native(), '.');
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(nvrtc.parent_path(), ignored)) {
    if (entry.path().filename().native().starts_with(prefix)) static_cast<void>(SharedLibrary(entry.path()));
  }
}

const EntryPoints& load(const fs::path& file) {
  static std::mutex mutex;
  static auto* const loaded = new std::map<fs::path, EntryPoints>;
  const std::scoped_lock lock(mutex);
  if (const auto found = loaded->find(file); found != loaded->end()) return found->second;
  open_builtins(file);
  SharedLibrary library(file);
  if (!library) {
    fail(ErrorCode::device_unavailable, "cuda: NVRTC did not load (", library.failure(), "); install it again");
  }
  return loaded->emplace(file, EntryPoints{std::move(library)}).first->second;
}

fs::path find(int major_limit, std::span<const fs::path> folders) {
  std::vector<std::string> names;
  for (int major = std::min(major_limit, Nvrtc::newest_major); major >= Nvrtc::oldest_major; --major) {
    names.push_back(text("libnvrtc.so.", major));
  }
  std::error_code ignored;
  for (const fs::path& folder : folders) {
    for (const std::string& name : names) {
      if (fs::exists(folder / name, ignored)) return folder / name;
    }
  }
  for (const std::string& name : names) {
    if (const SharedLibrary library(name); library) return library.path();
  }
  fail(ErrorCode::device_unavailable, "cuda: NVRTC (libnvrtc.so) was not found; install the CUDA toolkit, in version ",
       Nvrtc::oldest_major, ".1 or later but no later than the driver's, or set CUDA_HOME to the folder that holds it");
}

}  // namespace

std::vector<fs::path> toolkit_folders() {
  std::vector<fs::path> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const fs::path root = jit::environment_variable(variable);
    if (!root.empty()) folders.insert(folders.end(), {root / "lib64", root / "lib"});
  }
  const std::string list = jit::environment_variable("LD_LIBRARY_PATH");
  for (std::string_view rest = list; !rest.empty();) {
    const std::size_t end = std::min(rest.find(':'), rest.size());
    if (end > 0) folders.emplace_back(rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  folders.insert(folders.end(), {"/usr/local/cuda/lib64", "/opt/cuda/lib64", "/usr/lib/x86_64-linux-gnu",
                                 "/usr/lib/aarch64-linux-gnu", "/usr/lib64"});
  return folders;
}

Nvrtc::Nvrtc(int major_limit, std::span<const fs::path> folders) : file_(find(major_limit, folders)) {
  std::error_code ignored;
  identity_ = text(fs::canonical(file_, ignored).filename().native(), '/', fs::file_size(file_, ignored));
}

int Nvrtc::nearest_architecture(int architecture) const {
  const EntryPoints& nvrtc = load(file_);
  int count = 0;
  nvrtc.check(nvrtc.architecture_count(&count));
  std::vector<int> known(count);
  nvrtc.check(nvrtc.architectures(known.data()));
  const auto later = std::ranges::upper_bound(known, architecture);
  if (later == known.begin()) {
    fail(ErrorCode::capability_mismatch, "cuda: sm_", architecture, " is too old for ", file_.native(),
         ", which starts at sm_", known.front());
  }
  return *std::prev(later);
}

std::size_t Nvrtc::parameter_limit(int architecture) const {
  const EntryPoints& nvrtc = load(file_);
  std::pair<int, int> version;
  nvrtc.check(nvrtc.version(&version.first, &version.second));
  return architecture >= 70 && version >= std::pair(12, 1) ? 32764 : 4096;
}

Artifact Nvrtc::compile(const std::string& source, std::string_view architecture, ArtifactFormat format) const {
  const EntryPoints& nvrtc = load(file_);
  Program* program = nullptr;
  nvrtc.check(nvrtc.create(&program, source.c_str(), "accy.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Program*, Result (*)(Program**)> owner(&program, nvrtc.destroy);

  const bool cubin = format == ArtifactFormat::cubin;
  const std::string target = text("--gpu-architecture=", cubin ? "sm_" : "compute_", architecture);
  const char* const options[] = {target.c_str(),     "--fmad=false", "--prec-div=true",
                                 "--prec-sqrt=true", "--ftz=false",  "--disable-warnings"};
  const Result result = nvrtc.compile(program, std::size(options), options);
  if (result != Result::success) nvrtc.check(result, nvrtc.read(nvrtc.log, program));
  std::string ptx = nvrtc.read(nvrtc.ptx, program);
  if (mend_selections(ptx) || !cubin) return {ArtifactFormat::ptx, std::move(ptx)};
  return {format, nvrtc.read(nvrtc.cubin, program)};
}

Nvrtc nvrtc_for(int architecture, int major_limit, std::span<const fs::path> folders) {
  // Version 13 dropped Maxwell, Pascal and Volta. No version knows what came before them.
  if (architecture < 50 || architecture >= 75) return Nvrtc(major_limit, folders);
  try {
    return Nvrtc(std::min(major_limit, 12), folders);
  } catch (const Error&) {
    fail(ErrorCode::device_unavailable, "cuda: sm_", architecture,
         " needs NVRTC 12 (libnvrtc.so.12), which was not found",
         "; install the CUDA toolkit in version 12, or set CUDA_HOME to the folder that holds it");
  }
}

}  // namespace accy::backends::cuda
