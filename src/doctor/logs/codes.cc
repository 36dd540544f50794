#include "doctor/logs/codes.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cstdint>
#include <optional>

#include "fastrpc/error_codes.h"

namespace hexkiln::doctor {
namespace {

struct QnnCode {
  uint32_t value;
  std::string_view meaning;
};

// From "API error codes" in the QAIRT documentation (80-63442-10); above 1011, from public logs.
constexpr QnnCode kQnnCodes[] = {
    {1000, "not supported"},
    {1002, "an allocation failed; also given for failures of the transport and the compiler"},
    {1003, "a system error"},
    {1004, "an invalid argument"},
    {1005, "not permitted"},
    {1006, "the platform is not supported"},
    {1007, "communication with the DSP was lost; it can be restored"},
    {1008, "incompatible binaries; also given when the skel does not load"},
    {1009, "binaries failed to load"},
    {1010, "a resource is unavailable"},
    {1011, "communication with the DSP was lost for good"},
    {1100, "a general error"},
    {3110, "an operator failed validation"},
    {4000, "the backend cannot initialize"},
    {5000, "the context binary's version is not supported"},
    {5005, "no context could be created from the binary"},
    {14001, "an invalid device configuration; follows nearly every failure of the transport"},
};

// Each part of the API has a range, whose first hundred holds its codes.
constexpr QnnCode kQnnRanges[] = {
    {4000, "backend"}, {5000, "context"}, {6000, "graph"},           {7000, "tensor"},
    {8000, "memory"},  {14000, "device"}, {30000, "system context"},
};

std::optional<Code> AsQnn(uint32_t value) {
  for (const QnnCode& code : kQnnCodes) {
    if (value == code.value) return Code{"QNN", std::to_string(value), std::string(code.meaning)};
  }
  for (const QnnCode& range : kQnnRanges) {
    if (value - range.value < 100) {
      return Code{"QNN", std::to_string(value), fmt::format("a {} error", range.meaning)};
    }
  }
  return std::nullopt;
}

std::optional<Code> AsFastRpc(uint32_t value) {
  const fastrpc::ErrorCode* code = fastrpc::FindErrorCode(static_cast<int>(value));
  if (code == nullptr) return std::nullopt;
  return Code{"FastRPC", fmt::format("{:#x}", value),
              fmt::format("{}: {}", code->name, code->likely_cause)};
}

}  // namespace

std::vector<Code> DecodeCodes(std::string_view line) {
  static const RE2 kNumber(
      R"((?i)(?:\b(?:err|error|code|status|failed|symbols|instance|lib)[ :=,(]+)(0x[0-9a-f]+|-?[1-9]\d*)\b)"
      R"(|\b(0x80000[4-6][0-9a-f]{2})\b)",
      RE2::Latin1);
  // Elsewhere a small number is an errno, or anything at all.
  static const RE2 kOfFastRpc(
      R"((?i)remote_(?:handle|session|init)|qnn_open|ggml-hex|fastrpc error|apps_dev_init)",
      RE2::Latin1);
  const bool of_fastrpc = RE2::PartialMatch(line, kOfFastRpc);

  std::vector<Code> codes;
  for (std::string_view announced, bare; RE2::FindAndConsume(&line, kNumber, &announced, &bare);) {
    const std::string text(announced.empty() ? bare : announced);
    const auto value = static_cast<uint32_t>(std::strtoll(text.c_str(), nullptr, 0));
    const bool raised_on_dsp = value >> 12 == 0x80000;
    std::optional<Code> code = raised_on_dsp || of_fastrpc ? AsFastRpc(value) : std::nullopt;
    // A QNN error handle has its code in the low half.
    if (!code && !raised_on_dsp) code = AsQnn(text.starts_with('0') ? value & 0xffff : value);
    if (code) codes.push_back(*std::move(code));
  }
  return codes;
}

}  // namespace hexkiln::doctor
