// Finds NVRTC, and loads it when there is something to compile.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <accy/runtime/profile.hpp>

namespace accy::backends::cuda {

/// Where a toolkit may keep its libraries, those that the environment names first.
std::vector<std::filesystem::path> toolkit_folders();

class Nvrtc {
 public:
  static constexpr int oldest_major = 12;
  static constexpr int newest_major = 14;

  /// Looks in `folders`, and then asks the dynamic loader. A driver loads no code from a later major version than its
  /// own, hence `major_limit`. Throws `device_unavailable` with what to install.
  explicit Nvrtc(int major_limit, std::span<const std::filesystem::path> folders = toolkit_folders());

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  /// Tells one release from another without loading it.
  [[nodiscard]] const std::string& identity() const { return identity_; }

  /// The latest architecture that it knows, no later than `architecture`. Throws `capability_mismatch` if none.
  [[nodiscard]] int nearest_architecture(int architecture) const;

  /// The most bytes of parameters that it lets a kernel have.
  [[nodiscard]] std::size_t parameter_limit(int architecture) const;

  /// Gives PTX in place of a cubin that would be wrong; see selections.hpp.
  [[nodiscard]] Artifact compile(const std::string& source, std::string_view architecture, ArtifactFormat format) const;

 private:
  std::filesystem::path file_;
  std::string identity_;
};

/// The latest one that a GPU of that architecture can use.
Nvrtc nvrtc_for(int architecture, int major_limit, std::span<const std::filesystem::path> folders = toolkit_folders());

}  // namespace accy::backends::cuda
