// Any bits decode or are refused, and what decodes means the same after encoding it again.
#include <algorithm>
#include <cstring>

#include "isa/decode.h"
#include "isa/encode.h"
#include "isa/print.h"
#include "support/fuzz.h"

namespace hexkiln::test {

// Each row of the table, between a producer of p0 and r0 and the end of the packet.
std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds;
  for (const isa::OpInfo& info : isa::AllOps()) {
    const uint32_t last =
        info.Is(isa::kSubInstruction) ? info.fixed_bits << 16 : info.fixed_bits | 0xC000;
    const uint32_t words[] = {0xF2004000, 0x78004009, last};
    seeds.emplace_back(reinterpret_cast<const char*>(words), sizeof words);
  }
  return seeds;
}

}  // namespace hexkiln::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hexkiln::isa;
  using hexkiln::test::FuzzRequire;
  std::vector<uint32_t> words(size / 4);
  std::copy_n(data, words.size() * 4, reinterpret_cast<uint8_t*>(words.data()));
  FuzzRequire(!Disassemble(words).empty(), "any words have a text");

  const auto packet = Decode(words);
  if (!packet) return 0;
  const size_t length = std::ranges::find_if(words, EndsPacket) - words.begin() + 1;
  FuzzRequire(static_cast<size_t>(SizeBytes(*packet)) == 4 * length, "a packet knows its size");
  std::vector<uint32_t> encoded;
  FuzzRequire(Encode(*packet, encoded).has_value(), "what decodes can be encoded");
  const auto again = Decode(encoded);
  FuzzRequire(again && std::ranges::is_permutation(again->instructions(), packet->instructions()) &&
                  again->end_loop0 == packet->end_loop0 && again->end_loop1 == packet->end_loop1 &&
                  again->mem_noshuf == packet->mem_noshuf,
              "a packet survives encoding");
  return 0;
}
