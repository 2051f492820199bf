// `judge` and `best_device`. They walk the registry's devices and name no back end.
#include "judge/judge.hpp"

#include <algorithm>
#include <limits>

#include "jit/log.hpp"
#include "jit/process/float_mode.hpp"
#include "judge/contest.hpp"
#include "runtime/launch/judged.hpp"
#include "runtime/survey.hpp"

namespace accy {
namespace detail {
namespace {

/// About a second of the interpreter's time.
constexpr double usual_reference_steps = 1 << 22;

std::vector<judging::HostView> views_of(const Call& on_host) {
  std::vector<judging::HostView> views;
  for (const BufferRef& buffer : on_host.buffers) {
    const ir::BufferParameter& parameter = on_host.kernel->signature.buffers[views.size()];
    views.push_back({parameter.dtype,
                     reinterpret_cast<const std::byte*>(buffer.address),
                     {buffer.shape, buffer.shape + parameter.rank},
                     {buffer.strides, buffer.strides + parameter.rank}});
  }
  return views;
}

/// A measurement tells of a rate only where that rate is what the time went on.
jit::Rates rates_shown_by(const jit::Measurement& measured, const DeviceProfile& profile) {
  constexpr double tiny_bytes = 64 << 10;
  const auto& [launches, bytes, operations, narrow_operations] = measured.cost;
  const jit::Estimate nominal = estimate(measured.cost, jit::nominal_rates(profile));
  const double seconds = measured.median_ns / 1e9;
  jit::Rates rates;
  if (launches > 0 && bytes + operations <= tiny_bytes) rates.launch_ns = measured.median_ns / launches;
  if (bytes > static_cast<double>(profile.last_level_bytes) * 2 * launches) rates.bytes_per_second = bytes / seconds;
  const auto rate =
      narrow_operations > 0 ? &jit::Rates::narrow_operations_per_second : &jit::Rates::operations_per_second;
  const bool is_faster_than_known = operations / seconds > jit::rates_of(profile).*rate;
  if (is_faster_than_known || nominal.arithmetic > 2 * (nominal.memory + nominal.overhead))
    rates.*rate = operations / seconds;
  return rates;
}

void store(const Call& call, const JudgeRow& row, jit::Measurement measured) {
  const SlowPath slow;
  const DeviceProfile& profile = row.device.profile();
  measured.agrees = row.agrees;
  save_measurements(measurement_key(*call.kernel, profile, arguments_of(call)), call.kernel->signature.name,
                    {{row.source, measured}});
  if (row.agrees) note_rates(profile, rates_shown_by(measured, profile));
  if (row.source != generated_source)
    follow_judge(*call.kernel, state_of(row.device), arguments_of(call), call.options);
}

/// The time to bring the call's inputs from where they are to `device`, and its outputs back.
double transfer_ns(const Call& call, const jit::Arguments& arguments, const jit::Shapes& shapes, DeviceState& device) {
  DeviceState& home = queue_of(call).device();
  if (&home == &device) return 0;
  const auto leg = [](DeviceState& end, double jit::Rates::* speed, double bytes) {
    const jit::Rates rates = jit::rates_of(end.profile());
    return end.is_host() ? 0 : rates.transfer_ns + bytes / (rates.*speed) * 1e9;
  };
  const auto trip = [&](DeviceState& from, DeviceState& to, double bytes) {
    return leg(from, &jit::Rates::download_bytes_per_second, bytes) +
           leg(to, &jit::Rates::upload_bytes_per_second, bytes);
  };
  double total = 0;
  const std::size_t given = arguments.buffers.size();
  for (std::size_t k = 0; k < call.kernel->signature.buffers.size(); ++k) {
    const ir::BufferParameter& buffer = call.kernel->signature.buffers[k];
    const jit::Shape& shape = k < given ? arguments.buffers[k].shape : shapes.results[k - given];
    const auto bytes = static_cast<double>(element_count(shape).value * size_of(buffer.dtype));
    if (buffer.role == ir::BufferRole::in || buffer.role == ir::BufferRole::in_out) total += trip(home, device, bytes);
    if (buffer.role != ir::BufferRole::in) total += trip(device, home, bytes);
  }
  return total;
}

struct Offer {
  Device device;
  double nanoseconds;
};

/// From the stored measurements that agreed. Nothing if a device that can run the call lacks one for its present code.
std::optional<std::vector<Offer>> stored_offers(const Call& call, std::span<const Device> devices) {
  const SlowPath slow;
  const jit::Arguments arguments = arguments_of(call);
  std::vector<Offer> offers;
  for (const Device& device : devices) {
    try {
      const jit::Measurements stored = find_measurements(measurement_key(*call.kernel, device.profile(), arguments));
      const jit::Rates rates = jit::rates_of(device.profile());
      for (const CheckedOptions* options : contenders(*call.kernel, state_of(device), arguments, call.options)) {
        const Expectation now = expect(*call.kernel, state_of(device), arguments, *options);
        const auto found = stored.find(now.source);
        if (found == stored.end() || found->second.revision != now.revision) return std::nullopt;
        // A size class spans a factor of two in each extent.
        const double scale =
            (estimate(now.cost, rates).nanoseconds + 1) / (estimate(found->second.cost, rates).nanoseconds + 1);
        if (found->second.agrees) offers.push_back({device, found->second.median_ns * scale});
      }
    } catch (const Error& error) {
      jit::log("best_device skips ", device.name(), ": ", error.what());
    }
  }
  return offers;
}

}  // namespace

Judgement judge_on(const Call& call, std::span<const Device> devices, double reference_steps) {
  const jit::DefaultFloatMode mode;
  const jit::Arguments arguments = arguments_of(call);
  const jit::Shapes shapes = infer_shapes(call.kernel->program, arguments);
  std::optional<Replica> downloaded;
  if (!queue_of(call).device().is_host()) {
    for (const BufferRef& buffer : call.buffers) buffer.storage->doubts().check();
    downloaded.emplace(call, host_device().current_queue());
  }
  const Call& on_host = downloaded ? downloaded->call() : call;
  const judging::Arbiter arbiter(call.kernel->program, shapes, views_of(on_host), call.scalars, devices,
                                 reference_steps);

  Judgement judgement{.kernel = call.kernel->signature.name, .referee = arbiter.referee()};
  std::vector<judging::Outputs> outputs;
  std::vector<jit::Measurement> measurements;
  for (const Device& device : devices) {
    try {
      const auto entrants = contenders(*call.kernel, state_of(device), arguments, call.options);
      judging::Contest contest(on_host, device);
      for (const CheckedOptions* options : entrants) {
        judging::Outputs written = contest.outputs(*options, arbiter.checked());
        const auto [source, measured] = contest.measure(*options);
        judgement.rows.push_back({.device = device,
                                  .source = source,
                                  .revision = measured.revision,
                                  .median_ns = measured.median_ns,
                                  .bytes = measured.cost.bytes,
                                  .operations = measured.cost.operations});
        outputs.push_back(std::move(written));
        measurements.push_back(measured);
      }
      const SlowPath slow;
      if (!state_of(device).is_host() && jit::measured_rates(device.profile()).transfer_ns == 0)
        judging::measure_transfers(device);
    } catch (const Error& error) {
      jit::log("the judge skips ", device.name(), ": ", error.what());
      judgement.skipped.push_back({device.name(), error.what()});
    }
  }
  arbiter.decide(judgement.rows, outputs);
  for (std::size_t k = 0; k < measurements.size(); ++k) store(call, judgement.rows[k], measurements[k]);
  return judgement;
}

Judgement judge_call(const Call& call) {
  const Survey survey = survey_devices();
  Judgement judgement = judge_on(call, survey.devices, usual_reference_steps);
  judgement.skipped.insert(judgement.skipped.end(), survey.skipped.begin(), survey.skipped.end());
  return judgement;
}

Device best_device_for(const Call& call) {
  const jit::Arguments arguments = arguments_of(call);
  const jit::Shapes shapes = infer_shapes(call.kernel->program, arguments);
  const std::vector<Device> all = devices();
  std::vector<Offer> offers = stored_offers(call, all).value_or(std::vector<Offer>{});
  if (offers.empty()) {
    const Judgement judgement = judge_on(call, all, usual_reference_steps);
    (void)judgement.fastest();  // Says why, if no row agrees.
    for (const JudgeRow& row : judgement.rows) {
      if (row.agrees) offers.push_back({row.device, row.median_ns});
    }
  }
  const SlowPath slow;
  for (Offer& offer : offers) offer.nanoseconds += transfer_ns(call, arguments, shapes, state_of(offer.device));
  return std::ranges::min(offers, {}, &Offer::nanoseconds).device;
}

}  // namespace detail

const JudgeRow& Judgement::fastest() const {
  const JudgeRow* best = nullptr;
  std::string reasons;
  for (const JudgeRow& row : rows) {
    if (row.agrees && (best == nullptr || row.median_ns < best->median_ns)) best = &row;
    if (!row.agrees) reasons += detail::text("; on ", row.device.name(), ", ", row.disagreement);
  }
  if (best != nullptr) return *best;
  for (const auto& [name, reason] : skipped) reasons += detail::text("; ", name, " was skipped: ", reason);
  detail::fail(ErrorCode::device_unavailable, "judge of \"", kernel, "\": no device gave a result that agrees",
               reasons);
}

}  // namespace accy
