// Finds the cache's folder, and reads and publishes whole files in it. Failures are thrown.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace accy::jit {

/// From the environment as it is now; nothing when the cache is off.
std::optional<std::string> cache_root();

/// Logs a line, unless this process has already logged the same one.
void report_once(const std::string& line);
/// One line for the whole cache, whichever of its files could not be written.
void report_unwritable(const std::string& root, const std::exception& failure);

/// An open file or folder. What is checked of it stays true of it, whatever happens to its name.
class File {
 public:
  /// Takes the result of `open`, and throws if that failed.
  explicit File(int descriptor);
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] struct stat status() const;
  /// All of a regular file of at most `limit` bytes.
  [[nodiscard]] std::string read(std::size_t limit) const;
  void write(std::string_view bytes) const;

 private:
  int descriptor_;
};

enum class Contents : bool {
  disposable,  ///< For this user alone, and never reached through a link. A power cut may damage it.
  lasting,     ///< For whomever the umask allows, and on the disk before it has its name.
};

/// One subfolder of the cache.
class Folder {
 public:
  /// Nothing if there is no such folder.
  static std::optional<Folder> find(const std::string& path, Contents contents);
  /// Makes the folder and its parents where they are missing.
  static Folder make(const std::string& path, Contents contents);

  [[nodiscard]] const File& handle() const { return handle_; }
  /// Nothing if there is no such file.
  [[nodiscard]] std::optional<File> open(const std::string& name) const;
  /// Readers see the old file or the whole new one. A failure leaves the old one, and nothing else.
  void publish(const std::string& name, std::string_view bytes) const;

 private:
  Folder(File handle, Contents contents) : handle_(std::move(handle)), contents_(contents) {}

  File handle_;
  Contents contents_;
};

}  // namespace accy::jit
