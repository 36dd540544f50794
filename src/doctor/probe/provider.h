// An execution provider in an ONNX Runtime, brought up one step at a time, by the plugin API alone.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/probe/probe.h"
#include "host/onnx_runtime.h"

namespace hexkiln::doctor {

// Loads foreign code, so it belongs in a child process. What ONNX Runtime logs goes to standard
// error.
class Provider {
 public:
  explicit Provider(ProbeOptions options) : options_(std::move(options)) {}
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;

  // In this order.
  Result<Note> Load();
  Result<Note> Register();
  Result<Note> Enumerate();
  Result<Note> Select();
  Status SetUp();  // all four
  Result<Note> Unregister();

  bool is_hexkiln() const { return is_hexkiln_; }
  const host::OnnxRuntime& ort() const { return *ort_; }

  // For the selected device, with CPU fallback disabled.
  const host::SessionOptions& session_options() const { return session_; }

  // The first error that was logged, unless the log shows that it did no harm. A provider that
  // cannot start may say so only there, and leave the model to the CPU.
  Status CheckLog() const;

 private:
  struct Log;

  ProbeOptions options_;
  std::shared_ptr<Log> log_;
  std::optional<host::OnnxRuntime> ort_;
  bool is_hexkiln_ = false;
  std::string registered_name_;
  std::string hexkiln_device_;            // described
  std::vector<host::EpDevice> built_in_;  // ONNX Runtime's own devices
  std::vector<host::EpDevice> offered_;
  host::SessionOptions session_{.cpu_fallback = false};
};

}  // namespace hexkiln::doctor
