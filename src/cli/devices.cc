#include "cli/command.h"
#include "host/installation.h"

namespace hexkiln::cli {
namespace {

class DevicesCommand : public Command {
 public:
  std::vector<Argument> Arguments() override { return {}; }

  Result<Report> Run() override {
    const std::vector<runtime::Device> devices = HK_TRY(host::Devices());
    const std::string chosen = HK_TRY(host::ChooseDevice("")).name;
    Report report;
    report.json["default"] = chosen;
    report.json["devices"] = Json::array();
    for (const runtime::Device& device : devices) {
      report.json["devices"].push_back({{"name", device.name},
                                        {"emulated", device.emulated},
                                        {"soc", device.soc},
                                        {"product", device.product},
                                        {"arch", device.arch},
                                        {"vtcm_mb", device.vtcm_mb}});
      report.text += host::Describe(device) + (device.name == chosen ? ", the default\n" : "\n");
    }
    return report;
  }
};

const bool registered = Register<DevicesCommand>("devices", "List NPUs and emulated SoCs");

}  // namespace
}  // namespace hexkiln::cli
