// An entry is a signature, its key, a checksum and the payload. Its modification time is the time of its last use.
#include "jit/store/entries.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <tuple>
#include <vector>

#include "jit/log.hpp"
#include "jit/store/folder.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

using detail::text;

constexpr std::string_view signature = "accy\x1a\r\n\x01";
constexpr std::size_t header_bytes = signature.size() + 2 * sizeof(Digest);
/// Uses closer together than this are not told apart, so that most hits write nothing.
constexpr std::time_t use_resolution_seconds = 60;

std::string name_of(std::string_view kind, const Digest& key) { return text(to_hex(key), ".", kind); }

/// Also true of other releases' entries, and of drafts that a killed process left, which so age out with the rest.
bool is_entry_name(std::string_view name) {
  constexpr std::size_t digits = 2 * sizeof(Digest);
  return name.find_first_not_of("0123456789abcdef") == digits && name[digits] == '.';
}

std::string header_of(std::string_view kind, const Digest& key, std::string_view payload) {
  return text(signature, bytes_of(key), bytes_of(digest_of({kind, bytes_of(key), payload})));
}

std::string payload_of(std::string_view kind, const Digest& key, std::string bytes) {
  const std::string_view entry = bytes;
  if (entry.size() < header_bytes) throw std::runtime_error("it is cut short");
  if (!entry.starts_with(signature)) throw std::runtime_error("accy did not write it");
  if (!entry.substr(signature.size()).starts_with(bytes_of(key))) throw std::runtime_error("it holds another entry");
  if (!entry.starts_with(header_of(kind, key, entry.substr(header_bytes)))) {
    throw std::runtime_error("it is cut short or damaged");
  }
  bytes.erase(0, header_bytes);
  return bytes;
}

/// Entries become machine code, and anyone can compute a checksum: only ownership shows who wrote one.
bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool is_trusted(const Folder& folder, const std::string& path) {
  if (is_private(folder.handle().status())) return true;
  report_once(text("no code is cached in ", path, ": another user owns that folder or can write to it"));
  return false;
}

std::int64_t blocks_of(std::int64_t bytes) { return (bytes + Entries::block_bytes - 1) / Entries::block_bytes; }

struct Listed {
  std::timespec used;
  std::int64_t blocks;
  std::string name;
};

std::vector<Listed> list_entries(const Folder& folder) {
  const int descriptor = openat(folder.handle().descriptor(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(descriptor < 0 ? nullptr : fdopendir(descriptor));
  if (!listing) throw std::system_error(errno, std::generic_category());
  std::vector<Listed> entries;
  while (const dirent* item = readdir(listing.get())) {
    struct stat status{};
    if (is_entry_name(item->d_name) && fstatat(descriptor, item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      entries.push_back({status.st_mtim, blocks_of(status.st_size), item->d_name});
    }
  }
  return entries;
}

/// Leaves the most recently used entries that fit in `blocks`, and returns the blocks that they take.
std::int64_t evict_beyond(const Folder& folder, std::int64_t blocks) {
  std::vector<Listed> entries = list_entries(folder);
  std::ranges::sort(entries, std::greater{}, [](const Listed& e) { return std::tuple(e.used.tv_sec, e.used.tv_nsec); });
  std::int64_t kept = 0;
  std::size_t count = 0;
  for (; count < entries.size() && kept + entries[count].blocks <= blocks; ++count) kept += entries[count].blocks;
  for (std::size_t k = count; k < entries.size(); ++k)
    unlinkat(folder.handle().descriptor(), entries[k].name.c_str(), 0);
  if (count < entries.size())
    log("the cache is full: evicted the ", entries.size() - count, " entries used longest ago");
  return kept;
}

/// The tally is a file of one byte for each block written. Appending is atomic, so writers need no lock and no listing.
/// It counts a replaced entry twice, which only brings the next listing forward. A listing frees a quarter of the
/// capacity, and so is paid for by the many writes that fill that again.
void charge(const Folder& folder, std::int64_t blocks, std::int64_t capacity_blocks) {
  const File tally(
      openat(folder.handle().descriptor(), "tally", O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  const bool is_new = tally.status().st_size == 0;
  if (is_new) folder.publish(".gitignore", "*\n");
  tally.write(std::string(blocks, '\0'));
  if (!is_new && tally.status().st_size <= capacity_blocks) return;
  if (flock(tally.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return;  // Another process evicts.
  const std::int64_t before = tally.status().st_size;
  const std::int64_t kept = evict_beyond(folder, capacity_blocks * 3 / 4);
  const std::int64_t written_meanwhile = std::max<std::int64_t>(tally.status().st_size - before, 0);
  if (ftruncate(tally.descriptor(), kept + written_meanwhile) != 0)
    throw std::system_error(errno, std::generic_category());
}

}  // namespace

Entries::Entries(std::string root, std::int64_t capacity)
    : root_(std::move(root)), folder_(text(root_, "/code-", geteuid())), capacity_(capacity) {}

std::string Entries::path_of(std::string_view kind, const Digest& key) const {
  return text(folder_, "/", name_of(kind, key));
}

std::optional<std::string> Entries::load(std::string_view kind, const Digest& key) const {
  bool has_folder = false;
  try {
    const auto folder = Folder::find(folder_, Contents::disposable);
    if (!folder || !is_trusted(*folder, folder_)) return std::nullopt;
    has_folder = true;
    const auto file = folder->open(name_of(kind, key));
    if (!file) return std::nullopt;
    const struct stat status = file->status();
    if (!is_private(status)) throw std::runtime_error("another user owns it or can write to it");
    std::string payload = payload_of(kind, key, file->read(capacity_));
    // On a read-only disk this fails, and nothing is evicted there either.
    if (status.st_mtime < std::time(nullptr) - use_resolution_seconds) futimens(file->descriptor(), nullptr);
    return payload;
  } catch (const std::exception& failure) {
    report_once(text("ignored ", has_folder ? path_of(kind, key) : folder_, ": ", failure.what()));
    return std::nullopt;
  }
}

void Entries::save(std::string_view kind, const Digest& key, std::string_view payload) const {
  try {
    const auto bytes = static_cast<std::int64_t>(header_bytes + payload.size());
    if (bytes > capacity_ / 4) throw std::runtime_error("an entry would take over a quarter of its capacity");
    const Folder folder = Folder::make(folder_, Contents::disposable);
    if (!is_trusted(folder, folder_)) return;
    folder.publish(name_of(kind, key), text(header_of(kind, key, payload), payload));
    charge(folder, blocks_of(bytes), capacity_ / block_bytes);
  } catch (const std::exception& failure) {
    report_unwritable(root_, failure);
  }
}

Entries::Usage Entries::usage() const {
  Usage usage;
  if (const auto folder = Folder::find(folder_, Contents::disposable)) {
    for (const Listed& entry : list_entries(*folder))
      usage = {usage.entries + 1, usage.bytes + entry.blocks * block_bytes};
  }
  return usage;
}

void Entries::clear() const {
  const auto folder = Folder::find(folder_, Contents::disposable);
  if (!folder) return;
  const auto remove = [&](const std::string& name) {
    if (unlinkat(folder->handle().descriptor(), name.c_str(), 0) != 0 && errno != ENOENT)
      throw std::system_error(errno, std::generic_category());
  };
  for (const Listed& entry : list_entries(*folder)) remove(entry.name);
  remove("tally");
}

}  // namespace accy::jit
