#include <gmock/gmock.h>

#include "emulator/core/decoded_packet.h"
#include "isa/random_code.h"

namespace hexkiln::test {
namespace {

// HMX is left out: only forms with a report from silicon are emulated, and tests/emulator/hmx says
// which. IEEE HVX is refused on purpose, as most chips lack it.
TEST(Coverage, ListsEveryRowWithoutSemantics) {
  Random random(1);
  std::vector<std::string_view> missing;
  for (const isa::Op op : OpsWhere([](const isa::OpInfo& info) {
         return info.unit != isa::Unit::kHmx && !info.Is(isa::kIeeeHvx);
       })) {
    if (!emulator::BindPacket(RandomPacketWith(op, random), 0, {})) {
      missing.push_back(isa::Info(op).name);
    }
  }
  // A video decoder's step, a debugging aid and v66's block copy, none of which a compiler emits.
  EXPECT_THAT(missing, ::testing::UnorderedElementsAre("S2_cabacdecbin", "Y6_diag", "Y6_diag0",
                                                       "Y6_diag1", "L6_memcpy"));
}

}  // namespace
}  // namespace hexkiln::test
