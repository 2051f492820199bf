// `accy cache`.
#include "command.hpp"
#include "jit/store/upkeep.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"
#include "printing.hpp"

namespace accy::command {
namespace {

using detail::CacheContents;
using detail::text;

std::string size(std::int64_t bytes) { return detail::quantity(static_cast<double>(bytes), "B"); }
std::int64_t record_count(const CacheContents& contents) { return contents.tuning_records + contents.measurements; }

void report(const Output& output, const Json& json, Table lines, const CacheContents& contents = {}) {
  if (output.json) return print(output.stream, json);
  for (const std::string& file : contents.ignored) lines.push_back({"ignored", file});
  print(output.stream, lines);
}

}  // namespace

void show_cache(const Output& output) {
  const CacheContents contents = detail::cache_contents();
  report(output,
         {{"folder", contents.folder ? Json(*contents.folder) : Json()},
          {"code_entries", contents.code_entries},
          {"code_bytes", contents.code_bytes},
          {"capacity_bytes", contents.capacity_bytes},
          {"tuning_records", contents.tuning_records},
          {"measurements", contents.measurements},
          {"ignored", contents.ignored}},
         !contents.folder ? Table{{"The cache is off. ACCY_CACHE_DIR names its folder."}}
                          : Table{{"folder", *contents.folder},
                                  {"code", text(contents.code_entries, " entries, ", size(contents.code_bytes),
                                                " of at most ", size(contents.capacity_bytes))},
                                  {"tuning records", text(contents.tuning_records)},
                                  {"measurements", text(contents.measurements)}},
         contents);
}

void clear_cache(bool with_records, const Output& output) {
  const CacheContents before = detail::cache_contents();
  detail::clear_cache(with_records);
  const std::int64_t records = record_count(before);
  report(output,
         {{"deleted_code_entries", before.code_entries},
          {"deleted_records", with_records ? records : 0},
          {"kept_records", with_records ? 0 : records}},
         {{"deleted code", text(before.code_entries, " entries, ", size(before.code_bytes))},
          {with_records ? "deleted records" : "kept records", text(records)}});
}

void export_cache(const std::string& path, const Output& output) {
  write_file(path, detail::export_records());
  const CacheContents contents = detail::cache_contents();
  report(output, {{"file", path}, {"exported_records", record_count(contents)}, {"ignored", contents.ignored}},
         {{"file", path}, {"exported records", text(record_count(contents))}}, contents);
}

void import_cache(const std::string& path, bool replace, const Output& output) {
  const auto [added, kept] = detail::import_records(read_file(path), replace);
  report(output, {{"imported_records", added}, {"kept_records", kept}},
         {{"imported records", text(added)},
          {"already here", text(kept, kept > 0 ? ", which --replace would replace" : "")}});
}

}  // namespace accy::command
