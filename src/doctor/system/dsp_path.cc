#include "doctor/system/dsp_path.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/text.h"

namespace hexkiln::doctor {
namespace {

constexpr std::string_view kBoardsFolder = "/usr/share/qcom";
constexpr size_t kMaxYamlBytes = 1 << 20;
constexpr size_t kMaxFolders = 1024;

// The folder that one file of conf.d gives for the board. Empty if it gives none.
std::string BoardFolderIn(const std::string& text, const std::string& board) {
  if (text.size() > kMaxYamlBytes) return "";
  try {
    const YAML::Node document = YAML::Load(text);
    return document["machines"][board]["DSP_LIBRARY_PATH"].as<std::string>();
  } catch (const YAML::Exception&) {
    return "";  // FastRPC passes over such a file too
  }
}

void AddBoardFolders(const Root& root, const System& system, const Launch& launch, DspPath& path) {
  const std::string* named =
      launch.Variable("MACHINE_NAME");  // for containers, which hide the tree
  const std::string board = system.board.empty() && named != nullptr ? *named : system.board;
  if (board.empty() && !system.is_booted) {
    path.defaults = root.Glob(JoinPath(kBoardsFolder, "*/*/*/dsp"));
    path.board_is_guessed = !path.defaults.empty();
    return;
  }
  for (const std::string& file : root.Glob(JoinPath(kBoardsFolder, "conf.d/*.y*ml"))) {
    const std::string folder = BoardFolderIn(root.ReadText(file), board);
    if (!folder.empty())
      path.defaults = {fmt::format("{}/{}", kBoardsFolder, folder)};  // the last wins
  }
}

}  // namespace

DspPath ReadDspPath(const Root& root, const System& system, const Launch& launch) {
  DspPath path;
  for (const char* name : {"ADSP_LIBRARY_PATH", "DSP_LIBRARY_PATH"}) {
    if (const std::string* value = launch.Variable(name)) {
      path.variable = name;
      path.value = *value;
    }
  }
  for (const std::string_view folder : Split(path.value, ';')) {
    if (folder.empty() || path.listed.size() == kMaxFolders) continue;
    if (folder.starts_with('/') || !launch.working_folder.empty()) {
      path.listed.push_back(JoinPath(launch.working_folder, folder));
    }
  }
  if (system.os == Os::kAndroid) {
    path.defaults = {"/odm/lib/rfsa/adsp", "/vendor/lib/rfsa/adsp", "/vendor/dsp", "/dsp"};
  } else {
    AddBoardFolders(root, system, launch, path);
    path.defaults.insert(path.defaults.end(), {"/usr/lib/rfsa/adsp", "/usr/lib/dsp"});
  }
  return path;
}

std::vector<std::string> DspCandidates(const std::vector<std::string>& folders,
                                       std::string_view name) {
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    paths.push_back(JoinPath(JoinPath(folder, "cdsp"), name));
    paths.push_back(JoinPath(folder, name));
  }
  return paths;
}

}  // namespace hexkiln::doctor
