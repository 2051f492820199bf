// Writes dump files. A folder that cannot be written costs the dump and nothing else.
#include "jit/dump.hpp"

#include <filesystem>
#include <fstream>

#include "jit/settings.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"

namespace accy::jit {

using detail::identifier;
using detail::text;

bool Dump::requested() { return as_switch(Variable::dump) != false; }

Dump::Dump(std::string_view kernel_name, std::string_view tag) {
  if (!requested()) return;
  const std::string root = is_on(Variable::dump) ? "accy-dump" : setting(Variable::dump);
  folder_ = text(root, "/", identifier(kernel_name), "-", identifier(tag));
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
