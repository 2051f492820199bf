// What a lasting record applies to.
#pragma once

#include <string>

namespace accy::jit {

struct RecordKey {
  std::string device;
  std::string driver;
  std::string program;  ///< A digest in hexadecimal, which does not depend on names or on accy's build.
  std::string size_class;

  friend auto operator<=>(const RecordKey&, const RecordKey&) = default;
};

}  // namespace accy::jit
