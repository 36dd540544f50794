#include "cli/command.h"
#include "host/installation.h"

namespace hexkiln::cli {
namespace {

class DevicesCommand : public Command {
 public:
  std::vector<Argument> Arguments() override { return {}; }

  Result<Report> Run() override {
    const std::vector<runtime::Device> devices = HK_TRY(host::Devices());
    // A wrong HEXKILN_DEVICE must not hide the right names.
    const Result<runtime::Device> chosen = host::ChooseDevice("");
    if (!chosen) Note("hexkiln: " + chosen.error().message);
    Report report;
    report.json["default"] = chosen ? Json(chosen->name) : Json();
    report.json["devices"] = Json::array();
    for (const runtime::Device& device : devices) {
      report.json["devices"].push_back({{"name", device.name},
                                        {"emulated", device.emulated},
                                        {"soc", device.soc},
                                        {"product", device.product},
                                        {"arch", device.arch},
                                        {"vtcm_mb", device.vtcm_mb}});
      const bool is_default = chosen && chosen->name == device.name;
      report.text += host::Describe(device) + (is_default ? ", the default\n" : "\n");
    }
    return report;
  }
};

const bool registered = Register<DevicesCommand>("devices", "List NPUs and emulated SoCs");

}  // namespace
}  // namespace hexkiln::cli
