// Builds compressed rows from entries in any order.
#include "matrix.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <string>

namespace cg {
namespace {

struct Entry {
  int row = 0;
  int column = 0;
  double value = 0;
};

Matrix compress(int rows, std::vector<Entry> entries) {
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.row, entry.column); });
  Matrix matrix{std::vector<int>(rows + 1), std::vector<int>(entries.size()), std::vector<double>(entries.size())};
  for (std::size_t k = 0; k < entries.size(); ++k) {
    ++matrix.starts[entries[k].row + 1];
    matrix.columns[k] = entries[k].column;
    matrix.values[k] = entries[k].value;
  }
  std::partial_sum(matrix.starts.begin(), matrix.starts.end(), matrix.starts.begin());
  return matrix;
}

}  // namespace

Matrix poisson(int side) {
  std::vector<Entry> entries;
  for (int point = 0; point < side * side; ++point) {
    entries.push_back({point, point, 4});
    if (point % side > 0) entries.insert(entries.end(), {{point, point - 1, -1}, {point - 1, point, -1}});
    if (point >= side) entries.insert(entries.end(), {{point, point - side, -1}, {point - side, point, -1}});
  }
  return compress(side * side, std::move(entries));
}

Matrix read_matrix_market(std::istream& text) {
  std::string line, banner, object, format, field, symmetry;
  std::getline(text, line);
  for (char& letter : line) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  std::istringstream(line) >> banner >> object >> format >> field >> symmetry;
  if (banner != "%%matrixmarket" || object != "matrix" || format != "coordinate" ||
      (field != "real" && field != "integer") || (symmetry != "general" && symmetry != "symmetric"))
    throw std::runtime_error("the first line must be: %%MatrixMarket matrix coordinate real|integer general|symmetric");
  while ((text >> std::ws).peek() == '%') std::getline(text, line);

  // Mirrored entries must still be countable in an int.
  constexpr int most = (1 << 30) - 1;
  int rows = 0, columns = 0, count = 0;
  if (!(text >> rows >> columns >> count) || rows != columns || rows < 1 || count < rows || count > most)
    throw std::runtime_error("the matrix must be square, with an entry for each row and fewer than 2^30 in all");

  std::vector<Entry> entries;
  for (int k = 1; k <= count; ++k) {
    Entry entry;
    if (!(text >> entry.row >> entry.column >> entry.value) || std::min(entry.row, entry.column) < 1 ||
        std::max(entry.row, entry.column) > rows)
      throw std::runtime_error("entry " + std::to_string(k) + " is missing, unreadable or outside the matrix");
    entries.push_back({entry.row - 1, entry.column - 1, entry.value});
    if (symmetry == "symmetric" && entry.row != entry.column)
      entries.push_back({entry.column - 1, entry.row - 1, entry.value});
  }
  return compress(rows, std::move(entries));
}

double relative_residual(const Matrix& a, const std::vector<double>& x, const std::vector<double>& b) {
  double left = 0, whole = 0;
  for (int row = 0; row < a.rows(); ++row) {
    double residual = b[row];
    for (int k = a.starts[row]; k < a.starts[row + 1]; ++k) residual -= a.values[k] * x[a.columns[k]];
    left += residual * residual;
    whole += b[row] * b[row];
  }
  return std::sqrt(left / whole);
}

}  // namespace cg
