// `accy devices`.
#include "devices.hpp"

#include "command.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"
#include "runtime/survey.hpp"

namespace accy::command {
namespace {

using detail::quantity;
using detail::text;
using Names = std::vector<std::string>;

constexpr std::pair<Feature, const char*> features[] = {
#define ACCY_NAMED(name) {Feature::name, #name}
    ACCY_NAMED(workgroups),
    ACCY_NAMED(subgroup_shuffle),
    ACCY_NAMED(subgroup_ballot),
    ACCY_NAMED(fused_multiply_add),
    ACCY_NAMED(subnormals),
    ACCY_NAMED(f16),
    ACCY_NAMED(tensor_cores),
    ACCY_NAMED(cooperative_matrix),
    ACCY_NAMED(async_copy),
    ACCY_NAMED(atomic_i64),
    ACCY_NAMED(atomic_add_f32),
    ACCY_NAMED(atomic_add_f64),
    ACCY_NAMED(forward_progress),
    ACCY_NAMED(masked_vectors),
    ACCY_NAMED(matrix_pipeline),
    ACCY_NAMED(quick_gathers),
    ACCY_NAMED(quick_subgroup_barriers),
    ACCY_NAMED(keen_prefetcher),
    ACCY_NAMED(register_limits),
    ACCY_NAMED(shy_prefetcher),
    ACCY_NAMED(dear_loads),
#undef ACCY_NAMED
};
constexpr std::pair<ArtifactFormat, const char*> formats[] = {{ArtifactFormat::object, "object"},
                                                              {ArtifactFormat::ptx, "ptx"},
                                                              {ArtifactFormat::cubin, "cubin"},
                                                              {ArtifactFormat::spirv, "spirv"}};

template <class Named>
Names supported(const DeviceProfile& profile, const Named& table) {
  Names names;
  for (const auto& [value, name] : table) {
    if (profile.supports(value)) names.emplace_back(name);
  }
  return names;
}

/// For the enumerations that name their own values.
template <class Enum>
Names supported_up_to(const DeviceProfile& profile, Enum last) {
  Names names;
  for (int k = 0; k <= static_cast<int>(last); ++k) {
    if (profile.supports(static_cast<Enum>(k))) names.push_back(text(static_cast<Enum>(k)));
  }
  return names;
}

/// Several lines if it is long.
void add_list(Table& table, const std::string& label, const Names& names) {
  constexpr std::size_t width = 84;
  table.push_back({label, ""});
  for (const std::string& name : names) {
    if (table.back()[1].size() + name.size() > width) table.push_back({"", ""});
    table.back()[1] += name + " ";
  }
}

std::string size(std::int64_t bytes) {
  constexpr std::string_view units[] = {"B", "KiB", "MiB", "GiB"};
  int unit = 0;
  for (; unit < 3 && (bytes >= 10 << 10 || (bytes > 0 && bytes % 1024 == 0)); ++unit) bytes = (bytes + 512) >> 10;
  return text(bytes, " ", units[unit]);
}

void describe(std::ostream& out, const Device& device) {
  const DeviceProfile& profile = device.profile();
  const DeviceLimits& limits = profile.limits;
  const jit::Rates rates = detail::rates_of(device);
  out << device.name() << ": " << detail::printable(profile.identity)
      << (profile.emulated ? ", emulated on the CPU" : "") << '\n';
  Table table{
      {"  driver", text(profile.driver, ", for ", profile.architecture)},
      {"  compute", text(profile.compute_units, " units, ", profile.vector_bytes, "-byte vectors")},
      {"  memory", text(size(limits.memory_bytes), ", and at most ", size(limits.allocation_bytes), " for a tensor")},
      {"  caches", text(size(profile.l1_bytes), " and ", size(profile.l2_bytes), " for each unit, ",
                        size(profile.last_level_bytes), " at the last level")},
      {"  rates", text(quantity(rates.bytes_per_second, "B/s"), ", ", quantity(rates.operations_per_second, "op/s"),
                       ", ", detail::duration(rates.launch_ns), " a launch")}};
  if (profile.supports(Feature::workgroups)) {
    table.push_back({"  groups", text("up to ", limits.threads_per_group, " threads and ", size(limits.shared_bytes),
                                      " shared, in subgroups of ", profile.subgroup_size)});
  }
  if (limits.loop_iterations != 0)
    table.push_back({"  loops", text("at most ", limits.loop_iterations, " iterations in a thread")});
  add_list(table, "  types", supported_up_to(profile, DType::f64));
  add_list(table, "  math", supported_up_to(profile, Math::tf32_tensor));
  add_list(table, "  features", supported(profile, features));
  print(out, table);
  out << '\n';
}

}  // namespace

Json to_json(const Device& device) {
  const DeviceProfile& profile = device.profile();
  const DeviceLimits& limits = profile.limits;
  const jit::Rates rates = detail::rates_of(device);
  return {{"name", device.name()},
          {"identity", profile.identity},
          {"driver", profile.driver},
          {"architecture", profile.architecture},
          {"emulated", profile.emulated},
          {"dtypes", supported_up_to(profile, DType::f64)},
          {"math", supported_up_to(profile, Math::tf32_tensor)},
          {"features", supported(profile, features)},
          {"formats", supported(profile, formats)},
          {"compute_units", profile.compute_units},
          {"subgroup_size", profile.subgroup_size},
          {"vector_bytes", profile.vector_bytes},
          {"l1_bytes", profile.l1_bytes},
          {"l2_bytes", profile.l2_bytes},
          {"last_level_bytes", profile.last_level_bytes},
          {"limits",
           {{"threads_per_group", limits.threads_per_group},
            {"shared_bytes", limits.shared_bytes},
            {"allocation_bytes", limits.allocation_bytes},
            {"memory_bytes", limits.memory_bytes},
            {"loop_iterations", limits.loop_iterations}}},
          {"rates",
           {{"launch_ns", rates.launch_ns},
            {"bytes_per_second", rates.bytes_per_second},
            {"operations_per_second", rates.operations_per_second},
            {"narrow_operations_per_second", rates.narrow_operations_per_second}}}};
}

Json to_json(const std::vector<SkippedDevice>& skipped) {
  Json list = Json::array();
  for (const auto& [name, reason] : skipped) list.push_back({{"name", name}, {"reason", reason}});
  return list;
}

void show_devices(const Output& output) {
  const detail::Survey survey = detail::survey_devices();
  const std::string chosen = default_device().name();
  if (output.json) {
    Json devices = Json::array();
    for (const Device& device : survey.devices) devices.push_back(to_json(device));
    return print(output.stream, Json{{"default", chosen}, {"devices", devices}, {"missing", to_json(survey.skipped)}});
  }
  for (const Device& device : survey.devices) describe(output.stream, device);
  for (const auto& [name, reason] : survey.skipped)
    output.stream << name << ": missing\n  " << detail::printable(reason) << "\n\n";
  output.stream << "The default is " << chosen << ". ACCY_DEVICE chooses another.\n";
}

}  // namespace accy::command
