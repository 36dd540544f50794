#include "driver/model.h"

#include <algorithm>
#include <chrono>

namespace hexkiln::driver {
namespace {

using compiler::Check;
using compiler::Port;
using compiler::Program;

// FastRPC maintains the caches for all of a buffer, so it should not be much larger than its use.
Status Fit(const Dsp& dsp, std::optional<fastrpc::SharedBuffer>& buffer, size_t bytes) {
  constexpr size_t kCheapBytes = 256 << 10;
  if (buffer && buffer->size() >= bytes && buffer->size() <= std::max(4 * bytes, kCheapBytes))
    return {};
  buffer.reset();
  buffer = HK_TRY(dsp.Allocate(std::max<size_t>(bytes, 1)));
  return {};
}

double MicrosSince(std::chrono::steady_clock::time_point begin) {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - begin)
      .count();
}

std::vector<Trace::Span> ToSpans(std::span<const uint32_t> stamps, const Dsp::Outcome& outcome) {
  const double us_per_cycle = outcome.dsp_us / static_cast<double>(outcome.cycles);
  std::vector<Trace::Span> spans;
  for (size_t i = 0; i < stamps.size(); i += 2)
    spans.push_back({stamps[i] * us_per_cycle, stamps[i + 1] * us_per_cycle});
  return spans;
}

}  // namespace

Result<std::unique_ptr<Model>> Model::Create(const graph::Graph& graph,
                                             const ModelOptions& options) {
  std::shared_ptr<Dsp> dsp = HK_TRY(
      Dsp::Open(HK_TRY(fastrpc::DeviceChoice::Parse(options.device)), options.emulator_options));
  compiler::Options target = {dsp->arch(), dsp->vtcm_bytes(), dsp->hvx_lanes(),
                              options.min_hmx_cycles};
  if (options.vtcm_mb > 0)
    target.vtcm_bytes = std::min<uint64_t>(target.vtcm_bytes, uint64_t{1 << 20} * options.vtcm_mb);
  if (options.print_passes) {
    target.trace = [](std::string_view pass, std::string_view text) {
      fmt::print(stderr, "after {}:\n{}\n", pass, text);
    };
  }
  graph::Specializer specializer = HK_TRY(graph::Specializer::Create(graph));
  std::unique_ptr<Model> model(
      new Model(std::move(dsp), std::move(specializer), std::move(target)));

  if (const auto inputs = model->specializer_.StaticInputs()) {
    const std::lock_guard lock(model->dsp_->mutex());
    // Shapes that do not fit are left for Run to report: this may be a branch that is never taken.
    const Result<const Prepared*> prepared = model->Prepare(*inputs);
    if (!prepared && prepared.error().kind != ErrorKind::kBadInput)
      return Failure(prepared.error());
  }
  return model;
}

Model::Model(std::shared_ptr<Dsp> dsp, graph::Specializer specializer, compiler::Options options)
    : dsp_(std::move(dsp)), specializer_(std::move(specializer)), options_(std::move(options)) {}

Model::~Model() {
  const std::lock_guard lock(dsp_->mutex());
  resident_ = {};
}

Result<const Model::Prepared*> Model::Prepare(std::span<const graph::TensorView> inputs) {
  std::list<Prepared>& programs = resident_.programs;
  std::string key = specializer_.Key(inputs);
  if (const auto found = std::ranges::find(programs, key, &Prepared::key);
      found != programs.end()) {
    programs.splice(programs.begin(), programs, found);
  } else {
    const auto begin = std::chrono::steady_clock::now();
    auto program = std::make_shared<const Program>(
        HK_TRY(Compile(specializer_, inputs, options_, kernels_, weights_)));
    const double compile_us = MicrosSince(begin);
    if (programs.size() == kMaxPrograms) programs.pop_back();
    Dsp::LoadedProgram loaded = HK_TRY(dsp_->Load(*program));
    programs.push_front({std::move(key), std::move(program), std::move(loaded), compile_us});
  }
  HK_TRY(ProvideMemory(*programs.front().program));
  return &programs.front();
}

Status Model::ProvideMemory(const Program& program) {
  const auto size_of = [](const Dsp::MemoryPtr& memory) {
    return memory ? memory->buffer.size() : 0;
  };
  // Rarely more than once: only where a new shape needs a constant in a new form.
  if (weights_.bytes() > size_of(resident_.weights)) {
    resident_.weights = HK_TRY(dsp_->Map(weights_.bytes(), [&](std::span<uint8_t> bytes) {
      if (resident_.weights) std::ranges::copy(resident_.weights->buffer.bytes(), bytes.begin());
      weights_.FillNew(bytes);
    }));
  }
  if (program.scratch_bytes > size_of(resident_.scratch)) {
    resident_.scratch.reset();
    resident_.scratch = HK_TRY(dsp_->Map(std::bit_ceil(program.scratch_bytes), {}));
  }
  HK_TRY(Fit(*dsp_, resident_.inputs, program.header().input_bytes));
  return Fit(*dsp_, resident_.outputs, program.header().output_bytes);
}

Failure Model::Explain(const Check& check) const {
  if (check.kind == Check::kInputOverflow) {
    return Failed("input '{}' is not finite, or is beyond the range of fp16 (65504)",
                  graph().values[graph().inputs[check.subject]].name);
  }
  const std::string node = check.subject < 0 ? "an output" : Describe(graph().nodes[check.subject]);
  if (check.kind == Check::kIndex) return BadInput("{}: an index is out of range", node);
  return Failed("{}: overflow: a result is not finite, or is beyond the range of fp16 (65504)",
                node);
}

Result<RunStats> Model::Run(std::span<const graph::TensorView> inputs,
                            const AllocateOutput& allocate, Trace* trace) {
  const std::lock_guard lock(dsp_->mutex());
  const auto begin = std::chrono::steady_clock::now();
  const Prepared& prepared = *HK_TRY(Prepare(inputs));
  const double prepare_us = MicrosSince(begin);
  const Program& program = *prepared.program;
  const std::span<uint8_t> input_bytes =
      resident_.inputs->bytes().first(program.header().input_bytes);
  const std::span<uint8_t> output_bytes =
      resident_.outputs->bytes().first(program.header().output_bytes);
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::ranges::copy(inputs[i].bytes, input_bytes.begin() + program.inputs[i].offset);
  }

  std::vector<uint32_t> stamps(trace != nullptr ? 2 * program.tasks.size() : 0);
  const auto address_of = [](const Dsp::MemoryPtr& memory) { return memory ? memory->address : 0; };
  const Dsp::Outcome outcome =
      HK_TRY(dsp_->Run({*prepared.loaded, address_of(resident_.weights),
                        address_of(resident_.scratch), input_bytes, output_bytes, stamps}));
  if (outcome.failed_check < program.checks.size())
    return Explain(program.checks[outcome.failed_check]);
  if (trace != nullptr) *trace = {prepared.program, ToSpans(stamps, outcome), prepared.compile_us};

  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const Port& port = program.outputs[i];
    const std::span<uint8_t> to = HK_TRY(allocate(i, port.shape));
    std::ranges::copy(output_bytes.subspan(port.offset, port.bytes), to.begin());
  }
  return RunStats{outcome.dsp_us, outcome.total_us, 1, dsp_->modelled(), prepare_us};
}

}  // namespace hexkiln::driver
