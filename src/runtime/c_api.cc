// The functions of hexkiln.h: each checks its arguments and passes them to the driver.
#include <initializer_list>

#include "base/c_boundary.h"
#include "base/version.h"
#include "hexkiln/hexkiln.h"
#include "runtime/driver_library.h"

namespace hexkiln::runtime {
namespace {

struct Argument {
  const char* name;
  bool given;
};

Status Require(std::initializer_list<Argument> arguments) {
  for (const Argument& argument : arguments) {
    if (!argument.given) return BadInput("`{}` is null", argument.name);
  }
  return {};
}

bool Given(const HexkilnBytes& bytes) { return bytes.data != nullptr || bytes.size == 0; }

Status Check(const HexkilnOption* options) {
  for (; options != nullptr && options->key != nullptr; ++options) {
    if (options->value == nullptr) return BadInput("option {} has no value", options->key);
  }
  return {};
}

Status Check(const HexkilnGraph* graph) {
  HK_TRY(Require({{"graph", graph != nullptr}}));
  HK_TRY(Require({{"structure", Given(graph->structure)},
                  {"constants", Given({graph->constants, graph->constant_count})}}));
  for (const HexkilnBytes& constant : std::span(graph->constants, graph->constant_count)) {
    HK_TRY(Require({{"constants[].data", Given(constant)}}));
  }
  return {};
}

Status CheckRun(const HexkilnModel* model, const HexkilnTensor* inputs, size_t input_count,
                HexkilnAllocateOutput allocate, const HexkilnRunStats* stats) {
  HK_TRY(Require({{"model", model != nullptr},
                  {"inputs", Given({inputs, input_count})},
                  {"allocate", allocate != nullptr}}));
  for (const HexkilnTensor& input : std::span(inputs, input_count)) {
    HK_TRY(Require({{"inputs[].shape", Given({input.shape, input.rank})},
                    {"inputs[].bytes.data", Given(input.bytes)}}));
  }
  if (stats != nullptr && stats->struct_size < sizeof stats->struct_size) {
    return BadInput("set `stats->struct_size` to the size of the struct");
  }
  return {};
}

template <class Function, class... Args>
Status CallDriver(Function HexkilnDriver::* function, Args... args) {
  const HexkilnDriver& driver = HK_TRY(LoadDriver())->functions;
  if (driver.*function == nullptr) return Unsupported("the driver is too old for this call");
  const HexkilnStatus status = (driver.*function)(args...);
  if (status == HEXKILN_OK) return {};
  return Failure({KindOf(status), driver.last_error()});
}

}  // namespace

extern "C" {

const char* HexkilnLastError() { return LastError(); }

const char* HexkilnVersion() { return Version(); }

HexkilnStatus HexkilnListPaths(HexkilnVisitPath visit, void* user) {
  return GuardC([&]() -> Status {
    HK_TRY(Require({{"visit", visit != nullptr}}));
    const std::filesystem::path self = HK_TRY(ThisModulePath());
    visit(user, "ep", (self.parent_path() / "libhexkiln_ep.so").c_str());
    visit(user, "runtime", self.c_str());
    visit(user, "include_dir", (self.parent_path().parent_path() / "include").c_str());
    visit(user, "driver", HK_TRY(LoadDriver())->path.c_str());
    return CallDriver(&HexkilnDriver::list_paths, visit, user);
  });
}

HexkilnStatus HexkilnListDevices(HexkilnVisitDevice visit, void* user) {
  return GuardC([&]() -> Status {
    HK_TRY(Require({{"visit", visit != nullptr}}));
    return CallDriver(&HexkilnDriver::list_devices, visit, user);
  });
}

HexkilnStatus HexkilnSelectDevice(const HexkilnOption* options, HexkilnVisitDevice visit,
                                  void* user) {
  return GuardC([&]() -> Status {
    HK_TRY(Check(options));
    HK_TRY(Require({{"visit", visit != nullptr}}));
    return CallDriver(&HexkilnDriver::select_device, options, visit, user);
  });
}

HexkilnStatus HexkilnCheckGraph(const HexkilnGraph* graph, const HexkilnOption* options,
                                HexkilnVisitRefusal visit, void* user) {
  return GuardC([&]() -> Status {
    HK_TRY(Check(graph));
    HK_TRY(Check(options));
    HK_TRY(Require({{"visit", visit != nullptr}}));
    return CallDriver(&HexkilnDriver::check_graph, graph, options, visit, user);
  });
}

HexkilnStatus HexkilnCreateModel(const HexkilnGraph* graph, const HexkilnOption* options,
                                 HexkilnModel** model) {
  return GuardC([&]() -> Status {
    HK_TRY(Require({{"model", model != nullptr}}));
    *model = nullptr;
    HK_TRY(Check(graph));
    HK_TRY(Check(options));
    return CallDriver(&HexkilnDriver::create_model, graph, options, model);
  });
}

void HexkilnDestroyModel(HexkilnModel* model) {
  GuardC([&]() -> Status {
    if (model != nullptr) HK_TRY(LoadDriver())->functions.destroy_model(model);
    return {};
  });
}

HexkilnStatus HexkilnRunModel(HexkilnModel* model, const HexkilnTensor* inputs, size_t input_count,
                              HexkilnAllocateOutput allocate, void* user, HexkilnRunStats* stats) {
  return GuardC([&]() -> Status {
    HK_TRY(CheckRun(model, inputs, input_count, allocate, stats));
    return CallDriver(&HexkilnDriver::run_model, model, inputs, input_count, allocate, user, stats);
  });
}

HexkilnStatus HexkilnProfileModel(HexkilnModel* model, const HexkilnTensor* inputs,
                                  size_t input_count, HexkilnAllocateOutput allocate, void* user,
                                  HexkilnRunStats* stats, HexkilnVisitTask visit,
                                  void* visit_user) {
  return GuardC([&]() -> Status {
    HK_TRY(CheckRun(model, inputs, input_count, allocate, stats));
    HK_TRY(Require({{"visit", visit != nullptr}}));
    return CallDriver(&HexkilnDriver::profile_model, model, inputs, input_count, allocate, user,
                      stats, visit, visit_user);
  });
}

}  // extern "C"

}  // namespace hexkiln::runtime
