// Marks what the shared library exports. Everything else in it, LLVM included, is hidden.
#pragma once

#define ACCY_EXPORT __attribute__((visibility("default")))
