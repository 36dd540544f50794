#include <cstdio>

#include "base/file.h"
#include "cli/command.h"
#include "fastrpc/device.h"
#include "fastrpc/simulator.h"

namespace hexkiln::cli {
namespace {

constexpr uint64_t kMaxProgramBytes = 1 << 30;
constexpr size_t kMaxKeptBytes = 64 << 20;  // of output, for --json

class SimCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {{"PROGRAM", &program_, "A static Hexagon ELF that uses Linux's write and exit", true},
            {"--device", &device_, "emulator or emulator:SOC"}};
  }

  Result<Report> Run() override {
    const fastrpc::DeviceChoice device = HK_TRY(fastrpc::DeviceChoice::Parse(device_));
    if (!device.emulated()) return BadInput("sim runs on the emulator only, not on an NPU");
    const std::vector<uint8_t> file = HK_TRY(ReadFile(program_, kMaxProgramBytes));
    Note("device: " + device.Name());
    const auto write = [this](int stream, std::string_view bytes) { return Write(stream, bytes); };
    const HexkilnProgramEnd end =
        HK_TRY(Within(program_, fastrpc::Simulate(file, *device.soc, write)));
    return Report{.json = {{"device", device.Name()},
                           {"status", end.status},
                           {"stdout", output_},
                           {"packets", end.packets},
                           {"cycles", end.modelled_cycles},
                           {"dsp_us", end.modelled_us},
                           {"timing", "modelled"}},
                  .exit_status = end.status};
  }

 private:
  // The program's output is passed on byte for byte, as it would be if it ran on its own.
  bool Write(int stream, std::string_view bytes) {
    if (bytes.empty()) return true;
    if (stream == 1 && wants_json) {
      if (output_.size() + bytes.size() > kMaxKeptBytes) return false;
      output_ += bytes;
      return true;
    }
    std::FILE* file = stream == 1 ? stdout : stderr;
    return std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
           std::fflush(file) == 0;
  }

  std::string program_;
  std::string device_ = "emulator";
  std::string output_;
};

const bool registered = Register<SimCommand>("sim", "Run a static Hexagon program on the emulator");

}  // namespace
}  // namespace hexkiln::cli
