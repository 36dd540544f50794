// Runs a static Hexagon program in the emulated libcdsprpc.so. A device has nothing like it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "base/result.h"
#include "target/soc.h"

extern "C" {

struct HexkilnProgram {
  const char* soc;
  const uint8_t* file;
  size_t file_bytes;
  // Takes what the program writes to stream 1 or 2. False if that failed.
  bool (*write)(void* context, int stream, const uint8_t* bytes, size_t count);
  void* context;
};

struct HexkilnProgramEnd {
  int status;
  uint64_t packets;
  uint64_t modelled_cycles;
  double modelled_us;
  const char* error;  // null if the program exited; valid until this thread's next run
  bool is_bad_input;
};

// What the emulated library exports.
void hexkiln_emulator_run_program(const HexkilnProgram* program, HexkilnProgramEnd* end);

}  // extern "C"

namespace hexkiln::fastrpc {

Result<HexkilnProgramEnd> Simulate(std::span<const uint8_t> file, const target::Soc& soc,
                                   std::function<bool(int stream, std::string_view bytes)> write);

}  // namespace hexkiln::fastrpc
