// The page of `accy judge --html`. It has no script: radio buttons choose which element type's section shows.
#include <algorithm>

#include "chart.hpp"
#include "climb.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"
#include "runtime/survey.hpp"

namespace accy::command {
namespace {

using detail::escape_markup;
using detail::quantity;
using detail::text;
using Cells = std::vector<const Cell*>;

constexpr int colour_count = 6;

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>accy judge</title><style>
:root { color-scheme: light dark; --ink: #1c2228; --soft: #5c6670; --rule: #e2e6ea; --paper: #fff; --good: #1b7038;
  --bad: #c01c28 }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ec; --soft: #a0aab4; --rule: #30363d; --paper: #14181c;
  --good: #6fcf8f; --bad: #ff7b83 } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1180px;
  margin: 0 auto; padding: 20px }
h1 { font-size: 24px; margin: 0 } h2 { font-size: 18px; margin: 22px 0 2px } p { margin: 2px 0 10px; color: var(--soft) }
.good { color: var(--good); font-weight: 600 } .bad { color: var(--bad); font-weight: 600 }
.s0 { --series: #0072b2 } .s1 { --series: #e69f00 } .s2 { --series: #009e73 } .s3 { --series: #cc79a7 }
.s4 { --series: #d55e00 } .s5 { --series: #56b4e9 }
.key { white-space: nowrap; margin-right: 14px; color: var(--ink) }
.key::before { content: ""; display: inline-block; width: 10px; height: 10px; border-radius: 50%; margin-right: 5px;
  background: var(--series) }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 6px 0 14px }
th, td { padding: 2px 18px 2px 0; text-align: left; white-space: nowrap; border-bottom: 1px solid var(--rule) }
th { color: var(--soft); font-weight: 500 } .times :is(th, td):not(:first-child) { text-align: right; min-width: 70px }
input { position: absolute; opacity: 0 } section { display: none }
label { display: inline-block; padding: 3px 16px; margin-right: 6px; border: 1px solid var(--soft); border-radius: 14px;
  cursor: pointer }
input:checked + label { background: var(--ink); color: var(--paper) } input:focus-visible + label { outline: 2px solid }
#f32:checked ~ .f32, #f16:checked ~ .f16, #bf16:checked ~ .bf16 { display: block }
.charts { display: grid; gap: 6px 12px; grid-template-columns: repeat(auto-fill, minmax(224px, 1fr)) }
.wide { grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)) }
figure { margin: 0 } figcaption { font-weight: 600; font-size: 14px } figcaption small { font-weight: 400; color: var(--soft) }
svg text { font-size: 11px; fill: var(--soft) } .middle { text-anchor: middle } .end { text-anchor: end }
svg .name { fill: var(--ink); font-size: 10.5px; paint-order: stroke; stroke: var(--paper); stroke-width: 2.5px }
polyline { fill: none } .grid { stroke: var(--rule) } .leader { stroke: var(--soft); stroke-width: 0.5 }
.line { stroke: var(--series); stroke-width: 2 } .wide .line { opacity: 0.35; stroke-width: 3 } circle { fill: var(--series) }
circle.wrong { fill: var(--paper); stroke: var(--bad); stroke-width: 2.5 }
</style></head><body><h1>accy judge</h1>
)";

std::string tag(std::string_view name, std::string_view words, std::string_view kind = "") {
  return text("<", name, kind.empty() ? "" : text(" class=\"", kind, "\""), ">", escape_markup(words), "</", name, ">");
}

double per_second(double amount, const JudgeRow& row) { return amount / row.median_ns * 1e9; }

/// The cells that have each value of a member, in the order in which the values first appear.
std::vector<Cells> grouped(const Cells& cells, std::string Cell::* member) {
  std::vector<Cells> groups;
  for (const Cell* cell : cells) {
    const auto group = std::ranges::find(groups, cell->*member, [&](const Cells& known) { return known[0]->*member; });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(cell);
  }
  return groups;
}

class Section {
 public:
  Section(const Climb& climb, const Cells& cells)
      : climb_(climb), entrants_(climb.entrants()), cells_(cells), kernels_(grouped(cells, &Cell::kernel)) {}

  [[nodiscard]] std::string html() const {
    std::string out = text("<section class=\"", cells_[0]->dtype, "\">", tag("h2", "Roofline"),
                           tag("p",
                               "Each kernel at its largest size. The slope is the memory's bandwidth, and the flat "
                               "part the most arithmetic seen here. Cached data can pass the slope."),
                           "<div class=\"charts wide\">");
    for (const Device& device : climb_.devices) out += roofline(device);
    out += text("</div>", tag("h2", "Speed against size"), "<p>");
    for (const Entrant& entrant : entrants_) out += tag("span", entrant.label(), text("key s", series(entrant))) + " ";
    out += "</p><div class=\"charts\">";
    for (const Cells& kernel : kernels_) out += speeds(kernel);
    return text(
        out, "</div>", tag("h2", "Times"),
        tag("p", "The median for one call, with its arguments on the device. Green is the fastest that agrees."),
        times(), "</section>\n");
  }

 private:
  [[nodiscard]] int series(const Entrant& entrant) const {
    return static_cast<int>(std::ranges::find(entrants_, entrant) - entrants_.begin()) % colour_count;
  }

  static std::string note(const Cell& cell, const Entrant& entrant) {
    return text(cell.kernel, " ", cell.size, " on ", entrant.label(), ": ", entry_for(cell, entrant));
  }

  [[nodiscard]] std::string roofline(const Device& device) const {
    struct Mark {
      const Cell* cell;
      const Entrant* entrant;
      bool agrees;
      Point point;
    };
    std::vector<Mark> marks;
    for (const Entrant& entrant : entrants_) {
      for (const Cells& kernel : kernels_) {
        const auto last =
            std::find_if(kernel.rbegin(), kernel.rend(), [&](const Cell* cell) { return entrant.row_in(*cell); });
        if (entrant.device != device || last == kernel.rend()) continue;
        const JudgeRow& row = *entrant.row_in(**last);
        if (row.operations > 0)
          marks.push_back({*last, &entrant, row.agrees, {row.operations / row.bytes, per_second(row.operations, row)}});
      }
    }
    if (marks.empty()) return "";

    const double bandwidth = detail::rates_of(device).bytes_per_second;
    std::vector<double> xs;
    std::vector<double> ys;
    double peak = 1;
    for (const Mark& mark : marks) {
      xs.push_back(mark.point.x);
      ys.push_back(mark.point.y);
      if (mark.agrees) peak = std::max(peak, mark.point.y);
    }
    const Scale across = Scale::around(xs, "");
    const Scale up = Scale::around(ys, "op/s");
    Chart chart({380, 250}, across, up, "operations for each byte");
    const double start = std::max(across.low, up.low / bandwidth);
    const auto roof_at = [&](double x) { return Point{x, std::min(x * bandwidth, peak)}; };
    const Point roof[] = {roof_at(start), roof_at(std::clamp(peak / bandwidth, start, std::max(start, across.high))),
                          roof_at(across.high)};
    chart.line(roof, series(*marks[0].entrant));
    for (const Mark& mark : marks)
      chart.dot(mark.point, series(*mark.entrant), !mark.agrees, note(*mark.cell, *mark.entrant));
    for (const Mark& mark : marks)
      chart.label(mark.point, mark.entrant == marks[0].entrant ? mark.cell->kernel : mark.entrant->source);
    return text("<figure><figcaption>", escape_markup(device.name()), " ",
                tag("small", text(quantity(bandwidth, "B/s"), ", ", quantity(peak, "op/s"))), "</figcaption>",
                chart.svg(), "</figure>");
  }

  [[nodiscard]] std::string speeds(const Cells& kernel) const {
    // Sources may move different numbers of bytes, so all are given those of the first.
    const auto work_in = [](const Cell& cell, double JudgeRow::* amount) { return cell.judgement.rows[0].*amount; };
    Cells measured = kernel;
    std::erase_if(measured, [](const Cell* cell) { return cell->judgement.rows.empty(); });
    if (measured.empty()) return "";
    const bool counts_bytes =
        work_in(*measured.back(), &JudgeRow::operations) < 16 * work_in(*measured.back(), &JudgeRow::bytes);
    const auto point = [&](const Cell& cell, const JudgeRow& row) {
      return Point{static_cast<double>(cell.size),
                   per_second(work_in(cell, counts_bytes ? &JudgeRow::bytes : &JudgeRow::operations), row)};
    };

    Scale across{static_cast<double>(kernel.front()->size) / 1.3, static_cast<double>(kernel.back()->size) * 1.3, {}};
    for (const Cell* cell : kernel) across.ticks.emplace_back(cell->size, text(cell->size));
    std::vector<double> ys;
    for (const Cell* cell : measured) {
      for (const JudgeRow& row : cell->judgement.rows) ys.push_back(point(*cell, row).y);
    }
    Chart chart({224, 170}, across, Scale::around(ys, counts_bytes ? "B/s" : "op/s"), "size");
    for (const Entrant& entrant : entrants_) {
      Cells own = measured;
      std::erase_if(own, [&](const Cell* cell) { return entrant.row_in(*cell) == nullptr; });
      std::vector<Point> points(own.size());
      std::ranges::transform(own, points.begin(),
                             [&](const Cell* cell) { return point(*cell, *entrant.row_in(*cell)); });
      chart.line(points, series(entrant));
      for (std::size_t k = 0; k < own.size(); ++k)
        chart.dot(points[k], series(entrant), !entrant.row_in(*own[k])->agrees, note(*own[k], entrant));
    }
    return text("<figure>", tag("figcaption", kernel[0]->kernel), chart.svg(), "</figure>");
  }

  [[nodiscard]] std::string times() const {
    std::string out = "<div class=\"scroll\"><table class=\"times\"><tr><th>kernel</th><th>size</th>";
    for (const Entrant& entrant : entrants_) out += tag("th", entrant.label());
    for (const Cell* cell : cells_) {
      out += text("</tr>\n<tr>", tag("td", cell->kernel), tag("td", text(cell->size)));
      for (const Entrant& entrant : entrants_) {
        const JudgeRow* row = entrant.row_in(*cell);
        out += tag("td", entry_for(*cell, entrant),
                   is_fastest(*cell, row)           ? "good"
                   : row != nullptr && !row->agrees ? "bad"
                                                    : "");
      }
    }
    return out + "</tr></table></div>";
  }

  const Climb& climb_;
  std::vector<Entrant> entrants_;
  const Cells& cells_;
  std::vector<Cells> kernels_;
};

}  // namespace

std::string to_html(const Climb& climb) {
  const std::vector<std::string> wrong = climb.disagreements();
  std::string out = text(head, tag("p", climb.summary(), wrong.empty() && !climb.has_failed() ? "good" : "bad"));
  for (const std::string& line : wrong) out += tag("p", line, "bad");
  out += "<div class=\"scroll\"><table><tr><th>device</th><th>model</th><th>driver</th><th>compute units</th></tr>";
  for (const Device& device : climb.devices) {
    const DeviceProfile& profile = device.profile();
    out += text("<tr>", tag("td", device.name()), tag("td", profile.identity), tag("td", profile.driver),
                tag("td", text(profile.compute_units)), "</tr>");
  }
  out += "</table></div>\n";
  for (const std::string& line : climb.failures()) out += tag("p", line);

  Cells all(climb.cells.size());
  std::ranges::transform(climb.cells, all.begin(), [](const Cell& cell) { return &cell; });
  const std::vector<Cells> dtypes = grouped(all, &Cell::dtype);
  for (const Cells& cells : dtypes) {
    const std::string& dtype = cells[0]->dtype;
    out += text("<input type=\"radio\" name=\"dtype\" id=\"", dtype, "\"", &cells == dtypes.data() ? " checked" : "",
                "><label for=\"", dtype, "\">", dtype, "</label>");
  }
  for (const Cells& cells : dtypes) out += Section(climb, cells).html();
  return out + "</body></html>\n";
}

}  // namespace accy::command
