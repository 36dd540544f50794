// What QAIRT makes: build ids, context binaries and DLC archives. None has a public specification.
// The layouts are those of the test files in the ONNX Runtime and LiteRT repositories (QAIRT 2.22
// to 2.40, SNPE 1.51), so whatever does not fit them is left unknown.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "doctor/formats/bytes.h"
#include "target/soc.h"

namespace hexkiln::doctor {

struct QairtBuild {
  Release release;
  std::string id;  // "v2.47.0.260601114230"; empty if only the release is known

  std::string Text() const { return id.empty() ? release.Text() : id; }
  bool Matches(const QairtBuild& other) const;
};

// From the strings of a library or a context.
std::optional<QairtBuild> FindQairtBuild(std::string_view bytes);

struct QnnContext {
  std::optional<QairtBuild> build;
  target::Arch arch = target::Arch::kUnknown;
  uint64_t vtcm_bytes = 0;  // zero if unknown
  std::string soc;          // empty if the compiler was given none
  std::vector<std::string> graphs;
};

bool IsQnnContext(std::string_view bytes);
Result<QnnContext> ReadQnnContext(std::string_view bytes);

// Those inside a TFLite model, an ExecuTorch program or a DLC.
Result<std::vector<QnnContext>> FindQnnContexts(std::string_view bytes);

struct Dlc {
  std::string converter;
  std::string converter_version;
  bool quantized = false;
  std::vector<std::string> members;
};

// Empty for a ZIP archive that is no DLC.
Result<std::optional<Dlc>> ReadDlc(std::string_view bytes);

// "CDSP.HT.2.5.c4-00004-KODIAK-1", from DSP firmware or a FastRPC shell. Empty if there is none.
std::string FindFirmwareVersion(std::string_view bytes);

}  // namespace hexkiln::doctor
