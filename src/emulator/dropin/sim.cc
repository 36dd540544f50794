// The entry point behind `hexkiln sim`.
#include "emulator/sim/program.h"
#include "fastrpc/simulator.h"

namespace hexkiln::emulator {
namespace {

Result<ProgramEnd> Run(const HexkilnProgram& program) {
  const auto write = [&](int stream, std::span<const uint8_t> bytes) {
    return program.write(program.context, stream, bytes.data(), bytes.size());
  };
  try {
    return RunProgram({program.file, program.file_bytes}, *HK_TRY(target::FindSoc(program.soc)),
                      HK_TRY(OptionsFromEnvironment()), write);
  } catch (const std::exception& error) {
    return Failed("the emulator failed: {}", error.what());
  }
}

}  // namespace
}  // namespace hexkiln::emulator

__attribute__((visibility("default"))) void hexkiln_emulator_run_program(
    const HexkilnProgram* program, HexkilnProgramEnd* end) {
  thread_local std::string message;
  const auto result = hexkiln::emulator::Run(*program);
  if (result) {
    *end = {result->status, result->packets, result->cycles, result->microseconds};
    return;
  }
  message = result.error().message;
  *end = {.error = message.c_str(),
          .is_bad_input = result.error().kind == hexkiln::ErrorKind::kBadInput};
}
