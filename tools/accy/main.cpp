// The `accy` command.
#include <iostream>

#include "command.hpp"

int main(int count, char** words) {
  return static_cast<int>(accy::command::run({words + 1, words + count}, std::cout, std::cerr));
}
