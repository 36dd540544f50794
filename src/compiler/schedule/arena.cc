#include "compiler/schedule/arena.h"

#include <algorithm>

#include "base/math.h"

namespace hexkiln::compiler {
namespace {

// Beyond this, neighbours merge, which keeps allocation time bounded.
constexpr size_t kMaxPieces = 160;

}  // namespace

Arena::Arena(uint32_t bytes, uint32_t alignment, uint32_t window)
    : free_{{0, bytes}}, alignment_(alignment), window_(window) {}

std::optional<Arena::Choice> Arena::ChoiceAt(size_t piece, uint32_t bytes) const {
  uint32_t begin = free_[piece].begin;
  if (bytes <= window_ && begin % window_ + bytes > window_) begin = RoundUp(begin, window_);
  if (begin >= free_[piece].end) return std::nullopt;

  size_t last = piece;
  int64_t free_at = free_[piece].users.time();
  while (free_[last].end - begin < bytes) {
    if (last + 1 == free_.size() || free_[last + 1].begin != free_[last].end) return std::nullopt;
    free_at = std::max(free_at, free_[++last].users.time());
  }
  return Choice{piece, begin, free_at};
}

std::optional<Arena::Grant> Arena::Allocate(uint32_t bytes, int64_t wanted_at) {
  bytes = RoundUp(bytes, alignment_);
  const auto badness = [&](const Choice& c) {
    return c.free_at <= wanted_at ? -c.free_at : c.free_at;
  };
  std::optional<Choice> best;
  for (size_t piece = 0; piece < free_.size(); ++piece) {
    const std::optional<Choice> choice = ChoiceAt(piece, bytes);
    if (choice && (!best || badness(*choice) < badness(*best))) best = choice;
  }
  if (!best) return std::nullopt;
  return Take(best->piece, best->begin, best->begin + bytes);
}

std::optional<Arena::Grant> Arena::AllocateLowest(uint32_t bytes) {
  bytes = RoundUp(bytes, alignment_);
  for (size_t piece = 0; piece < free_.size(); ++piece) {
    if (const auto choice = ChoiceAt(piece, bytes)) {
      return Take(piece, choice->begin, choice->begin + bytes);
    }
  }
  return std::nullopt;
}

Arena::Grant Arena::Take(size_t first_piece, uint32_t begin, uint32_t end) {
  Grant grant = {begin};
  const auto first = free_.begin() + first_piece;
  auto after = first;
  for (; after != free_.end() && after->begin < end; ++after)
    grant.previous_users.Add(after->users);

  const Piece below = {first->begin, begin, first->users};
  const Piece above = {end, after[-1].end, after[-1].users};
  auto next = free_.erase(first, after);
  for (const Piece& rest : {above, below}) {
    if (rest.begin < rest.end) next = free_.insert(next, rest);
  }
  high_water_ = std::max(high_water_, end);
  return grant;
}

void Arena::Free(uint32_t offset, uint32_t bytes, const Frontier& users) {
  free_.insert(std::ranges::upper_bound(free_, offset, {}, &Piece::begin),
               {offset, offset + RoundUp(bytes, alignment_), users});
  if (free_.size() <= kMaxPieces) return;

  // Merge the two neighbours whose times differ least.
  size_t closest = 0;
  int64_t least = INT64_MAX;
  for (size_t i = 1; i < free_.size(); ++i) {
    const int64_t difference = std::abs(free_[i].users.time() - free_[i - 1].users.time());
    if (free_[i].begin == free_[i - 1].end && difference < least)
      std::tie(closest, least) = std::pair(i, difference);
  }
  if (closest == 0) return;
  free_[closest - 1].end = free_[closest].end;
  free_[closest - 1].users.Add(free_[closest].users);
  free_.erase(free_.begin() + closest);
}

}  // namespace hexkiln::compiler
