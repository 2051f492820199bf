// Compares outputs as numbers, each read in its own type.
#include "judge/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <accy/ir/threads.hpp>

#include "jit/text.hpp"
#include "jit/wording.hpp"

namespace accy::judging {
namespace {

/// More would take the interpreter minutes, and gigabytes.
constexpr double most_steps = 1 << 27;

/// Such as `y[3, 700]`, by its place in the whole buffer.
std::string place_of(std::string_view name, const Dimensions& shape, const Selection& selection,
                     std::int64_t position) {
  Dimensions index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = selection[axis].empty() ? position % shape[axis] : selection[axis][position % shape[axis]];
  }
  return text(printable(name), index);
}

/// What a device that flushes subnormals may lose.
double least_normal(DType type) {
  if (type == DType::f64) return std::numeric_limits<double>::min();
  return type == DType::f32 || type == DType::bf16 ? std::numeric_limits<float>::min() : 0;
}

/// A Group kernel is interpreted whole. The length of its loops is guessed, and it is taken to visit all of its
/// buffers.
double steps_of_threads(const ir::ProgramView& program, std::span<const HostView> given,
                        std::span<const Bits> scalars) {
  constexpr double usual_trips = 8;
  double threads = static_cast<double>(program.group.threads());
  for (const Bits count : scalars.first(ir::group_dimensions))
    threads *= static_cast<double>(from_bits<std::int64_t>(count));
  const bool loops = std::ranges::any_of(program.statements, [](const ir::Statement& statement) {
    return statement.kind == ir::StatementKind::for_begin || statement.kind == ir::StatementKind::while_begin;
  });
  double turns = threads * (loops ? usual_trips : 1);
  for (const HostView& buffer : given) turns = std::max(turns, static_cast<double>(count_of(buffer.shape)));
  return turns * static_cast<double>(program.nodes.size());
}

}  // namespace

Arbiter::Arbiter(const jit::Program& program, const jit::Shapes& shapes, std::span<const HostView> given,
                 std::span<const Bits> scalars, std::span<const Device> devices, double steps)
    : signature_(*program.signature), uses_subgroups_(program.is_per_thread() && ir::uses_subgroups(program.view())) {
  if (!program.is_per_thread()) {
    const Sample sample = sample_of(program, shapes, steps);
    if (sample.steps <= most_steps) {
      interpret_sample(sample, given, scalars);
      return;
    }
  }
  for (std::uint32_t k = 0; k < signature_.buffers.size(); ++k) {
    const ir::BufferParameter& buffer = signature_.buffers[k];
    if (buffer.role != ir::BufferRole::in) checked_.push_back({k, Selection(buffer.rank)});
  }
  if (!program.is_per_thread() || steps_of_threads(program.view(), given, scalars) > most_steps) return;
  for (const Device& device : devices) {
    if (!expected_.contains(subgroup_size_of(device)))
      interpret_threads(program.view(), given, scalars, subgroup_size_of(device));
  }
}

/// The same for all devices, unless the kernel can tell the difference.
int Arbiter::subgroup_size_of(const Device& device) const {
  return uses_subgroups_ ? device.profile().subgroup_size : 1;
}

void Arbiter::interpret_threads(const ir::ProgramView& program, std::span<const HostView> given,
                                std::span<const Bits> scalars, int subgroup_size) {
  referee_ = Referee::interpreter;
  const bool sums_in_any_order = std::ranges::any_of(program.statements, [](const ir::Statement& statement) {
    return statement.kind == ir::StatementKind::atomic || statement.kind == ir::StatementKind::combine;
  });
  std::vector<Array> buffers;
  buffers.reserve(given.size());
  double terms = 0;
  for (const HostView& view : given) {
    const Array& buffer = buffers.emplace_back(select(view, Selection(view.shape.size())));
    if (sums_in_any_order && is_float(buffer.dtype) &&
        signature_.buffers[buffers.size() - 1].role != ir::BufferRole::out)
      terms = std::max(terms, peak_of(buffer));
  }
  std::size_t most = 1;
  for (const Array& buffer : buffers) most = std::max(most, buffer.elements.size());
  buffers = interpret(program, std::move(buffers), scalars, {}, subgroup_size);
  std::vector<Expected>& expected = expected_[subgroup_size];
  for (const SampledBuffer& output : checked_) {
    Array& value = buffers[output.original];
    const double terms_in_each = static_cast<double>(most) / std::max<double>(value.elements.size(), 1);
    Bound bound = rough_bound(value, signature_.math, 0, terms * std::sqrt(terms_in_each));
    expected.push_back({std::move(value), std::move(bound)});
  }
}

void Arbiter::interpret_sample(const Sample& sample, std::span<const HostView> given, std::span<const Bits> scalars) {
  referee_ = sample.is_partial ? Referee::sampled_interpreter : Referee::interpreter;
  std::vector<Expected>& expected = expected_[1];
  std::vector<Array> buffers;
  for (std::size_t k = 0; k < sample.buffers.size() && sample.parameters[k].role != ir::BufferRole::result; ++k) {
    const auto& [original, selection, table] = sample.buffers[k];
    buffers.push_back(table.empty() ? select(given[original], selection) : Array::of({std::ssize(table)}, table));
  }
  const ir::ProgramView view = sample.view(signature_);
  Tolerances tolerances(view);
  buffers = interpret(view, std::move(buffers), scalars,
                      [&](ir::NodeId id, const Values& values) { tolerances.add(id, values); });
  for (std::uint32_t k = 0; k < buffers.size(); ++k) {
    if (sample.parameters[k].role == ir::BufferRole::in) continue;
    checked_.push_back(sample.buffers[k]);
    Bound bound = tolerances.of_buffer(k, buffers[k].shape, view.statements.size());
    expected.push_back({std::move(buffers[k]), std::move(bound)});
  }
}

void Arbiter::decide(std::span<JudgeRow> rows, std::span<const Outputs> outputs) const {
  if (referee_ == Referee::largest_group) return decide_by_groups(rows, outputs);
  for (std::size_t k = 0; k < rows.size(); ++k)
    compare(rows[k], outputs[k], expected_.at(subgroup_size_of(rows[k].device)));
}

void Arbiter::compare(JudgeRow& row, const Outputs& outputs, const std::vector<Expected>& expected) const {
  row.error = 0;
  row.disagreement.clear();
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const auto& [wanted, bound] = expected[output];
    const Array& got = outputs[output];
    const double peak = peak_of(wanted);
    const double flushed = row.device.profile().supports(Feature::subnormals) ? 0 : least_normal(got.dtype);
    for (std::size_t k = 0; k < got.elements.size(); ++k) {
      if (got.elements[k] == wanted.elements.at(k)) continue;
      const long double mine = number_of(got.dtype, got.elements[k]);
      const long double theirs = number_of(got.dtype, wanted.elements[k]);
      if (std::isnan(mine) && std::isnan(theirs)) continue;
      const auto apart = static_cast<double>(std::abs(mine - theirs));
      row.error = std::max(row.error, std::isnan(apart) ? HUGE_VAL : apart / (peak > 0 ? peak : 1));
      const double allowed = bound ? from_bits<double>(bound->elements[k]) : 0;
      if (apart <= allowed + flushed || !row.disagreement.empty()) continue;
      const auto& [original, selection, table] = checked_[output];
      row.disagreement =
          text(place_of(signature_.buffers[original].name, got.shape, selection, static_cast<std::int64_t>(k)), " is ",
               element_text(got.dtype, got.elements[k]), ", and must be ", element_text(got.dtype, wanted.elements[k]),
               allowed > 0 ? text(" within ", static_cast<float>(allowed)) : "");
    }
  }
  row.agrees = row.disagreement.empty();
}

void Arbiter::decide_by_groups(std::span<JudgeRow> rows, std::span<const Outputs> outputs) const {
  std::vector<JudgeRow> best;
  const auto size_of_group = [](const auto& group) { return std::ranges::count(group, true, &JudgeRow::agrees); };
  bool is_tied = false;
  for (std::size_t leader = 0; leader < rows.size(); ++leader) {
    if (!best.empty() && best[leader].agrees) continue;
    std::vector<Expected> expected;
    expected.reserve(outputs[leader].size());
    for (const Array& output : outputs[leader]) expected.push_back({output, rough_bound(output, signature_.math)});
    std::vector<JudgeRow> group(rows.begin(), rows.end());
    for (std::size_t k = 0; k < rows.size(); ++k) compare(group[k], outputs[k], expected);
    if (size_of_group(group) < size_of_group(best)) continue;
    is_tied = size_of_group(group) == size_of_group(best);
    best = std::move(group);
  }
  std::ranges::copy(best, rows.begin());
  for (JudgeRow& row : rows) {
    if (is_tied && std::exchange(row.agrees, false)) row.disagreement = "as many rows give another result";
  }
}

}  // namespace accy::judging
