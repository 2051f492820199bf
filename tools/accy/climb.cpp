// The wording that the table and the page share.
#include "climb.hpp"

#include <algorithm>

#include "jit/text.hpp"
#include "jit/wording.hpp"

namespace accy::command {
namespace {

using detail::text;

std::string name_of(const Cell& cell) { return text(cell.kernel, " ", cell.dtype, " ", cell.size); }

}  // namespace

std::string Entrant::label() const { return source == "generated" ? device.name() : text(device.name(), "/", source); }

const JudgeRow* Entrant::row_in(const Cell& cell) const {
  const auto& rows = cell.judgement.rows;
  const auto found =
      std::ranges::find_if(rows, [&](const JudgeRow& row) { return row.device == device && row.source == source; });
  return found != rows.end() ? &*found : nullptr;
}

std::vector<Entrant> Climb::entrants() const {
  std::vector<Entrant> found;
  for (const Device& device : devices) {
    for (const Cell& cell : cells) {
      for (const JudgeRow& row : cell.judgement.rows) {
        const Entrant entrant{device, row.source};
        if (row.device == device && std::ranges::count(found, entrant) == 0) found.push_back(entrant);
      }
    }
  }
  return found;
}

std::vector<std::string> Climb::disagreements() const {
  std::vector<std::string> lines;
  for (const Cell& cell : cells) {
    for (const JudgeRow& row : cell.judgement.rows) {
      if (!row.agrees)
        lines.push_back(text(name_of(cell), " on ", Entrant{row.device, row.source}.label(), ": ", row.disagreement));
    }
  }
  return lines;
}

std::vector<std::string> Climb::failures() const {
  std::vector<std::string> lines;
  lines.reserve(missing.size());
  for (const auto& [name, reason] : missing) lines.push_back(text(name, " is missing: ", reason));
  for (const Cell& cell : cells) {
    for (const auto& [name, reason] : cell.judgement.skipped)
      lines.push_back(text(name_of(cell), " failed on ", name, ": ", reason));
  }
  return lines;
}

bool Climb::has_failed() const {
  return entrants().empty() ||
         std::ranges::any_of(cells, [](const Cell& cell) { return !cell.judgement.skipped.empty(); });
}

std::string Climb::summary() const {
  std::size_t count = 0;
  for (const Cell& cell : cells) count += cell.judgement.rows.size();
  const std::size_t wrong = disagreements().size();
  if (count == 0) return "Nothing could be measured.";
  if (wrong > 0) return text("Results that disagree with the reference: ", wrong, " of ", count, ".");
  if (has_failed()) return text("Some runs failed. The other ", count, " agree with the reference.");
  return count == 1 ? "The result agrees with the reference."
                    : text("All ", count, " results agree with the reference.");
}

std::string entry_for(const Cell& cell, const Entrant& entrant) {
  if (const JudgeRow* row = entrant.row_in(cell))
    return text(row->agrees ? "" : "WRONG ", detail::duration(row->median_ns));
  if (std::ranges::count(cell.judgement.skipped, entrant.device.name(), &SkippedDevice::name) != 0) return "failed";
  return entrant.source == "generated" && std::ranges::count(cell.too_slow, entrant.device) != 0 ? "too slow" : "-";
}

bool is_fastest(const Cell& cell, const JudgeRow* row) {
  return row != nullptr && row->agrees && row == &cell.judgement.fastest();
}

}  // namespace accy::command
