#include "ep/provider.h"

#include "base/text.h"
#include "ep/guard.h"
#include "ep/import.h"
#include "graph/partition.h"
#include "hexkiln/ep.h"

namespace hexkiln::ep {
namespace {

// One partition, ready to run.
class Kernel : public OrtNodeComputeInfo {
 public:
  Kernel(runtime::Model model, std::shared_ptr<Report> report, size_t partition, bool profiles)
      : OrtNodeComputeInfo{},
        model_(std::move(model)),
        report_(std::move(report)),
        partition_(partition),
        profiles_(profiles) {
    ort_version_supported = ORT_API_VERSION;
    CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      *state = nullptr;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
      return Guard([&] { static_cast<Kernel*>(self)->Run(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

 private:
  void Run(Ort::KernelContext context) const {
    std::vector<graph::Shape> shapes(context.GetInputCount());
    std::vector<HexkilnTensor> inputs(shapes.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Ort::ConstValue value = context.GetInput(i);
      const auto info = value.GetTensorTypeAndShapeInfo();
      shapes[i] = info.GetShape();
      inputs[i] = {info.GetElementType(), shapes[i].data(), shapes[i].size(),
                   HexkilnBytes{value.GetTensorRawData(), value.GetTensorSizeInBytes()}};
    }
    const auto allocate = [&](size_t index, const HexkilnTensor& output) {
      return context.GetOutput(index, output.shape, output.rank).GetTensorMutableRawData();
    };
    std::vector<Task> tasks;
    const auto keep = [&](const HexkilnTask& task) { tasks.emplace_back(partition_, task); };
    const HexkilnRunStats stats =
        profiles_ ? model_.Profile(inputs, allocate, keep) : model_.Run(inputs, allocate);
    report_->AddCall(stats, std::move(tasks));
  }

  runtime::Model model_;
  std::shared_ptr<Report> report_;
  size_t partition_;
  bool profiles_;
};

void Fuse(OrtEpGraphSupportInfo& claims, const std::vector<const OrtNode*>& nodes) {
  // The driver keeps its own packed copy of each constant.
  const OrtNodeFusionOptions options{ORT_API_VERSION, /*drop_constant_initializers=*/true};
  Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(&claims, nodes.data(),
                                                                      nodes.size(), &options));
}

// Tells a model's graphs apart, and is the same each time that one is offered.
std::string Identity(Ort::ConstGraph graph) {
  std::string identity = graph.GetName();
  for (const auto output : graph.GetOutputs()) identity += '\0' + output.GetName();
  return identity;
}

Provider& Self(OrtEp* ep) { return *static_cast<Provider*>(ep); }

}  // namespace

Provider::Provider(const char* device, const OrtSessionOptions& session, const OrtLogger& logger,
                   int ort_minor_version)
    : OrtEp{}, logger_(&logger), ort_minor_version_(ort_minor_version) {
  ort_version_supported = ORT_API_VERSION;
  GetName = [](const OrtEp*) noexcept { return HEXKILN_EP_NAME; };
  GetCapability = [](OrtEp* ep, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return Guard([&] { Self(ep).Claim(Ort::ConstGraph(graph), *claims); });
  };
  Compile = [](OrtEp* ep, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** kernels, OrtNode**) noexcept {
    return Guard([&] { Self(ep).Prepare(graphs, fused, {kernels, count}); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (OrtNodeComputeInfo* kernel : std::span(kernels, count))
      delete static_cast<Kernel*>(kernel);
  };
  OnRunStart = [](OrtEp* ep, const OrtRunOptions*) noexcept {
    return Guard([&] { Self(ep).ThrowDeferred(); });  // in case there was nothing to compile
  };
  OnRunEnd = [](OrtEp* ep, const OrtRunOptions*, bool) noexcept {
    return Guard([&] { Self(ep).report_->EndRun(); });
  };

  try {
    Configure(device, session);
  } catch (...) {
    deferred_ = std::current_exception();
  }
}

void Provider::Configure(const char* device, const OrtSessionOptions& session) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&session, &entries));
  const std::string prefix = "ep." + ToLower(HEXKILN_EP_NAME) + ".";
  options_["device"] = device;
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (key.starts_with(prefix)) options_[ToLower(Trim(key.substr(prefix.size())))] = value;
    if (key == "session.disable_cpu_ep_fallback") cpu_fallback_ = value != "1";
    if (key == "ep.context_enable" && value == "1") {
      Throw(Unsupported("this version writes no EPContext models"));
    }
  }
  if (const auto option = options_.extract("profiling_level")) {
    const std::string level = ToLower(Trim(option.mapped()));
    profiles_ = level == "detailed";
    if (!profiles_ && level != "off") {
      Throw(BadInput("option profiling_level: '{}' is neither off nor detailed", option.mapped()));
    }
  }
  if (const auto option = options_.extract("report_id")) {
    const std::shared_ptr<Report> report = Report::Find(option.mapped());
    if (!report) Throw(BadInput("option report_id: no report '{}' is open", option.mapped()));
    report_ = report;
  }
  // The other options are the driver's.
  report_->Begin(runtime::SelectDevice(options_));
}

void Provider::Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo& claims) {
  try {
    if (!deferred_) return ClaimSupported(graph, claims);
  } catch (...) {
    deferred_ = std::current_exception();
  }
  // Any one node, so that Compile is called.
  for (const Ort::ConstNode node : graph.GetNodes()) {
    if (node.GetEpName().empty()) return Fuse(claims, {node});
  }
}

// Why a claim in this graph would make ONNX Runtime fail the whole session; else null.
const char* Provider::Obstacle(Ort::ConstGraph graph) const {
  const Ort::ConstNode parent = graph.GetParentNode();
  // It restarts the numbering of fused nodes with each graph and round, so their names clash
  // (fixed by microsoft/onnxruntime pull request 27666).
  if (ort_minor_version_ < 26 && (parent != nullptr || compiled_)) {
    return "nested graphs and late expansions of functions need ONNX Runtime 1.26 or later";
  }
  // It expands this operator after asking, and then rejects the fused nodes in the body.
  if (parent != nullptr && parent.GetOperatorType() == "SequenceMap") {
    return "it is in the body of a SequenceMap";
  }
  return nullptr;
}

void Provider::ClaimSupported(Ort::ConstGraph graph, OrtEpGraphSupportInfo& claims) {
  ImportedGraph imported = Import(graph);
  std::map<size_t, std::string> reasons = std::move(imported.inexpressible);
  reasons.merge(runtime::Refusals(RuntimeGraph(imported.graph).get(), options_));
  const char* obstacle = Obstacle(graph);

  std::vector<bool> taken(imported.sources.size());
  std::vector<Refusal> refusals;
  for (size_t i = 0; i < taken.size(); ++i) {
    // An owner is a provider listed before this one, or either of us in an earlier round.
    const std::string owner = imported.sources[i].GetEpName();
    if (owner == HEXKILN_EP_NAME) continue;
    if (obstacle != nullptr) reasons.try_emplace(i, obstacle);
    if (!owner.empty()) reasons.try_emplace(i, owner + " has taken it");
    taken[i] = !reasons.contains(i);
    if (taken[i]) continue;

    const graph::Node& node = imported.graph.nodes[i];
    refusals.push_back({node.name, node.op, reasons[i]});
    const std::string line =
        fmt::format("the NPU leaves node '{}' ({}): {}", node.name, node.op, reasons[i]);
    ORT_CXX_LOG(logger_, cpu_fallback_ ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_WARNING,
                Printable(line).c_str());
  }
  report_->SetRefusals(Identity(graph), std::move(refusals));

  for (const std::vector<size_t>& group : graph::Partition(imported.graph, taken)) {
    std::vector<const OrtNode*> nodes(group.size());
    for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = imported.sources[group[i]];
    Fuse(claims, nodes);
  }
}

void Provider::Prepare(const OrtGraph** graphs, const OrtNode** fused,
                       std::span<OrtNodeComputeInfo*> out) {
  ThrowDeferred();
  compiled_ = true;
  std::vector<std::unique_ptr<Kernel>> kernels;
  for (size_t i = 0; i < out.size(); ++i) {
    const graph::Graph graph = Import(Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]));
    runtime::Model model(RuntimeGraph(graph).get(), options_);
    const size_t partition = report_->AddPartition(graph.nodes.size());
    kernels.push_back(std::make_unique<Kernel>(std::move(model), report_, partition, profiles_));
  }
  for (size_t i = 0; i < out.size(); ++i) out[i] = kernels[i].release();
}

void Provider::ThrowDeferred() const {
  if (deferred_) std::rethrow_exception(deferred_);
}

}  // namespace hexkiln::ep
