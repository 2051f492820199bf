// The subcommands of `accy`, and what they share.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace accy::command {

enum class Status : std::uint8_t { success, disagreement, usage, failure };

/// `arguments` lacks the program's name. Throws nothing.
Status run(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& errors);

/// Where a subcommand's result goes, and in which form.
struct Output {
  std::ostream& stream;
  bool json = false;
};

/// An empty list stands for all.
struct JudgeRequest {
  std::vector<std::string> devices;
  std::vector<std::string> kernels;
  std::vector<std::string> dtypes;
  std::vector<std::string> sizes;
  std::string html;
};

// These throw an `Error`.
void show_devices(const Output& output);
Status judge_ladder(const JudgeRequest& request, const Output& output);
void show_cache(const Output& output);
void clear_cache(bool with_records, const Output& output);
void export_cache(const std::string& path, const Output& output);
void import_cache(const std::string& path, bool replace, const Output& output);

}  // namespace accy::command
