#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/schedule/frontier.h"

namespace hexkiln::compiler {

// Allocates memory, knowing when each free piece's last users are expected to finish.
class Arena {
 public:
  struct Grant {
    uint32_t offset;
    Frontier previous_users;
  };

  // Offsets are multiples of `alignment`. What fits a window does not straddle one.
  Arena(uint32_t bytes, uint32_t alignment, uint32_t window);

  // Takes what was freed last before `wanted_at`, and so leaves memory that has long been free to
  // transfers that can start long before they are needed. Failing that, takes what is free soonest.
  std::optional<Grant> Allocate(uint32_t bytes, int64_t wanted_at);

  // Takes the lowest place, which leaves the most room for what follows.
  std::optional<Grant> AllocateLowest(uint32_t bytes);

  void Free(uint32_t offset, uint32_t bytes, const Frontier& users);

  uint32_t high_water() const { return high_water_; }

 private:
  struct Piece {
    uint32_t begin;
    uint32_t end;
    Frontier users;
  };

  struct Choice {
    size_t piece;
    uint32_t begin;
    int64_t free_at;
  };

  // The place that starts in this piece, if there is room.
  std::optional<Choice> ChoiceAt(size_t piece, uint32_t bytes) const;
  Grant Take(size_t first_piece, uint32_t begin, uint32_t end);

  std::vector<Piece> free_;  // in order; neighbours stay apart, as their users differ
  uint32_t alignment_;
  uint32_t window_;
  uint32_t high_water_ = 0;
};

}  // namespace hexkiln::compiler
