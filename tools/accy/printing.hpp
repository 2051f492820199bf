// Tables, JSON, files and the progress bar.
#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace accy::command {

using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

void print(std::ostream& out, const Json& json);
/// Pads the columns to one width each. Those from `first_number` on are aligned to the right.
void print(std::ostream& out, const Table& table, std::size_t first_number = ~std::size_t{0});

/// These throw `io`.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);
/// Leaves what the file holds.
void check_writable(const std::string& path);

/// A line on standard error, if that is a terminal. It is wiped at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::size_t steps);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void begin_step(std::string_view label);

 private:
  bool is_shown_;
  std::size_t steps_;
  std::size_t begun_ = 0;
};

}  // namespace accy::command
