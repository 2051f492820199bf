// Kernels: `kernel<>`, which the C++ compiler traces, `trace`, which traces at run time, and the members of both.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <accy/dsl/arguments.hpp>
#include <accy/dsl/constant_program.hpp>
#include <accy/dsl/traced_program.hpp>
#include <accy/dsl/tracing.hpp>
#include <accy/runtime/queue.hpp>

namespace accy {
namespace detail {

template <Spelling Name, Math Tier, class Lambda>
struct LambdaRecipe {
  static constexpr Math math = Tier;
  static constexpr void record(Builder& builder) { detail::record(builder, Name.view(), Lambda{}); }
};

template <Spelling Name, Math Tier, class Lambda>
struct ConstantSource : ConstantProgram<LambdaRecipe<Name, Tier, Lambda>> {
  using Body = Lambda;

  static constexpr Body body() { return {}; }
  static constexpr Math math() { return Tier; }
};

template <class Lambda>
struct TracedSource {
  using Body = Lambda;

  [[nodiscard]] const Body& body() const { return *lambda; }
  [[nodiscard]] Math math() const { return program().math; }
  [[nodiscard]] ir::ProgramView program() const { return traced->builder.view(); }
  [[nodiscard]] EGraphSummary egraph() const { return traced->egraph(); }
  [[nodiscard]] Descriptor descriptor() const { return traced->descriptor(); }
  [[nodiscard]] KernelState& state() const { return *traced->state; }

  std::shared_ptr<const Body> lambda;
  std::shared_ptr<const TracedProgram> traced;
};

/// What `with` and `on` have set.
struct Binding {
  [[nodiscard]] QueueState* queue_state() const { return queue ? &state_of(*queue) : nullptr; }

  const CheckedOptions* options = nullptr;
  std::optional<Queue> queue{};
};

/// Nothing set. Unlike `Binding` it is a literal type, and so may be part of a constant.
struct NoBinding {
  static constexpr const CheckedOptions* options = nullptr;
  static constexpr QueueState* queue_state() { return nullptr; }
  operator Binding() const { return {}; }
};

/// Stands in for a kernel that the compiler has refused.
struct RefusedKernel {
  template <class... X>
  constexpr void operator()(const X&... /*arguments*/) const {}
  template <class... X>
  constexpr void launch(const X&... /*arguments*/) const {}
};

/// For the functions that take a kernel and its arguments.
struct KernelAccess {
  template <class AnyKernel, class Use, class... X>
  static auto with_call(const AnyKernel& kernel, const Use& use, X&... x) {
    typename AnyKernel::Arguments arguments;
    return use(kernel.bind(arguments, x...));
  }
};

}  // namespace detail

/// Made by `kernel<>` and `trace`. Copies share compiled code and counters, and any thread may use any of them.
template <class Source, class Bound = detail::NoBinding>
class Kernel {
 public:
  constexpr explicit Kernel(Source source = {}, Bound binding = {})
      : source_(std::move(source)), binding_(std::move(binding)) {}

  /// Launches where the arguments live and gives the returned tensors. On traced arguments it is inlined instead.
  template <class... X>
  constexpr auto operator()(X&&... x) const {
    if constexpr (Signature::has_group) {
      detail::refuse<detail::Mistake::needs_launch, Source>();
    } else if constexpr ((detail::TracedArgument<std::remove_cvref_t<X>> || ...)) {
      return detail::inline_body(source_.body(), source_.math(), x...);
    } else {
      return launch_with(x...);
    }
  }

  /// Runs that many groups of a Group kernel. Its `Shared` parameters take no argument.
  template <class... X>
  auto launch(const Groups& counts, X&&... x) const {
    if constexpr (Signature::has_group) {
      launch_with(counts, x...);
    } else {
      detail::refuse<detail::Mistake::needs_launch, Source>();
    }
  }

  /// Of a kernel from `trace`, it refers to memory that lasts as long as the kernel does.
  [[nodiscard]] constexpr Descriptor descriptor() const { return source_.descriptor(); }
  /// How far saturation got before the JIT takes over.
  [[nodiscard]] constexpr EGraphSummary egraph() const { return source_.egraph(); }

  /// What a call with these arguments would run.
  template <class... X>
  [[nodiscard]] Explanation explain(X&&... x) const {
    Arguments arguments;
    return detail::explain(bind(arguments, x...));
  }

  /// The e-graph in Graphviz's language, with the form that such a call would run marked.
  template <class... X>
  [[nodiscard]] std::string graphviz(X&&... x) const {
    Arguments arguments;
    return detail::graphviz(bind(arguments, x...));
  }

  /// Builds, in the background, the variant for these arguments and one that takes any layout. Once the future is
  /// ready, no launch of this kernel on that device waits for a compiler, unless it is `reproducible`.
  template <class... X>
  std::future<void> prepare(X&&... x) const {
    Arguments arguments;
    return detail::prepare(bind(arguments, x...));
  }

  /// Measures schedules now, on copies of the arguments, and stores the winner.
  template <class... X>
  void tune(X&&... x) const {
    Arguments arguments;
    detail::tune(bind(arguments, x...));
  }

  /// Code for the layout of these arguments, or with none for large contiguous ones. No device need be present.
  template <class... X>
  [[nodiscard]] std::vector<Artifact> emit(Target target, X&&... x) const {
    if constexpr (sizeof...(X) == 0) {
      return detail::emit(source_.state(), binding_.options, target);
    } else {
      Arguments arguments;
      return detail::emit(bind(arguments, x...), target);
    }
  }

  [[nodiscard]] KernelStats stats(const Device& device) const {
    return detail::stats(source_.state(), detail::state_of(device));
  }

  /// The same kernel under these options, which replace any earlier ones.
  [[nodiscard]] Kernel<Source, detail::Binding> with(const Options& options) const {
    detail::Binding binding = binding_;
    binding.options = detail::check_options(options);
    return Kernel<Source, detail::Binding>(source_, std::move(binding));
  }

  /// The same kernel, launching on this queue.
  [[nodiscard]] Kernel<Source, detail::Binding> on(const Queue& queue) const {
    return Kernel<Source, detail::Binding>(source_, {binding_.options, queue});
  }
  [[nodiscard]] Kernel<Source, detail::Binding> on(const Device& device) const { return on(device.default_queue()); }

 private:
  friend detail::KernelAccess;

  using Signature = detail::SignatureOf<typename Source::Body>;
  using Arguments = detail::Arguments<Signature::buffer_count, Signature::scalar_count, typename Signature::Returned>;

  template <class... X>
  auto launch_with(X&... x) const {
    Arguments arguments;
    detail::launch(bind(arguments, x...));
    return arguments.take_results();
  }

  template <class... X>
  detail::Call bind(Arguments& arguments, X&... x) const {
    add_each(arguments, Signature::passed, x...);
    return arguments.call(source_.state(), binding_.options, binding_.queue_state());
  }

  template <class... P, class... X>
  void add_each([[maybe_unused]] Arguments& arguments, detail::Passed<P...> /*parameters*/,
                [[maybe_unused]] X&... x) const {
    using detail::Mistake;
    if constexpr (sizeof...(P) != sizeof...(X)) {
      constexpr bool lacks_groups = Signature::has_group && !(std::is_same_v<std::remove_cv_t<X>, Groups> || ...);
      detail::refuse<lacks_groups ? Mistake::needs_launch : Mistake::argument_count, Source>();
    } else if constexpr (constexpr Mistake found = detail::first_mistake(detail::argument_mistake<P, X>()...);
                         found != Mistake::none) {
      detail::refuse<found, Source>();
    } else {
      (arguments.template add<P>(x, source_), ...);
    }
  }

  [[no_unique_address]] Source source_;
  [[no_unique_address]] Bound binding_;
};

/// `Name` is `"name"` or `"name(a, b)"`. The body runs in the C++ compiler, and so cannot capture.
template <detail::Spelling Name, Math Tier = Math::exact, class Body>
[[nodiscard]] constexpr auto kernel(const Body& /*body*/) {
  using detail::Mistake;
  constexpr Mistake mistake = detail::first_mistake(
      detail::SignatureOf<Body>::mistake, std::is_default_constructible_v<Body> ? Mistake::none : Mistake::captures);
  if constexpr (mistake != Mistake::none) {
    detail::refuse<mistake, Body>();
    return detail::RefusedKernel{};
  } else {
    using Source = detail::ConstantSource<Name, Tier, Body>;
    Source::vet();
    return Kernel<Source>();
  }
}

/// Runs `body` now, so it may capture, and its form may depend on values known only at run time. It runs again if the
/// kernel is inlined into another.
template <class Body>
[[nodiscard]] auto trace(std::string_view name, Body body, Math math = Math::exact) {
  if constexpr (detail::SignatureOf<Body>::mistake != detail::Mistake::none) {
    detail::refuse<detail::SignatureOf<Body>::mistake, Body>();
    return detail::RefusedKernel{};
  } else {
    auto traced = std::make_shared<detail::TracedProgram>(name, math);
    detail::record(traced->builder, traced->spelling, body);
    traced->finish();
    return Kernel<detail::TracedSource<Body>>({std::make_shared<Body>(std::move(body)), std::move(traced)});
  }
}

}  // namespace accy
