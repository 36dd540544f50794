// What `probe` and `manifest verify --replay` share.
#pragma once

#include "cli/command.h"
#include "doctor/probe/probe.h"

namespace hexkiln::cli {

std::vector<Argument> ProviderArguments(doctor::ProbeOptions& options);
Json StagesJson(std::span<const doctor::Stage> stages);

}  // namespace hexkiln::cli
