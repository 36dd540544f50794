#include "compiler/weights.h"

#include <algorithm>

#include "base/math.h"
#include "graph/function_builder.h"

namespace hexkiln::compiler {

Result<uint32_t> Weights::Place(const std::string& key, size_t bytes, Fill fill) {
  if (const auto found = offsets_.find(key); found != offsets_.end()) return found->second;
  const size_t offset = RoundUp(bytes_, 128);
  if (offset + bytes > graph::kMaxTensorBytes) {
    return Unsupported("the packed weights are above the limit of 2 GiB");
  }
  pending_.push_back({offset, bytes, std::move(fill)});
  bytes_ = offset + bytes;
  return offsets_[key] = offset;
}

void Weights::FillNew(std::span<uint8_t> buffer) {
  for (const Pending& part : std::exchange(pending_, {})) {
    const std::span<uint8_t> place = buffer.subspan(part.offset, part.bytes);
    std::ranges::fill(place, 0);
    part.fill(place);
  }
}

}  // namespace hexkiln::compiler
