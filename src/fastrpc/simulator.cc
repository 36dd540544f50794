#include "fastrpc/simulator.h"

#include "base/shared_library.h"
#include "fastrpc/paths.h"

namespace hexkiln::fastrpc {

Result<HexkilnProgramEnd> Simulate(std::span<const uint8_t> file, const target::Soc& soc,
                                   std::function<bool(int stream, std::string_view bytes)> write) {
  const std::string path = HK_TRY(EmulatorLibraryPath()).string();
  const SharedLibrary library = HK_TRY(Within("loading the emulator", SharedLibrary::Open(path)));
  auto* run = library.Find<decltype(hexkiln_emulator_run_program)>("hexkiln_emulator_run_program");
  if (run == nullptr) return Failed("{} is not Hexkiln's emulator", path);

  const std::string part(soc.part);
  const auto forward = [](void* context, int stream, const uint8_t* bytes, size_t count) {
    return (*static_cast<decltype(write)*>(context))(stream,
                                                     {reinterpret_cast<const char*>(bytes), count});
  };
  const HexkilnProgram program{part.c_str(), file.data(), file.size(), forward, &write};
  HexkilnProgramEnd end{};
  run(&program, &end);
  if (end.error != nullptr)
    return end.is_bad_input ? BadInput("{}", end.error) : Failed("{}", end.error);
  return end;
}

}  // namespace hexkiln::fastrpc
