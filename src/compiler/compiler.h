// From a graph and its input shapes to a program. Needs no device.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "compiler/program.h"
#include "compiler/weights.h"
#include "graph/specializer.h"

namespace hexkiln::compiler {

struct Options {
  target::Arch arch;
  uint32_t vtcm_bytes;
  uint32_t hvx_lanes;
  int64_t min_hmx_cycles = 0;  // see Encode
  // If set, gets the function as text after each pass.
  std::function<void(std::string_view pass, std::string_view text)> trace;
};

// Adds to `weights` whichever packed constants it lacks.
Result<Program> Compile(const graph::Specializer& model, std::span<const graph::TensorView> inputs,
                        const Options& options, kernels::KernelCache& kernels, Weights& weights);

}  // namespace hexkiln::compiler
