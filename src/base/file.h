#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace hexkiln {

inline constexpr uint64_t kMaxFileBytes = uint64_t{4} << 30;

// Reads a regular file whole; a larger one is refused before anything is read.
Result<std::vector<uint8_t>> ReadFile(const std::filesystem::path& path,
                                      uint64_t max_bytes = kMaxFileBytes);

// Replaces the file atomically: a failed or killed write leaves the old contents.
Status WriteFile(const std::filesystem::path& path, std::span<const uint8_t> bytes);
Status WriteFile(const std::filesystem::path& path, std::string_view text);

}  // namespace hexkiln
