// Lays out a tensor's elements in nested brackets and aligned columns.
#include <accy/interop/print.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <vector>

#include "jit/layout.hpp"
#include "jit/text.hpp"

namespace accy::detail {
namespace {

constexpr std::int64_t most_shown = 1000;
constexpr std::int64_t edge = 3;
/// From a larger tensor, only the elements that are shown leave the device.
constexpr std::int64_t most_downloaded = 1 << 20;
constexpr std::size_t line_width = 100;
/// Stands for the positions that are left out.
constexpr std::int64_t gap = -1;

class Printer {
 public:
  Printer(const TensorRef& tensor, int digits) : tensor_(tensor), digits_(std::clamp(digits, 1, 17)) {
    if (count_ <= most_downloaded) {
      host_.resize(count_ * element_bytes_);
      download(host_, tensor);
    }
  }

  std::string print() {
    out_ = text(tensor_.dtype, tensor_.shape(), " on ", device_of(*tensor_.buffer.storage).name(), '\n');
    if (count_ == 0) return out_ + "[]";
    gather(0, 0, 0);
    lay_out(0);
    return out_;
  }

 private:
  [[nodiscard]] std::vector<std::int64_t> positions(std::size_t axis) const {
    const std::int64_t extent = tensor_.shape()[axis];
    std::vector<std::int64_t> shown;
    for (std::int64_t k = 0; k < extent; ++k) {
      if (k == edge && count_ > most_shown && extent > 2 * edge) {
        shown.push_back(gap);
        k = extent - edge;
      }
      shown.push_back(k);
    }
    return shown;
  }

  /// `index` counts in row-major order, and `offset` in memory.
  void gather(std::size_t axis, std::int64_t index, std::int64_t offset) {
    if (axis == tensor_.rank) {
      width_ = std::max(width_, cells_.emplace_back(format(read(index, offset))).size());
      return;
    }
    for (const std::int64_t k : positions(axis)) {
      if (k != gap) gather(axis + 1, index * tensor_.shape()[axis] + k, offset + k * tensor_.strides()[axis]);
    }
  }

  [[nodiscard]] Bits read(std::int64_t index, std::int64_t offset) const {
    Bits bits = 0;
    if (!host_.empty()) {
      std::memcpy(&bits, host_.data() + index * element_bytes_, element_bytes_);
      return bits;
    }
    TensorRef element{tensor_.buffer, tensor_.dtype, 0};
    element.buffer.address += offset * element_bytes_;
    download(std::as_writable_bytes(std::span(&bits, 1)).first(element_bytes_), element);
    return bits;
  }

  [[nodiscard]] std::string format(Bits bits) const {
    if (tensor_.dtype == DType::boolean) return bits != 0 ? "true" : "false";
    if (!is_float(tensor_.dtype)) return element_text(tensor_.dtype, bits);
    const double value = float_value(tensor_.dtype, bits);
    if (value != value) return "nan";
    char buffer[32];
    return {buffer, std::to_chars(buffer, buffer + sizeof buffer, value, std::chars_format::general, digits_).ptr};
  }

  void lay_out(std::size_t axis) {
    if (axis == tensor_.rank) {
      const std::string& cell = cells_[next_cell_++];
      out_.append(width_ - cell.size(), ' ') += cell;
      return;
    }
    out_ += '[';
    for (const std::int64_t k : positions(axis)) {
      if (k != 0) separate(axis);
      k == gap ? append(out_, "...") : lay_out(axis + 1);
    }
    out_ += ']';
  }

  /// Rows get a line each, and matrices a blank line between them.
  void separate(std::size_t axis) {
    const std::size_t inner_axes = tensor_.rank - 1 - axis;
    const bool is_full = out_.size() - out_.rfind('\n') + width_ + 2 > line_width;
    out_ += inner_axes > 1 ? ",\n\n" : inner_axes == 1 || is_full ? ",\n" : ",";
    out_.append(out_.back() == '\n' ? axis + 1 : 1, ' ');
  }

  const TensorRef& tensor_;
  int digits_;
  std::int64_t count_ = jit::checked_count("to_string", tensor_.shape());
  int element_bytes_ = size_of(tensor_.dtype);
  std::vector<std::byte> host_;
  std::vector<std::string> cells_;
  std::size_t next_cell_ = 0;
  std::size_t width_ = 0;
  std::string out_;
};

}  // namespace

std::string tensor_text(const TensorRef& tensor, int digits) { return Printer(tensor, digits).print(); }

}  // namespace accy::detail
