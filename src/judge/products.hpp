// What products and attention mean, worked out term by term in a wide type.
#pragma once

#include "judge/arrays.hpp"

namespace accy::judging {

Array multiply(const ir::Node& node, const Array& a, const Array& b);

Array attend(const ir::Node& node, const Array& scores, const Array& values);

/// Throws unless the filters and the list of numbers fit the images.
void check_convolution(const Array& images, const Array& numbers, const Array& filters);

}  // namespace accy::judging
