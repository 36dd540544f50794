#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/result.h"
#include "compiler/compiler.h"
#include "driver/dsp.h"
#include "graph/graph.h"

namespace hexkiln::driver {

struct ModelOptions {
  std::string device;  // "npu", "emulator" or "emulator:SOC"
  int vtcm_mb = 0;     // 0 for all that the chip has
  std::string emulator_options;
  bool print_passes = false;   // to standard error
  int64_t min_hmx_cycles = 0;  // for timing kernels; see compiler::Encode
};

struct RunStats {
  double dsp_us = 0;    // from inputs in DDR to outputs in DDR
  double total_us = 0;  // with the calls and their cache maintenance
  int rpc_calls = 0;    // those of the inference itself, not of preparing a new shape
  bool modelled = false;
  double prepare_us = 0;  // measured on the host before the run
};

// When each task of one run began and ended.
struct Trace {
  struct Span {
    double begin_us;
    double end_us;
  };
  std::shared_ptr<const compiler::Program> program;
  std::vector<Span> spans;  // as program->tasks
  double compile_us = 0;    // measured on the host, when the program was made
};

// A graph made ready for one device. Programs are compiled as new input shapes appear.
class Model {
 public:
  // Memory for the output with this index, once its shape is known.
  using AllocateOutput =
      std::function<Result<std::span<uint8_t>>(size_t index, const graph::Shape& shape)>;

  // The least recently used of any more is dropped.
  static constexpr size_t kMaxPrograms = 32;

  // Takes what it needs of the graph's constants, which need not outlive the call.
  static Result<std::unique_ptr<Model>> Create(const graph::Graph& graph,
                                               const ModelOptions& options);
  ~Model();

  // Inputs are in the graph's order. Safe to call from several threads.
  Result<RunStats> Run(std::span<const graph::TensorView> inputs, const AllocateOutput& allocate,
                       Trace* trace = nullptr);

  const graph::Graph& graph() const { return specializer_.graph(); }

 private:
  struct Prepared {
    std::string key;
    std::shared_ptr<const compiler::Program> program;
    Dsp::LoadedProgram loaded;
    double compile_us;
  };

  // What lives on the DSP, and so needs its lock to be destroyed.
  struct Resident {
    std::list<Prepared> programs;  // the latest first
    Dsp::MemoryPtr weights;
    Dsp::MemoryPtr scratch;
    std::optional<fastrpc::SharedBuffer> inputs;
    std::optional<fastrpc::SharedBuffer> outputs;
  };

  Model(std::shared_ptr<Dsp> dsp, graph::Specializer specializer, compiler::Options options);

  Result<const Prepared*> Prepare(std::span<const graph::TensorView> inputs);
  Status ProvideMemory(const compiler::Program& program);
  Failure Explain(const compiler::Check& check) const;

  std::shared_ptr<Dsp> dsp_;
  const graph::Specializer specializer_;
  const compiler::Options options_;
  kernels::KernelCache kernels_;
  compiler::Weights weights_;
  Resident resident_;
};

}  // namespace hexkiln::driver
