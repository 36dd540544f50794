// The probe's models, as ONNX files.
#pragma once

#include <cstdint>
#include <vector>

namespace hexkiln::doctor {

// y = x W, all 32 x 32 and float32. If `quantized`, it is in QDQ form with uint8.
std::vector<uint8_t> MinimalModel(bool quantized);

// One node on strings, which no accelerator takes: a provider starts, and has nothing to compile.
std::vector<uint8_t> IdleModel();

}  // namespace hexkiln::doctor
