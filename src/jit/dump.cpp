// Writes dump files. A folder that cannot be written costs the dump and nothing else.
#include "jit/dump.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "jit/text.hpp"

namespace accy::jit {
namespace {

using detail::text;

const char* dump_root() {
  const char* root = std::getenv("ACCY_DUMP");
  return root != nullptr && *root != '\0' ? root : nullptr;
}

/// A user's name, with nothing left that means something to a file system.
std::string file_name(std::string_view name) {
  std::string safe(name.substr(0, 64));
  for (char& c : safe) {
    if ((c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9')) c = '_';
  }
  return safe;
}

}  // namespace

bool Dump::requested() { return dump_root() != nullptr; }

Dump::Dump(std::string_view kernel_name, std::string_view tag) {
  const char* root = dump_root();
  if (root == nullptr) return;
  folder_ = text(root, "/", file_name(kernel_name), "-", file_name(tag));
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
}

Dump::~Dump() {
  if (!timings_.empty()) write("timings", timings_);
}

void Dump::write(std::string_view name, std::string_view contents) {
  if (!enabled()) return;
  ++files_;
  std::ofstream(text(folder_, files_ < 10 ? "/0" : "/", files_, "-", name, ".txt"), std::ios::binary) << contents;
}

void Dump::note_time(std::string_view name, std::chrono::nanoseconds time) {
  timings_ += text(name, ": ", time.count() / 1000, " us\n");
}

}  // namespace accy::jit
