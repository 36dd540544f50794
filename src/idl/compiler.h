// The IDL compiler: X.idl to X.h, X_stub.c and X_skel.c, on the wire as Qualcomm's qaic makes them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/result.h"
#include "idl/preprocessor.h"

namespace hexkiln::idl {

struct GeneratedFile {
  std::filesystem::path path;
  std::string text;
};

struct Compilation {
  GeneratedFile header;
  GeneratedFile stub;
  GeneratedFile skel;
  std::vector<std::string> sources;  // every file that was read
};

struct Options {
  std::filesystem::path output_dir;
  std::vector<std::filesystem::path> include_dirs;
};

// Touches files only through `read`. An error in the source starts with "file:line:column: ".
Result<Compilation> Compile(const std::filesystem::path& idl, const Options& options,
                            const FileReader& read);

// Writes the three files, making their folder if need be; nothing is written after an error.
Result<Compilation> CompileToFiles(const std::filesystem::path& idl, const Options& options);

}  // namespace hexkiln::idl
