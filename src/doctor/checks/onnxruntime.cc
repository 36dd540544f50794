// How QNN gets into ONNX Runtime, and whether the versions go together. The figures are from the
// release notes at github.com/onnxruntime/onnxruntime-qnn.
#include <algorithm>

#include "doctor/checks/exam.h"

namespace hexkiln::doctor {
namespace {

constexpr Release kOldestForPlugins{1, 24, 1};

// These leave `ort_version_supported` at zero, which ONNX Runtime later came to refuse.
constexpr Release kLastUnversionedPlugin{2, 3, 0};
constexpr Release kFirstStrictRuntime{1, 27, 0};

struct PluginRelease {
  Release plugin;
  Release qairt;
  Release onnxruntime;
};

constexpr PluginRelease kPlugins[] = {{{2, 0}, {2, 42}, {1, 24, 1}}, {{2, 2}, {2, 46}, {1, 24, 4}},
                                      {{2, 3}, {2, 47}, {1, 24, 4}}, {{2, 4}, {2, 48}, {1, 26, 0}},
                                      {{2, 5}, {2, 49}, {1, 26, 0}}, {{2, 7}, {2, 51}, {1, 29, 0}}};

// The provider of a build with QNN is a shared library too, under the plugin's name.
bool IsBuiltInProvider(const File& provider) { return provider.Exports("GetProvider"); }

// Every build names the provider; only one with QNN has code that creates it or calls the backend.
bool HasBuiltInQnn(const File& runtime) {
  return !Search(runtime.bytes(), "(QNNProviderFactoryCreator|QnnInterface_getProviders)").empty();
}

std::optional<Release> Describe(Exam& exam, const Located& file, const char* key,
                                std::string_view what) {
  const std::optional<Release> release = exam.files.PackageVersion(*file.file);
  exam.Note(Link::kOnnxRuntime,
            fmt::format("{} ({}{})", file.path, what, release ? " " + release->Text() : ""));
  if (release) {
    exam.diagnosis.versions[key] = release->Text();
  } else {
    exam.Unknown(Link::kOnnxRuntime,
                 fmt::format("the version of {}, and so what it works with", file.name()));
  }
  return release;
}

void CheckRuntimeTakesPlugins(Exam& exam, const Located& plugin, std::optional<Release> runtime) {
  if (!exam.onnxruntime) {
    exam.Unknown(Link::kOnnxRuntime, fmt::format("which ONNX Runtime loads {}", plugin.name()),
                 "Give a folder that holds both, such as Python's site-packages, or use --pid");
  } else if (runtime && *runtime < kOldestForPlugins) {
    exam.Error(Link::kOnnxRuntime, "ort-api-too-old",
               fmt::format("{} needs ONNX Runtime {} or later, but {} is {}", plugin.name(),
                           kOldestForPlugins.Text(), exam.onnxruntime.path, runtime->Text()));
  }
}

void CheckQairtForPlugin(Exam& exam, const PluginRelease* known) {
  std::optional<Release> built_for = exam.files.PackageInfo(*exam.qnn_provider.file, "qnn_version");
  // The Android packages come with another release.
  if (!built_for && known != nullptr && exam.system.os != Os::kAndroid) built_for = known->qairt;
  for (const Stack& stack : exam.stacks) {
    const std::optional<QairtBuild>& build = stack.backend.file->Build();
    if (stack.family != Stack::Family::kQnnHtp || !built_for || !build) continue;
    if (build->release.WithoutPatch() < built_for->WithoutPatch()) {
      exam.Error(
          Link::kOnnxRuntime, "qairt-too-old",
          fmt::format("{} was built for QAIRT {}, but would load {}", exam.qnn_provider.name(),
                      built_for->Text(), WithBuild(stack.backend)));
    }
  }
}

void CheckQnnProvider(Exam& exam, std::optional<Release> runtime) {
  const Located& provider = exam.qnn_provider;
  if (IsBuiltInProvider(*provider.file)) {
    const auto release = Describe(exam, provider, "qnn_provider", "built-in QNN provider");
    if (release && runtime && release->WithoutPatch() != runtime->WithoutPatch()) {
      exam.Error(Link::kOnnxRuntime, "ort-version-mismatch",
                 fmt::format("{} belongs to ONNX Runtime {}, but {} is {}", provider.path,
                             release->Text(), exam.onnxruntime.path, runtime->Text()),
                 "Take both files from one ONNX Runtime package");
    }
    return;
  }
  const std::optional<Release> plugin = Describe(exam, provider, "qnn_provider", "QNN plugin");
  exam.Note(Link::kOnnxRuntime,
            "a plugin must be registered; AppendExecutionProvider(\"QNN\") does not reach it");
  CheckRuntimeTakesPlugins(exam, provider, runtime);
  const PluginRelease* known = nullptr;
  for (const PluginRelease& release : kPlugins) {
    if (plugin && plugin->WithoutPatch() == release.plugin) known = &release;
  }
  if (plugin && plugin->WithoutPatch() <= kLastUnversionedPlugin &&
      runtime >= kFirstStrictRuntime) {
    exam.Error(
        Link::kOnnxRuntime, "ort-version-mismatch",
        fmt::format("ONNX Runtime {} refuses the QNN plugin {}", runtime->Text(), plugin->Text()),
        "Upgrade the plugin to 2.4 or later, or use ONNX Runtime 1.24 to 1.26");
  } else if (known != nullptr && runtime && runtime != known->onnxruntime) {
    exam.Note(Link::kOnnxRuntime,
              "this plugin was released against ONNX Runtime " + known->onnxruntime.Text());
  }
  CheckQairtForPlugin(exam, known);
}

void CheckQnnIsReachable(Exam& exam) {
  if (HasBuiltInQnn(*exam.onnxruntime.file))
    return exam.Note(Link::kOnnxRuntime, "the QNN provider is built in");
  const Located* compiled = nullptr;
  bool has_onnx = false;
  for (const Located& file : exam.shipped) {
    if (!file.file->onnx) continue;
    has_onnx = true;
    if (std::ranges::any_of(file.file->onnx->contexts, &OnnxModel::EpContext::IsQnn))
      compiled = &file;
  }
  const bool ships_qnn =
      !exam.hexkiln_provider && std::ranges::any_of(exam.stacks, [&](const Stack& stack) {
        return stack.family == Stack::Family::kQnnHtp && exam.IsShipped(*stack.backend.file);
      });
  if (compiled == nullptr && !ships_qnn) return;
  // Without an ONNX model, the application may well call QNN itself.
  exam.Report(
      ErrorIf(has_onnx), Link::kOnnxRuntime, "ep-not-in-build",
      fmt::format(
          "{}, but {} is built without QNN and there is no onnxruntime_providers_qnn library",
          compiled ? compiled->path + " holds a QNN context" : "the deployment holds QNN's backend",
          exam.onnxruntime.path),
      "Ship the plugin (PyPI: onnxruntime-qnn) and register it with "
      "RegisterExecutionProviderLibrary, or use an ONNX Runtime built with QNN");
}

}  // namespace

void CheckOnnxRuntime(Exam& exam) {
  const std::optional<Release> runtime =
      exam.onnxruntime ? Describe(exam, exam.onnxruntime, "onnxruntime", "ONNX Runtime")
                       : std::nullopt;
  if (exam.hexkiln_provider) {
    exam.Note(Link::kOnnxRuntime, exam.hexkiln_provider.path + " (Hexkiln's plugin)");
    CheckRuntimeTakesPlugins(exam, exam.hexkiln_provider, runtime);
  }
  if (exam.qnn_provider) {
    CheckQnnProvider(exam, runtime);
  } else if (exam.onnxruntime && exam.Shipped(Role::kQnnProvider).empty()) {
    CheckQnnIsReachable(exam);
  }
}

}  // namespace hexkiln::doctor
