// A plugin provider that computes the probe's float MatMul, and breaks where $MOCK_FAULT says: a
// place that Reach() names, then ":error", ":crash", ":hang" or ":exit"; or one of the plain
// faults.
#include <onnxruntime_cxx_api.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {

constexpr const char* kName = "MockExecutionProvider";
constexpr int kSide = 32;
using Matrix = std::array<float, size_t{kSide} * kSide>;

bool Has(const std::string& fault) {
  const char* variable = std::getenv("MOCK_FAULT");
  return variable != nullptr && variable == fault;
}

void Reach(const std::string& place) {
  if (Has(place + ":crash")) std::raise(SIGSEGV);
  if (Has(place + ":exit")) std::_Exit(0);
  while (Has(place + ":hang")) std::this_thread::sleep_for(std::chrono::seconds(1));
  if (Has(place + ":error")) throw std::runtime_error("mock trouble in " + place + " \x1b[2J");
}

template <class Body>
OrtStatus* Guard(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

struct Kernel : OrtNodeComputeInfo {
  Kernel() : OrtNodeComputeInfo{.ort_version_supported = ORT_API_VERSION} {
    CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void**) -> OrtStatus* {
      return nullptr;
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
      return Guard([&] { static_cast<Kernel*>(self)->Run(Ort::KernelContext(context)); });
    };
  }

  void Run(Ort::KernelContext context) {
    Reach(++runs == 1 ? "run" : "rerun");
    const auto* x = context.GetInput(0).GetTensorData<float>();
    if (runs == 1 || !Has("stale")) {
      y = {};
      for (int i = 0; i < kSide * kSide; ++i) {
        for (int k = 0; k < kSide; ++k) y[i] += x[i / kSide * kSide + k] * w[k * kSide + i % kSide];
      }
    }
    if (Has("wrong")) y[5] += 1;
    if (Has("nan")) y[5] = NAN;
    if (Has("drift")) y[5] += 1e-4f * static_cast<float>(runs);
    std::ranges::copy(y, context.GetOutput(0, {kSide, kSide}).GetTensorMutableData<float>());
  }

  Matrix w{}, y{};
  int runs = 0;
};

struct Provider : OrtEp {
  Provider(bool writes_context, const OrtLogger* session_logger)
      : OrtEp{.ort_version_supported = ORT_API_VERSION},
        writes(writes_context),
        logger(session_logger) {
    GetName = [](const OrtEp*) noexcept { return kName; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
      return Guard([&] { static_cast<Provider*>(self)->Claim(Ort::ConstGraph(graph), claims); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t,
                 OrtNodeComputeInfo** kernels, OrtNode** contexts) noexcept {
      return Guard([&] {
        kernels[0] = static_cast<Provider*>(self)->Prepare(Ort::ConstGraph(graphs[0]),
                                                           Ort::ConstNode(fused[0]), contexts);
      });
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t) noexcept {
      auto* kernel = static_cast<Kernel*>(kernels[0]);
      if (kernel != nullptr && kernel->runs > 0) (void)Guard([] { Reach("release"); });
      delete kernel;
    };
  }

  void Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) const {
    // As QNN does when its backend cannot start: it logs, and claims nothing.
    if (const char* line = std::getenv("MOCK_LOG"))
      ORT_CXX_LOG(logger, ORT_LOGGING_LEVEL_ERROR, line);
    if (Has("refuse")) return;
    for (const Ort::ConstNode node : graph.GetNodes()) {
      if (node.GetOperatorType() != "MatMul" && node.GetOperatorType() != "EPContext") continue;
      const OrtNode* one = node;
      const OrtNodeFusionOptions options{ORT_API_VERSION, /*drop_constant_initializers=*/true};
      Ort::ThrowOnError(
          Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, &one, 1, &options));
    }
  }

  Kernel* Prepare(Ort::ConstGraph graph, Ort::ConstNode fused, OrtNode** context) const {
    Reach("compile");
    auto kernel = std::make_unique<Kernel>();
    auto* weights = reinterpret_cast<char*>(kernel->w.data());
    const auto file = std::filesystem::path(graph.GetModelPath()).replace_filename("weights.bin");
    const Ort::ConstNode node = graph.GetNodes().at(0);
    if (node.GetOperatorType() == "EPContext") {
      Reach("reload");
      if (!std::ifstream(file).read(weights, sizeof(Matrix))) {
        throw std::runtime_error("weights.bin, the file path in ep_cache_context, is not there");
      }
      if (Has("forget")) kernel->w = {};
      return kernel.release();
    }
    Ort::ConstValue w;
    Ort::ThrowOnError(node.GetInputs().at(1).GetInitializer(w));
    std::copy_n(w.GetTensorData<float>(), kernel->w.size(), kernel->w.data());
    if (writes && !Has("no-contexts")) {
      Reach("save");
      if (!Has("lose-file")) std::ofstream(file).write(weights, sizeof(Matrix));
      const int64_t external = 0;
      std::vector<Ort::OpAttr> attributes;
      attributes.emplace_back("ep_cache_context", "weights.bin", 11, ORT_OP_ATTR_STRING);
      attributes.emplace_back("embed_mode", &external, 1, ORT_OP_ATTR_INT);
      attributes.emplace_back("source", kName, std::strlen(kName), ORT_OP_ATTR_STRING);
      *context = Ort::Node("EPContext", "com.microsoft", fused.GetName(), {"x"}, {"y"}, attributes)
                     .release();
    }
    return kernel.release();
  }

  bool writes;
  Ort::Logger logger;
};

OrtEpFactory MakeFactory() {
  OrtEpFactory factory{.ort_version_supported = ORT_API_VERSION};
  factory.GetName = [](const OrtEpFactory*) noexcept { return kName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Mock"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return "1.0.0"; };
  factory.GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* hardware,
                                   size_t, OrtEpDevice** out, size_t, size_t* count) noexcept {
    *count = Has("no-device") ? 0 : 1;
    return Guard([&] {
      if (*count > 0)
        Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(self, hardware[0], nullptr, nullptr, out));
    });
  };
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                        const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* session,
                        const OrtLogger* logger, OrtEp** ep) noexcept {
    return Guard([&] {
      Reach("create");
      const Ort::ConstSessionOptions options(session);
      const std::string said =
          options.GetConfigEntryOrDefault("ep.mockexecutionprovider.fail_with", "");
      if (!said.empty()) throw std::runtime_error(said);
      *ep =
          std::make_unique<Provider>(options.HasConfigEntry("ep.context_enable"), logger).release();
    });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* ep) noexcept { delete static_cast<Provider*>(ep); };
  factory.CreateDataTransfer = [](OrtEpFactory*,
                                  OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

OrtStatus* CreateEpFactories(const char*, const OrtApiBase* base, const OrtLogger*,
                             OrtEpFactory** factories, size_t, size_t* count) {
  Ort::InitApi(base->GetApi(23));  // the oldest that the probe takes
  std::puts("the mock chatters on standard output");
  static OrtEpFactory factory = MakeFactory();
  factories[0] = &factory;
  *count = 1;
  std::atexit([] { Reach("exit"); });
  return Guard([] { Reach("register"); });
}

OrtStatus* ReleaseEpFactory(OrtEpFactory*) {
  return Guard([] { Reach("unregister"); });
}

}  // extern "C"
#pragma GCC visibility pop
