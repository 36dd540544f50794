#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/result.h"
#include "graph/graph.h"

namespace hexkiln::driver {

struct ModelOptions {
  std::string device;  // "npu", "emulator" or "emulator:SOC"
  int vtcm_mb = 0;     // 0 for all that the chip has
};

struct RunStats {
  double dsp_us = 0;    // from inputs in DDR to outputs in DDR
  double total_us = 0;  // with the calls and their cache maintenance
  int rpc_calls = 0;    // those of the inference itself, not of preparing a new shape
  bool modelled = false;
};

// Whether Model can run this node of the graph; if not, the error says why. Needs no device.
Status CheckNode(const graph::Graph& graph, const graph::Node& node);

// A graph made ready for one device. Programs are compiled as new input shapes appear.
class Model {
 public:
  // Memory for the output with this index, once its shape is known.
  using AllocateOutput =
      std::function<Result<std::span<uint8_t>>(size_t index, const graph::Shape& shape)>;

  // Takes what it needs of the graph's constants, which need not outlive the call.
  static Result<std::unique_ptr<Model>> Create(const graph::Graph& graph,
                                               const ModelOptions& options);
  virtual ~Model() = default;

  // Inputs are in the graph's order. Safe to call from several threads.
  virtual Result<RunStats> Run(std::span<const graph::TensorView> inputs,
                               const AllocateOutput& allocate) = 0;
};

}  // namespace hexkiln::driver
