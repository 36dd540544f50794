#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/result.h"

namespace hexkiln::compiler {

// The layout of a model's weights buffer, which all its programs share. Each packed form of a
// constant gets a place once, and keeps it.
class Weights {
 public:
  // Writes over zeros.
  using Fill = std::function<void(std::span<uint8_t> bytes)>;

  bool Has(const std::string& key) const { return offsets_.contains(key); }

  // The offset of the contents that `key` names. `fill` is kept only if they are new.
  Result<uint32_t> Place(const std::string& key, size_t bytes, Fill fill);

  size_t bytes() const { return bytes_; }

  // Writes what has been placed since the last call; the buffer must hold all that came before.
  void FillNew(std::span<uint8_t> buffer);

 private:
  struct Pending {
    size_t offset;
    size_t bytes;
    Fill fill;
  };

  std::unordered_map<std::string, uint32_t> offsets_;
  std::vector<Pending> pending_;
  size_t bytes_ = 0;
};

}  // namespace hexkiln::compiler
