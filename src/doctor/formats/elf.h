// What a dynamic loader sees of an ELF file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "target/soc.h"

namespace hexkiln::doctor {

enum class Libc : uint8_t { kUnknown, kGlibc, kMusl, kBionic };
std::string_view LibcName(Libc libc);

// A loader passes over a file of another machine.
struct Machine {
  uint16_t id = 0;  // e_machine; zero if unknown
  bool is_64_bit = false;

  static Machine OfThisProgram();
  bool known() const { return id != 0; }
  bool is_hexagon() const;
  bool is_x86() const;
  std::string Name() const;  // as `uname -m` spells it
  bool operator==(const Machine&) const = default;
};

// The views point into the file's bytes.
struct Elf {
  struct Symbol {
    std::string_view name;
    std::string_view version;  // empty if any will do
    auto operator<=>(const Symbol&) const = default;
  };
  struct VersionNeed {
    std::string_view library;
    std::string_view version;
  };

  Machine machine;
  target::Arch arch = target::Arch::kUnknown;  // of Hexagon code
  bool is_program = false;
  bool is_library = false;
  bool skips_default_folders = false;  // linked with -z nodefaultlib
  std::string_view interpreter;
  std::string_view soname;
  std::string_view rpath;
  std::string_view runpath;
  std::vector<std::string_view> needed;
  std::vector<VersionNeed> version_needs;  // without weak ones
  std::vector<std::string_view> versions;  // that it defines
  std::vector<Symbol> imports;             // without weak ones
  std::vector<Symbol> exports;             // sorted

  bool Exports(std::string_view name, std::string_view version = "") const;
  Libc LinkedLibc() const;
};

// Follows the program headers, as a loader does, so a file without sections reads the same.
Result<Elf> ReadElf(std::string_view bytes);

// Of the versions that start with `prefix`, such as "GLIBC_". Empty if there is none.
std::string_view NewestVersion(const std::vector<std::string_view>& versions,
                               std::string_view prefix);

}  // namespace hexkiln::doctor
