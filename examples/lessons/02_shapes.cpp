// Lesson 2: broadcasting, reductions and views.
//
// Shapes follow NumPy's rules. With them, most loops need not be written at all.
#include <cstdio>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/draw.hpp"

using namespace accy;

// Operands are lined up at their last axes, and an axis that is missing or has extent 1 is repeated. So a column and a
// row make a table: [rows, 1] with [columns] gives [rows, columns].
constexpr auto hill = kernel<"hill(y, x)">([](In<float, 1> y, In<float, 1> x) {
  const auto column = expand_dims(y, axis<1>);
  return exp(-(column * column + x * x));
});

// A reduction removes an axis. With `keepdims` the axis stays, with extent 1, and the result broadcasts back.
constexpr auto level_rows =
    kernel<"level_rows(table)">([](In<float, 2> table) { return table / max(table, axis<1>, keepdims); });

std::vector<float> from_minus_two_to_two(int count) {
  std::vector<float> values(count);
  for (int k = 0; k < count; ++k) values[k] = 4.f * static_cast<float>(k) / static_cast<float>(count - 1) - 2;
  return values;
}

int main() {
  const Device dev = default_device();
  const auto table = hill(tensor(dev, from_minus_two_to_two(15)), tensor(dev, from_minus_two_to_two(61)));
  draw("A column and a row, broadcast", table);
  check(table.shape() == Shape<2>{15, 61} && table.to_vector()[7 * 61 + 30] == 1, "the top is in the middle");

  const auto ridge = level_rows(table);
  draw("Each row over its own maximum", ridge);
  const std::vector<float> rows = ridge.to_vector();
  for (std::size_t k = 61; k < rows.size(); ++k) check(close_to(rows[k], rows[k - 61]), "all rows are now alike");

  // A view is another way to walk the same memory, and copies nothing. Any kernel takes one as an argument.
  // Writing to this one, every fourth column of the upper half, writes to the table.
  const auto stripes = slice(slice(table, axis<0>, 0, 7), axis<1>, 0, 61, 4);
  stripes.assign(0);
  draw("Written through a view", table);
  std::printf("\nThe view has %ld x %ld elements, and strides of %ld and %ld\n", stripes.shape(0), stripes.shape(1),
              stripes.strides()[0], stripes.strides()[1]);
  check(stripes.data() == table.data(), "the view shares the table's memory");
  check(eval(count_nonzero(table)).item() == table.size() - stripes.size(), "only the view's elements were cleared");
}
