// What the commands that run a model share.
#pragma once

#include "cli/command.h"
#include "host/job.h"

namespace hexkiln::cli {

class ModelCommand : public Command {
 protected:
  // MODEL and the options for its device and inputs, followed by `own`.
  std::vector<Argument> ModelArguments(std::initializer_list<Argument> own);

  // Also prints the device.
  Result<host::Job> PrepareJob(std::map<std::string, std::string> ep_options = {}) const;

  // The lines on placement and time, from the plugin's figures.
  static std::string Summary(const Json& figures);

  const std::string& model() const { return model_; }

 private:
  std::string model_;
  std::string device_;
  host::InputChoices inputs_;
  std::string vtcm_mb_;
  bool no_cpu_fallback_ = false;
};

}  // namespace hexkiln::cli
