#include "target/soc.h"

#include "support/results.h"

namespace hexkiln::target {
namespace {

TEST(Soc, IsFoundByPartInAnyCaseAndByLinuxId) {
  const Soc* soc = test::Must(FindSoc(" sm8550"));
  EXPECT_EQ(ArchName(soc->arch), "v73");
  EXPECT_EQ(soc->vtcm_mb, 8);
  EXPECT_EQ(FindSocByLinuxId(519), soc);
}

TEST(Soc, UnknownChipsAreNotGuessed) {
  EXPECT_ERROR(FindSoc("SM855"), "unknown SoC 'SM855'");
  EXPECT_EQ(FindSocByLinuxId(0), nullptr);
}

}  // namespace
}  // namespace hexkiln::target
