// Some of ONNX Runtime's CPU kernels divide integers unchecked, which on x86 kills the process.
#pragma once

namespace hexkiln::cli {

// From now on, such a division ends the command as any other failed run does.
void ReportDivisionTraps(bool as_json);

}  // namespace hexkiln::cli
