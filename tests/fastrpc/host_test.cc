// What needs no DSP: device names, detection, error codes and the search path.
#include <cstdlib>

#include "base/file.h"
#include "fastrpc/device.h"
#include "fastrpc/error_codes.h"
#include "fastrpc/handle.h"
#include "fastrpc/paths.h"
#include "support/folders.h"
#include "support/results.h"

namespace hexkiln::fastrpc {
namespace {

using namespace std::string_view_literals;
using test::Must;

TEST(DeviceChoiceTest, ParsesAnyCaseAndSpacing) {
  EXPECT_EQ(Must(DeviceChoice::Parse("NPU")).Name(), "npu");
  EXPECT_EQ(Must(DeviceChoice::Parse("emulator")).Name(), "emulator:SM8550");
  EXPECT_EQ(Must(DeviceChoice::Parse(" Emulator : sm8650\r\n")).Name(), "emulator:SM8650");
}

TEST(DeviceChoiceTest, NamesWhatItRefuses) {
  for (const char* text : {"", "gpu", "npu:SM8550", "emulator:SM8550:x"}) {
    EXPECT_ERROR(DeviceChoice::Parse(text), fmt::format("unknown device '{}'; give npu", text));
  }
  EXPECT_ERROR(DeviceChoice::Parse("emulator:SM1"), "unknown SoC 'SM1'");
  EXPECT_ERROR(DeviceChoice::Parse("emulator:"), "unknown SoC ''");
}

std::string DetectWith(const std::map<std::string, std::string_view>& files) {
  const test::TempDir root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    Must(WriteFile(root / name, text));
  }
  const std::optional<DeviceChoice> npu = DetectNpu(root.path());
  return !npu ? "none" : npu->soc != nullptr ? std::string(npu->soc->part) : "unknown";
}

TEST(DetectNpuTest, RecognisesQualcommByAnyOfItsSigns) {
  const std::string family = "sys/devices/soc0/family";
  const std::string id = "sys/devices/soc0/soc_id";
  const std::string compatible = "sys/firmware/devicetree/base/compatible";
  EXPECT_EQ(DetectWith({}), "none");
  EXPECT_EQ(DetectWith({{family, "Tegra\n"}, {id, "519\n"}, {compatible, "nvidia,p3737"}}), "none");
  EXPECT_EQ(DetectWith({{family, "Snapdragon\n"}, {id, "557\n"}}), "SM8650");
  EXPECT_EQ(DetectWith({{compatible, "qcom,sm8550-hdk\0qcom,sm8550\0"sv}}), "SM8550");
  EXPECT_EQ(DetectWith({{"dev/fastrpc-cdsp", ""}}), "unknown");
}

TEST(ErrorCodesTest, KnowsBothFormsOfACode) {
  EXPECT_EQ(ErrorName(14), "0xe (AEE_EBADPARM)");
  EXPECT_EQ(ErrorName(OnDsp(AEE_EUNABLETOLOAD)), "0x80000406 (AEE_EUNABLETOLOAD)");
  EXPECT_EQ(ErrorName(104), "0x68 (AEE_ECONNRESET)");
  EXPECT_EQ(ErrorName(OnDsp(104)), "0x80000468 (AEE_ENORPCMEMORY)");
  EXPECT_EQ(ErrorName(0x7777), "0x7777");
  EXPECT_TRUE(ProcessIsGone(OnDsp(AEE_EBADSTATE)));
  EXPECT_FALSE(ProcessIsGone(OnDsp(AEE_ENORPCMEMORY)));
}

TEST(SkelUriTest, ReplacesOnlyTheLibrary) {
  EXPECT_EQ(SkelUri("file:///libx_skel.so?entry&_modver=1.0", "libx_v73.so"),
            "file:///libx_v73.so?entry&_modver=1.0");
}

class SearchPathTest : public ::testing::Test {
 protected:
  static void Set(const char* dsp, const char* adsp) {
    for (const auto& [name, value] : {std::pair{kDsp, dsp}, {kAdsp, adsp}}) {
      value != nullptr ? setenv(name, value, 1) : unsetenv(name);
    }
  }

  static std::string Both() {
    const auto text = [](const char* value) { return value != nullptr ? value : "unset"; };
    return fmt::format("{} {}", text(std::getenv(kDsp)), text(std::getenv(kAdsp)));
  }

  void TearDown() override { Set(nullptr, nullptr); }

  static constexpr const char* kDsp = "DSP_LIBRARY_PATH";
  static constexpr const char* kAdsp = "ADSP_LIBRARY_PATH";
};

TEST_F(SearchPathTest, AddsToBothVariablesOnce) {
  Set(nullptr, nullptr);
  Must(AddToSearchPath("/a:b"));
  Must(AddToSearchPath("/a:b"));
  EXPECT_EQ(Both(), "/a:b /a:b");
  RemoveFromSearchPath("/a:b");
  EXPECT_EQ(Both(), "unset unset");
}

TEST_F(SearchPathTest, HidesNoneOfTheUsersEntries) {
  Set(nullptr, "/u;;/v");
  Must(AddToSearchPath("/a"));
  EXPECT_EQ(Both(), "/a;/u;;/v /a;/u;;/v");
  Set("/u;/a", "/v");
  Must(AddToSearchPath("/a"));
  EXPECT_EQ(Both(), "/u;/a /a;/v");
}

TEST_F(SearchPathTest, RefusesAFolderThatWouldSplit) {
  EXPECT_ERROR(AddToSearchPath("/a;b"), "cannot hold '/a;b'");
}

}  // namespace
}  // namespace hexkiln::fastrpc
