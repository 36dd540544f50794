// The table of hexkiln/driver.h, over driver/model.h.
#include <algorithm>
#include <cstring>

#include "base/c_boundary.h"
#include "base/version.h"
#include "driver/entry/options.h"
#include "driver/entry/tasks.h"
#include "fastrpc/paths.h"
#include "graph/serialize.h"
#include "hexkiln/driver.h"

struct HexkilnModel {
  std::unique_ptr<hexkiln::driver::Model> model;
  std::vector<hexkiln::graph::Value> inputs;
  std::vector<hexkiln::graph::DataType> output_types;
  const hexkiln::target::Soc* soc;  // null if unknown
};

namespace hexkiln::driver {
namespace {

std::span<const uint8_t> Span(const HexkilnBytes& bytes) {
  return {static_cast<const uint8_t*>(bytes.data), bytes.size};
}

Result<graph::Graph> Read(const HexkilnGraph& stored) {
  std::vector<std::span<const uint8_t>> constants(stored.constant_count);
  std::ranges::transform(std::span(stored.constants, constants.size()), constants.begin(), Span);
  return graph::Deserialize(Span(stored.structure), constants);
}

void Visit(const fastrpc::DeviceChoice& choice, HexkilnVisitDevice visit, void* user) {
  const target::Soc soc = choice.soc != nullptr ? *choice.soc : target::Soc{};
  const std::string name = choice.Name(), part(soc.part), product(soc.name);
  const std::string arch = soc.arch != target::Arch::kUnknown ? target::ArchName(soc.arch) : "";
  const HexkilnDevice device{sizeof device, name.c_str(), part.c_str(),     product.c_str(),
                             arch.c_str(),  soc.vtcm_mb,  choice.emulated()};
  visit(user, &device);
}

// Declared sizes are not compared: inside an ONNX model they are only hints.
Result<graph::TensorView> View(const HexkilnTensor& tensor, const graph::Value& declared) {
  const graph::DataType type = graph::TypeFromOnnx(tensor.type);
  if (type != declared.type) {
    return BadInput("the model takes {}, not {}", TypeName(declared.type), TypeName(type));
  }
  const std::span shape(tensor.shape, tensor.rank);
  HK_TRY(graph::CheckTensorBytes(type, shape, tensor.bytes.size));
  return graph::TensorView{type, {shape.begin(), shape.end()}, Span(tensor.bytes)};
}

Result<RunStats> Run(const HexkilnModel& model, std::span<const HexkilnTensor> inputs,
                     HexkilnAllocateOutput allocate, void* user, Trace* trace) {
  if (inputs.size() != model.inputs.size()) {
    return BadInput("the model takes {} inputs, not {}", model.inputs.size(), inputs.size());
  }
  std::vector<graph::TensorView> views;
  views.reserve(inputs.size());
  for (const graph::Value& declared : model.inputs) {
    views.push_back(
        HK_TRY(Within("input '" + declared.name + "'", View(inputs[views.size()], declared))));
  }
  return model.model->Run(
      views,
      [&](size_t index, const graph::Shape& shape) -> Result<std::span<uint8_t>> {
        const graph::DataType type = model.output_types.at(index);
        const size_t size = HK_TRY(graph::TensorBytes(type, shape));
        const HexkilnTensor output{
            static_cast<int32_t>(type), shape.data(), shape.size(), {nullptr, size}};
        auto* data = static_cast<uint8_t*>(allocate(user, index, &output));
        if (data == nullptr && size > 0) return Failed("no memory was given for output {}", index);
        return std::span(data, size);
      },
      trace);
}

HexkilnStatus ListPaths(HexkilnVisitPath visit, void* user) {
  return GuardC([&]() -> Status {
    visit(user, "skel_dir", HK_TRY(fastrpc::SkelDir()).c_str());
    visit(user, "emulator_dir", HK_TRY(fastrpc::EmulatorLibraryPath()).parent_path().c_str());
    return {};
  });
}

HexkilnStatus ListDevices(HexkilnVisitDevice visit, void* user) {
  return GuardC([&]() -> Status {
    for (const auto& device : HK_TRY(fastrpc::ListDevices())) Visit(device, visit, user);
    return {};
  });
}

HexkilnStatus SelectDevice(const HexkilnOption* options, HexkilnVisitDevice visit, void* user) {
  return GuardC([&]() -> Status {
    Visit(HK_TRY(ParseOptions(options)).device, visit, user);
    return {};
  });
}

HexkilnStatus CheckGraph(const HexkilnGraph* stored, const HexkilnOption* options,
                         HexkilnVisitRefusal visit, void* user) {
  return GuardC([&]() -> Status {
    HK_TRY(ParseOptions(options));
    const graph::Graph graph = HK_TRY(Read(*stored));
    const std::vector<Status> verdicts = graph::CheckNodes(graph);
    for (size_t i = 0; i < verdicts.size(); ++i) {
      if (!verdicts[i]) visit(user, i, verdicts[i].error().message.c_str());
    }
    return {};
  });
}

HexkilnStatus CreateModel(const HexkilnGraph* stored, const HexkilnOption* options,
                          HexkilnModel** created) {
  return GuardC([&]() -> Status {
    const Selection selection = HK_TRY(ParseOptions(options));
    const graph::Graph graph = HK_TRY(Read(*stored));
    auto model = std::make_unique<HexkilnModel>();
    model->model = HK_TRY(Model::Create(graph, selection.options));
    model->soc = selection.device.soc;
    for (const graph::ValueId id : graph.inputs) model->inputs.push_back(graph.values[id]);
    for (const graph::ValueId id : graph.outputs) {
      model->output_types.push_back(graph.values[id].type);
    }
    *created = model.release();
    return {};
  });
}

// With no `visit`, a plain run.
HexkilnStatus ProfileModel(HexkilnModel* model, const HexkilnTensor* inputs, size_t input_count,
                           HexkilnAllocateOutput allocate, void* user, HexkilnRunStats* stats,
                           HexkilnVisitTask visit, void* visit_user) {
  return GuardC([&]() -> Status {
    Trace trace;
    const RunStats run = HK_TRY(
        Run(*model, {inputs, input_count}, allocate, user, visit != nullptr ? &trace : nullptr));
    if (visit != nullptr) {
      for (const HexkilnTask& task : DescribeTasks(trace, model->model->graph(), model->soc)) {
        visit(visit_user, &task);
      }
    }
    if (stats == nullptr) return {};
    const HexkilnRunStats all{stats->struct_size, run.dsp_us,   run.total_us,
                              run.rpc_calls,      run.modelled, run.prepare_us};
    std::memcpy(stats, &all, std::min(stats->struct_size, sizeof all));
    return {};
  });
}

HexkilnStatus RunModel(HexkilnModel* model, const HexkilnTensor* inputs, size_t input_count,
                       HexkilnAllocateOutput allocate, void* user, HexkilnRunStats* stats) {
  return ProfileModel(model, inputs, input_count, allocate, user, stats, nullptr, nullptr);
}

constexpr HexkilnDriver kDriver{
    .struct_size = sizeof(HexkilnDriver),
    .version = Version,
    .last_error = LastError,
    .list_paths = ListPaths,
    .list_devices = ListDevices,
    .select_device = SelectDevice,
    .check_graph = CheckGraph,
    .create_model = CreateModel,
    .destroy_model = [](HexkilnModel* model) { delete model; },
    .run_model = RunModel,
    .profile_model = ProfileModel,
};

}  // namespace
}  // namespace hexkiln::driver

const HexkilnDriver* HexkilnGetDriver(uint32_t abi) {
  return abi == HEXKILN_DRIVER_ABI ? &hexkiln::driver::kDriver : nullptr;
}
