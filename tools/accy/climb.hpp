// What one run of the ladder measured.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <accy/runtime/judgement.hpp>

namespace accy::command {

struct Cell {
  std::string kernel;
  std::string dtype;
  std::int64_t size = 0;
  Judgement judgement;
  std::vector<Device> too_slow;  ///< Left out, going by the size before.
};

/// One source on one device: a column of the table, and a line on the page.
struct Entrant {
  Device device;
  std::string source;

  [[nodiscard]] std::string label() const;
  /// Null if it has none there.
  [[nodiscard]] const JudgeRow* row_in(const Cell& cell) const;
  friend bool operator==(const Entrant&, const Entrant&) = default;
};

struct Climb {
  /// In the order of the devices.
  [[nodiscard]] std::vector<Entrant> entrants() const;
  /// A sentence for each row that does not agree.
  [[nodiscard]] std::vector<std::string> disagreements() const;
  /// One for each device that is missing, or that failed in a cell.
  [[nodiscard]] std::vector<std::string> failures() const;
  /// Whether nothing was measured, or a device that opened could not run a cell.
  [[nodiscard]] bool has_failed() const;
  [[nodiscard]] std::string summary() const;

  std::vector<Device> devices;
  std::vector<SkippedDevice> missing;
  std::vector<Cell> cells;
};

/// A time, with a mark if it is wrong, or else why there is none.
std::string entry_for(const Cell& cell, const Entrant& entrant);
bool is_fastest(const Cell& cell, const JudgeRow* row);

/// A page that needs no other file.
std::string to_html(const Climb& climb);

}  // namespace accy::command
