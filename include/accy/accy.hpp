// All of accy: the kernel language, inline expressions, devices and tensors.
#pragma once

#include <accy/dsl/atomics.hpp>
#include <accy/dsl/attention.hpp>
#include <accy/dsl/convolution.hpp>
#include <accy/dsl/einsum.hpp>
#include <accy/dsl/elementwise.hpp>
#include <accy/dsl/eval.hpp>
#include <accy/dsl/group.hpp>
#include <accy/dsl/indexing.hpp>
#include <accy/dsl/judge.hpp>
#include <accy/dsl/kernel.hpp>
#include <accy/dsl/library.hpp>
#include <accy/dsl/loops.hpp>
#include <accy/dsl/matmul.hpp>
#include <accy/dsl/ordering.hpp>
#include <accy/dsl/random.hpp>
#include <accy/dsl/reductions.hpp>
#include <accy/dsl/scans.hpp>
#include <accy/dsl/scatter.hpp>
#include <accy/dsl/views.hpp>
#include <accy/interop/cuda.hpp>
#include <accy/runtime/device.hpp>
#include <accy/runtime/error.hpp>
#include <accy/runtime/queue.hpp>
#include <accy/runtime/tensor.hpp>
#include <accy/runtime/views.hpp>
