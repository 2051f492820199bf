// The loop structures that turn a blueprint into kernel IR.
#pragma once

#include "jit/kir/kernel.hpp"
#include "jit/schedule/blueprint.hpp"

namespace accy::jit {

kir::Kernel build_kernel(const Blueprint& blueprint);

class Frame;

void build_cpu_rows(Frame& frame);
void build_cpu_across(Frame& frame);
void build_short_rows(Frame& frame);
void build_gpu_map(Frame& frame);
void build_gpu_tiles(Frame& frame);
void build_gpu_rows(Frame& frame);
void build_gpu_relay(Frame& frame);
void build_gpu_tiled_product(Frame& frame);
void build_gpu_fragment_product(Frame& frame);
void build_gpu_pipelined_product(Frame& frame);
void build_gpu_fragment_attention(Frame& frame);
void build_gpu_pipelined_attention(Frame& frame);
void build_cpu_attention(Frame& frame);
void build_cpu_decode(Frame& frame);
void build_gpu_attention(Frame& frame);
void build_gpu_decode(Frame& frame);
void build_cpu_scan(Frame& frame);
void build_gpu_scan(Frame& frame);
void build_cpu_stencil(Frame& frame);
void build_gpu_stencil(Frame& frame);
void build_cpu_scatter(Frame& frame);
void build_gpu_scatter(Frame& frame);
void build_cpu_network(Frame& frame);
void build_gpu_network(Frame& frame);
void build_cpu_radix(Frame& frame);
void build_gpu_radix(Frame& frame);
void build_cpu_product(Frame& frame);

}  // namespace accy::jit
