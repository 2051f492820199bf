// `accy judge`: climbs the ladder, and prints it as a table or as JSON.
#include <algorithm>
#include <cmath>

#include "climb.hpp"
#include "command.hpp"
#include "devices.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"
#include "ladder.hpp"
#include "runtime/survey.hpp"

namespace accy::command {
namespace {

using detail::text;
using Names = std::vector<std::string>;

/// A device is left out of a size at which a call would take longer, unless that size was asked for.
constexpr double slowest_ns = 100e6;

/// Those of `valid` that were asked for, in its order.
Names chosen(const Names& asked, const Names& valid, std::string_view noun) {
  Names wanted;
  for (const std::string& word : asked) {
    if (std::ranges::count(valid, wanted.emplace_back(detail::without_case_or_spaces(word))) != 0) continue;
    detail::fail(ErrorCode::invalid_argument, "\"", word, "\" is not a ", noun, " of the ladder. ",
                 detail::advice(wanted.back(), text(noun, "s"), valid));
  }
  Names kept = valid;
  std::erase_if(kept, [&](const std::string& name) { return !asked.empty() && std::ranges::count(wanted, name) == 0; });
  return kept;
}

bool is_too_slow(const Device& device, const Cell& before, double growth) {
  return std::ranges::count(before.too_slow, device) != 0 ||
         std::ranges::any_of(before.judgement.rows, [&](const JudgeRow& row) {
           return row.device == device && row.median_ns * growth > slowest_ns;
         });
}

void climb_ladder(const JudgeRequest& request, Climb& climb) {
  const Names all_kernels = kernel_names();
  const Names kernels = chosen(request.kernels, all_kernels, "kernel");
  const Names dtypes = chosen(request.dtypes, dtype_names(), "dtype");
  const Names sizes = chosen(request.sizes, size_names(), "size");
  if (!request.html.empty()) check_writable(request.html);
  ProgressBar progress(kernels.size() * dtypes.size() * sizes.size());
  for (const std::string& dtype : dtypes) {
    const std::vector<Rung> all = rungs(dtype, std::stoll(sizes.back()));
    for (const std::string& kernel : kernels) {
      const Rung& rung = all.at(std::ranges::find(all_kernels, kernel) - all_kernels.begin());
      for (const std::string& size : sizes) {
        progress.begin_step(text(kernel, " ", dtype, " ", size));
        Cell cell{kernel, dtype, std::stoll(size), {}, {}};
        std::vector<Device> devices;
        for (const Device& device : climb.devices) {
          const Cell* before = request.sizes.empty() && size != sizes.front() ? &climb.cells.back() : nullptr;
          const bool is_left_out =
              before != nullptr && is_too_slow(device, *before, std::pow(cell.size / before->size, rung.power));
          (is_left_out ? cell.too_slow : devices).push_back(device);
        }
        if (!devices.empty()) cell.judgement = rung.judge(cell.size, devices);
        climb.cells.push_back(std::move(cell));
      }
    }
  }
}

Json to_json(const Cell& cell) {
  constexpr const char* referees[] = {"interpreter", "sampled_interpreter", "largest_group"};
  Json rows = Json::array();
  for (const JudgeRow& row : cell.judgement.rows) {
    rows.push_back({{"device", row.device.name()},
                    {"source", row.source},
                    {"revision", detail::hexadecimal(row.revision)},
                    {"median_ns", row.median_ns},
                    {"bytes", row.bytes},
                    {"operations", row.operations},
                    {"error", row.error},
                    {"agrees", row.agrees},
                    {"disagreement", row.disagreement}});
  }
  Json too_slow = Json::array();
  for (const Device& device : cell.too_slow) too_slow.push_back(device.name());
  return {{"kernel", cell.kernel}, {"dtype", cell.dtype},
          {"size", cell.size},     {"referee", referees[static_cast<int>(cell.judgement.referee)]},
          {"rows", rows},          {"failed", command::to_json(cell.judgement.skipped)},
          {"too_slow", too_slow}};
}

Json to_json(const Climb& climb) {
  Json devices = Json::array();
  for (const Device& device : climb.devices) devices.push_back(command::to_json(device));
  Json cells = Json::array();
  for (const Cell& cell : climb.cells) cells.push_back(to_json(cell));
  return {{"agrees", climb.disagreements().empty()},
          {"devices", devices},
          {"missing", command::to_json(climb.missing)},
          {"cells", cells}};
}

void print_table(std::ostream& out, const Climb& climb) {
  const std::vector<Entrant> entrants = climb.entrants();
  Table devices;
  for (const Device& device : climb.devices) devices.push_back({device.name(), device.profile().identity});
  print(out, devices);
  out << '\n';

  Table table{{"kernel", "dtype", "size"}};
  for (const Entrant& entrant : entrants) table[0].push_back(entrant.label() + "  ");
  table[0].insert(table[0].end(), {"best memory", "best arithmetic"});
  for (const Cell& cell : climb.cells) {
    Names line{cell.kernel, cell.dtype, text(cell.size)};
    Names speeds;
    for (const Entrant& entrant : entrants) {
      const JudgeRow* row = entrant.row_in(cell);
      line.push_back(entry_for(cell, entrant) + (is_fastest(cell, row) ? " *" : "  "));
      if (!is_fastest(cell, row)) continue;
      speeds = {detail::quantity(row->bytes / row->median_ns * 1e9, "B/s"),
                detail::quantity(row->operations / row->median_ns * 1e9, "op/s")};
    }
    line.insert(line.end(), speeds.begin(), speeds.end());
    table.push_back(std::move(line));
  }
  print(out, table, 2);
  out << "\nEach time is the median for one call, and * marks the fastest that agrees.\n";
  for (const Names& lines : {climb.failures(), climb.disagreements()}) {
    for (const std::string& line : lines) out << detail::printable(line) << '\n';
  }
  out << climb.summary() << '\n';
}

}  // namespace

Status judge_ladder(const JudgeRequest& request, const Output& output) {
  Climb climb;
  for (const std::string& name : request.devices) {
    if (std::ranges::count(climb.devices, device(name)) == 0) climb.devices.push_back(device(name));
  }
  if (request.devices.empty()) {
    detail::Survey survey = detail::survey_devices();
    climb = {std::move(survey.devices), std::move(survey.skipped), {}};
  }
  climb_ladder(request, climb);
  output.json ? print(output.stream, to_json(climb)) : print_table(output.stream, climb);
  if (!request.html.empty()) write_file(request.html, to_html(climb));
  return !climb.disagreements().empty() ? Status::disagreement : climb.has_failed() ? Status::failure : Status::success;
}

}  // namespace accy::command
