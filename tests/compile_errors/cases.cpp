// Mistakes that must each give exactly one compile error. The comment after a case's name has words from that error.
// With no case chosen, the file compiles.
#include <array>
#include <memory>

#include <accy/accy.hpp>

using namespace accy;

constexpr auto scale = kernel<"scale(a, x, y)">([](Scalar<float> a, In<float, 1> x, Out<float, 1> y) { y = a * x; });
constexpr auto shift = kernel<"shift(n)">([](Scalar<int> n) { return n + 1; });

constexpr auto body = kernel<"body">([](In<float, 1> x, In<int, 1> n, In<float, 2> m, Out<float, 1> y) {
#if defined(mixed_operands)  // different element types; convert one with cast<T>
  y = exp(x + n) * 2;
#elif defined(einsum_with_digit)       // AtPosition<4>
  y = einsum<"ij,j2->i">(m, x);
#elif defined(einsum_lacks_term)       // one term for each operand
  y = einsum<"ij->i">(m, x);
#elif defined(einsum_of_other_rank)    // AtPosition<3>
  y = einsum<"ij,jk->i">(m, x);
#elif defined(einsum_invents_axis)     // comes from an operand and stands once
  y = einsum<"ij,j->k">(m, x);
#elif defined(matmul_of_mixed_types)   // different element types
  y = matmul(m, n);
#elif defined(conv2d_of_matrices)      // conv2d takes images
  y = sum(conv2d(m, m));
#elif defined(attention_of_vectors)    // of rank 2 or more
  y = attention(x, x, x);
#elif defined(attention_integer_mask)  // the mask of attention is bool
  y = sum(attention(m, m, m, n));
#elif defined(float_literal)           // cannot take an integer operand's type; convert the operand with cast<T>
  y = cast<float>(n * 0.5);
#elif defined(literal_too_large)       // a literal does not fit
  y = cast<float>(cast<std::uint8_t>(n) + 300);
#elif defined(function_of_integer)     // needs floating-point elements; convert with cast<T>
  y = cast<float>(sqrt(n));
#elif defined(mean_of_integers)        // needs floating-point elements; convert with cast<T>
  y = cast<float>(mean(n));
#elif defined(softmax_of_integers)     // needs floating-point elements
  y = cast<float>(softmax(n, axis<0>));
#elif defined(sum_of_bool)             // no arithmetic on bool; convert with cast<T>
  y = cast<float>(sum(x > 0));
#elif defined(modulo_of_floats)        // for % use remainder
  y = x % 2;
#elif defined(where_on_numbers)        // the condition of where must be bool
  y = where(n, x, 0);
#elif defined(plain_if)                // cannot drive a plain `if`
  if (sum(x) > 0) y = x;
  y = y + 1;
#elif defined(axis_out_of_range)       // an axis is out of range
  y = sum(m, axis<2>);
#elif defined(max_of_two)              // for two operands use maximum
  y = max(x, x);
#elif defined(transposed_vector)       // rank 2 or more
  y = transpose(x);
#elif defined(float_bound)             // a bound or an extent is an integer
  y = slice(x, axis<0>, 0.5, 2);
#elif defined(bound_from_buffer)       // not from a buffer's elements
  y = slice(x, axis<0>, 0, max(n));
#elif defined(stores_other_type)       // the value and its target have different element types
  y = n;
#elif defined(stores_higher_rank)      // higher rank than its target
  y = m;
#elif defined(variable_changes_rank)   // keeps its element type and rank
  auto total = sum(x);
  total = total + x;
#elif defined(reads_out)               // an Out is read before it is written
  y += x;
#elif defined(converts_to_other_type)  // keeps its element type and rank
  const Expr<float, 1> converted = n;
#elif defined(writes_in)               // an In cannot be written
  x = x * 2;
#elif defined(assigns_view)            // with .assign(value)
  flip(y) = x;
#elif defined(inlines_other_rank)      // rank differs from its parameter's
  scale(2, m, y);
#elif defined(float_subscript)         // a subscript is an integer of rank 0
  y = x(sum(x));
#elif defined(array_subscript)         // for an array of indices use take
  y = clamped(x)(n);
#elif defined(too_few_subscripts)      // one subscript for each axis
  y = m(0);
#elif defined(float_indices)           // indices are integers
  y = take(x, x, axis<0>);
#elif defined(tabulates_arrays)        // gives single elements
  y = tabulate(x.shape(), [&](Index i) { return x * x(i); });
#elif defined(tabulate_arity)          // takes the wrong number of arguments
  y = tabulate(x.shape(), [&](Index i, Index j) { return m(i, j); });
#elif defined(tabulate_stores)         // cannot write a buffer
  y = tabulate(x.shape(), [&](Index i) { return y = x(i), x(i); });
#elif defined(index_escapes)           // is used outside the function that was given it
  Index kept = x.shape(0);
  y = tabulate(x.shape(), [&](Index i) { return x(kept = i); });
  y += x(kept);
#elif defined(index_as_extent)         // an index or a loop
  y = tabulate(x.shape(), [&](Index i) { return sum(slice(x, axis<0>, 0, i)); });
#elif defined(state_changes_type)      // of that state's element type
  y = cast<float>(fold(0, x.shape(0), 0, [&](Index i, auto) { return x(i); }));
#elif defined(state_count)             // one value for each state
  y = std::get<0>(fold(0, 3, std::tuple{x, 0}, [](Index, auto a, auto) { return a; }));
#elif defined(state_is_reduced)        // only if it is used elementwise
  y = fold(0, 3, x, [](Index, auto a) { return a / sum(a); });
#elif defined(loops_on_a_number)       // the condition of while_loop gives a traced bool
  y = while_loop(x, [](auto a) { return a; }, [](auto a) { return a - 1; });
#elif defined(loops_on_the_host)       // must be traced
  y = fold(0, 3, 0.F, [&](Index i, auto a) { return a + x(i); });
#elif defined(operator_changes_type)   // of that state's element type
  y = scan(x, axis<0>, 0, [](auto a, auto b) { return a < b; });
#elif defined(scatters_into_in)        // an In cannot be written
  scatter_add(x, n, 1);
#elif defined(concat_of_two_ranks)     // must have the same rank
  y = concat(axis<0>, x, m);
#elif defined(sorts_with_keepdims)     // does not take that option
  y = sort(x, axis<0>, keepdims);
#elif defined(random_integers)         // needs floating-point elements
  y = cast<float>(random_uniform<int>(1, x.shape()));
#else
  y = x + cast<float>(n) + sum(m, axis<0>);
#endif
});

constexpr auto per_thread =
    kernel<"per_thread">([](Group<64> g, In<float, 1> x, Shared<float, 64> tile, Out<float, 1> y) {
      auto t = g.local_id();
      auto v = x(t);
#if defined(barrier_in_branch)  // a barrier stands under a condition or in a loop that may differ between the threads
      g.if_(t < 32, [&] { g.barrier(); });
#elif defined(barrier_after_loaded_condition)  // a barrier stands under a condition
      g.if_(v > 0, [] {}, [&] { g.barrier(); });
#elif defined(barrier_in_uneven_loop)          // a barrier stands under a condition or in a loop
      g.for_(t, x.shape(0), 64, [&](Index) { g.barrier(); });
#elif defined(shuffle_in_branch)               // may differ between the threads of a subgroup
      g.if_(t < 3, [&] { y.at(t) = g.shuffle(v, 0); });
#elif defined(assigns_outer_variable)          // a value escapes its branch or loop
      g.if_(t < 3, [&] { v = v + 1; });
#elif defined(rebinds_to_outer_value)          // a value escapes its branch or loop
      auto other = x(0);
      g.if_(t < 3, [&] { v = other; });
#elif defined(carries_value_out)               // a value escapes its branch or loop
      std::array<Expr<float, 0>, 1> kept{v};
      g.if_(t < 3, [&] { std::construct_at(kept.data(), v * 2); });
      y.at(0) = kept[0];
#elif defined(branch_returns_value)            // keep results in a g.var
      g.if_(t < 3, [&] { return v; });
#elif defined(branch_on_number)                // the condition of if_, while_ or a vote must be bool
      g.if_(t, [] {});
#elif defined(reduces_in_group)                // a Group kernel works on single elements
      y.at(t) = sum(x);
#elif defined(assigns_array_in_group)          // a Group kernel works on single elements
      y = 0;
#elif defined(writes_element_of_in)            // an In cannot be written
      x.at(t) = v;
#elif defined(atomic_bits_of_float)            // needs integer elements
      atomic_or(y.at(t), v);
#elif defined(fourth_dimension)                // a group's dimensions are 0, 1 and 2
      y.at(g.local_id(3)) = v;
#endif
      tile.at(t) = v;
      g.if_(g.group_id() < x.shape(0) && x(0) > 0, [&] { g.barrier(); });
      y.at(t) = tile(t);
    });

void host(const Tensor<float, 1>& x, const Tensor<double, 1>& wide, const Tensor<float, 2>& m,
          const Tensor<const float, 1>& fixed, Tensor<float, 1> y) {
#if defined(passes_other_type)  // element type differs from its parameter's
  scale(2, wide, y);
#elif defined(passes_other_rank)         // rank differs from its parameter's
  scale(2, m, y);
#elif defined(passes_too_few)            // another number of arguments
  scale(x, y);
#elif defined(passes_const_output)       // needs an argument that can be written
  scale(2, x, fixed);
#elif defined(passes_float_for_int)      // a Scalar parameter takes a host value of its type
  shift(0.5);
#elif defined(passes_expression)         // compute it with eval
  scale(2, x + 1, y);
#elif defined(branches_on_expression)    // compute it with eval
  if (any(x > 0)) return;
#elif defined(evaluates_mixed_types)     // different element types; convert one with cast<T>
  y = eval(x + wide);
#elif defined(assigns_other_type)        // the value and its target have different element types
  y.assign(wide * 2);
#elif defined(rebinds_to_expression)     // with .assign(value)
  y = x + 1;
#elif defined(captures_tensor)           // pass it to the kernel as an In parameter
  (void)trace("k", [&](In<float, 1> a) { return a + x; });
#elif defined(captures_in_kernel)        // cannot capture
  kernel<"k">([gain = 2](In<float, 1> a) { return a * gain; })(x);
#elif defined(generic_lambda)            // neither generic nor mutable
  kernel<"k">([](auto a) { return a; })(x);
#elif defined(plain_parameter)           // parameters are In, Out, InOut and Scalar
  kernel<"k">([](float gain, In<float, 1> a) { return a * gain; })(2, x);
#elif defined(inner_sizes_differ)        // OperandShape<8, 3>
  kernel<"k">([](In<float, dims<8, 3>> a, In<float, dims<dyn, 4>> b) { return matmul(a * 2, transpose(b)); })(m, m);
#elif defined(too_few_names)             // one name for each parameter
  kernel<"k(a)">([](In<float, 1> a, Out<float, 1> b) { b = a; })(x, y);
#elif defined(inline_operator_captures)  // in an inline expression cannot capture
  y = eval(scan(x, axis<0>, 0, [&](auto a, auto b) { return a + b + y.size(); }));
#elif defined(calls_group_kernel)        // runs with .launch(groups(n), arguments...)
  per_thread(x, y);
#elif defined(launches_array_kernel)     // runs with .launch(groups(n), arguments...)
  scale.launch(groups(1), 2, x, y);
#elif defined(shared_without_group)      // only such a kernel has Shared parameters
  kernel<"k">([](Shared<float, 4>) {})();
#elif defined(element_without_group)     // for a kernel whose first parameter is a Group
  kernel<"k">([](Out<float, 1> a) { a.at(0) = 1; })(y);
#elif defined(subgroups_of_small_group)  // threads are a multiple of 32
  kernel<"k">([](Group<20> g, Out<int, 1> a) { a.at(g.lane_id()) = 1; });
#elif defined(atomic_on_bytes)           // an integer of 32 or 64 bits, float or double
  kernel<"k">([](Group<1>, Out<std::uint8_t, 1> a) { atomic_add(a.at(0), 1); });
#else
  per_thread.launch(groups(1), fixed, y);
  scale(2, fixed, y);
  y = eval(x + cast<float>(wide) + sum(m, axis<0>));
#endif
}
