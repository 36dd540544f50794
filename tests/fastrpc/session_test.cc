// A generated stub and a real skel, through a Session on the emulator.
#include "fastrpc/session.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/fp16.h"
#include "fastrpc/handle.h"
#include "fastrpc/shared_buffer.h"
#include "sample.h"
#include "support/folders.h"
#include "support/results.h"

namespace hexkiln::fastrpc {
namespace {

using test::Must;
using enum SharedBuffer::Access;

Result<std::shared_ptr<Session>> Open(std::string_view device, const std::string& options = "") {
  return Session::Open(
      Must(DeviceChoice::Parse(device)),
      {.search_folders = {test::BuildDir() / "tests/fastrpc/dsp"}, .emulator_options = options});
}

class SessionTest : public ::testing::Test {
 protected:
  Status Check(int code) const { return session_->Check(code, "calling"); }

  std::shared_ptr<Session> session_ = Must(Open("emulator"));
  Handle handle_ = Must(Handle::Open(session_, sample_URI));
};

TEST_F(SessionTest, NestedArgumentsCrossToA32BitDsp) {
  char one[] = "hex";
  char two[] = "kiln";
  const _cstring1_t words[] = {{one, 4}, {two, 5}};
  char text[8] = "old";
  EXPECT_ERROR(Check(sample_join(handle_.get(), words, 2, text, 7)),
               "calling on emulator:SM8550: FastRPC error 0x80000426 (AEE_EBUFFERTOOSMALL)");
  EXPECT_STREQ(text, "old");
  Must(Check(sample_join(handle_.get(), words, 2, text, 8)));
  EXPECT_STREQ(text, "hexkiln");
}

TEST_F(SessionTest, AFaultStaysWithItsOwnSoc) {
  const std::shared_ptr<Session> other = Must(Open("emulator:SM8750"));
  const Handle other_handle = Must(Handle::Open(other, sample_URI));
  EXPECT_EQ(session_->capabilities().arch, target::Arch::kV73);
  EXPECT_EQ(session_->capabilities().vtcm_bytes, 8 << 20);
  EXPECT_EQ(session_->capabilities().hvx_units, 4);
  EXPECT_EQ(other->capabilities().arch, target::Arch::kV79);
  EXPECT_EQ(other->capabilities().hvx_units, 6);

  uint32_t value = 0;
  const Status crash = other->Check(sample_load(other_handle.get(), 0xabc, &value), "loading");
  EXPECT_ERROR(crash, "loading on emulator:SM8750: FastRPC error 0x8000040d");
  EXPECT_ERROR(crash, "abc");
  Must(Check(sample_move(handle_.get(), nullptr, 0, 0, 0, 0)));
}

TEST_F(SessionTest, TheModelledClockAdvancesOnlyWithCalls) {
  ASSERT_TRUE(session_->modelled());
  const double before = session_->NowMicros();
  EXPECT_EQ(session_->NowMicros(), before);
  Must(Check(sample_move(handle_.get(), nullptr, 0, 0, 0, 0)));
  EXPECT_GT(session_->NowMicros(), before);
}

TEST_F(SessionTest, ErrorsNameTheLinkThatFailed) {
  EXPECT_ERROR(Handle::Open(session_, SkelUri(sample_URI, "libabsent.so")),
               "opening libabsent.so on emulator:SM8550: FastRPC error 0x80000406");
  EXPECT_ERROR(Handle::Open(session_, std::string(sample_URI).append("1")),
               "AEE_ESTUBSKELVERMISMATCH");
  EXPECT_ERROR(Open("emulator", "colour=red"), "colour");
  EXPECT_ERROR(Open("emulator:SM8250"), "SM8250");
}

TEST_F(SessionTest, TheLoadedEmulatorNeverPassesForAnNpu) {
  if (DetectNpu()) GTEST_SKIP() << "this machine has an NPU";
  EXPECT_ERROR(Open("npu"), "this machine has no Qualcomm SoC");
  const std::vector<DeviceChoice> devices = Must(ListDevices());
  EXPECT_THAT(devices, ::testing::Contains(DeviceChoice::Default()));
  for (const DeviceChoice& device : devices) EXPECT_TRUE(device.emulated());
}

TEST_F(SessionTest, ASharedBufferIsSeenByBothSides) {
  const SharedBuffer buffer = Must(SharedBuffer::Allocate(session_, 200));
  Must(buffer.BeginCpuAccess(kWrite));
  std::iota(buffer.data(), buffer.data() + buffer.size(), 0);
  Must(buffer.EndCpuAccess(kWrite));
  Must(Check(sample_increment(handle_.get(), buffer.fd(), 200)));
  Must(buffer.BeginCpuAccess(kRead));
  for (int i = 0; i < 200; ++i) ASSERT_EQ(buffer.bytes()[i], i + 1);
  Must(buffer.EndCpuAccess(kRead));
}

TEST_F(SessionTest, TheEmulatorSeesWritesThatWereNotFlushed) {
  const SharedBuffer buffer = Must(SharedBuffer::Allocate(session_, 1));
  Must(buffer.BeginCpuAccess(kWrite));
  buffer.data()[0] = 1;
  EXPECT_ERROR(Check(sample_increment(handle_.get(), buffer.fd(), 1)), "cache");
}

TEST_F(SessionTest, ASharedBufferIsUnmappedWithItsOwner) {
  const int fd = Must(SharedBuffer::Allocate(session_, 0)).fd();
  EXPECT_FALSE(Check(sample_increment(handle_.get(), fd, 0)));
  EXPECT_ERROR(SharedBuffer::Allocate(session_, size_t{2} << 30), "holds at most");
}

// The DSP runtime, against the host's arithmetic.

std::vector<sample_operands> Operands() {
  const uint64_t edges[] = {1,
                            3,
                            0x7c00,
                            0x7f800000,
                            0x80000000,
                            0x0008000000000001,
                            0x0010000000000001,
                            0x3ff0000000000001,
                            0x4000000000000002,
                            0x7fefffffffffffff,
                            0xfffffffffffffffd};
  std::vector<sample_operands> cases;
  for (const uint64_t b : edges) {
    for (const uint64_t a : edges) cases.push_back({a, b});
    for (const uint64_t a : {0ull, 0x7ffull << 52, 1ull << 63}) cases.push_back({a, b});
  }
  std::mt19937_64 random(1);
  const auto any_size = [&] {
    const uint64_t bits = random();
    return bits >> (bits % 2 == 0 ? 0 : random() % 60);
  };
  for (int i = 0; i < 200; ++i) cases.push_back({any_size(), any_size() | 2});
  return cases;
}

template <class T>
bool SameNumber(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

template <class T>
void ExpectDivision(const sample_operands& operands, T quotient, T remainder) {
  EXPECT_EQ(quotient, static_cast<T>(operands.a) / static_cast<T>(operands.b));
  EXPECT_EQ(remainder, static_cast<T>(operands.a) % static_cast<T>(operands.b));
}

TEST_F(SessionTest, TheRuntimeDividesAndRoundsAsTheHostDoes) {
  const std::vector<sample_operands> cases = Operands();
  std::vector<sample_answers> answers(cases.size());
  Must(Check(
      sample_compute(handle_.get(), cases.data(), cases.size(), answers.data(), answers.size())));
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto [a, b] = cases[i];
    const sample_answers& got = answers[i];
    SCOPED_TRACE(fmt::format("{:#x}, {:#x}", a, b));
    ExpectDivision(cases[i], got.div64, got.mod64);
    ExpectDivision(cases[i], got.udiv64, got.umod64);
    if (static_cast<int32_t>(a) != INT32_MIN || static_cast<int32_t>(b) != -1) {
      ExpectDivision(cases[i], got.div32, got.mod32);
    }
    ExpectDivision(cases[i], got.udiv32, got.umod32);
    const auto low = std::bit_cast<float>(static_cast<uint32_t>(a));
    EXPECT_PRED2(SameNumber<double>, got.quotient,
                 std::bit_cast<double>(a) / std::bit_cast<double>(b));
    EXPECT_PRED2(SameNumber<float>, got.root, std::sqrt(low));
    EXPECT_PRED2(SameNumber<float>, got.widened, HalfToFloat(static_cast<uint16_t>(a)));
    EXPECT_EQ(got.narrowed, FloatToHalf(low));
  }
}

TEST_F(SessionTest, TheRuntimeMovesOverlappingBytes) {
  for (const auto& [to, from] : {std::pair{0, 3}, {3, 0}, {0, 20}, {19, 0}, {5, 5}}) {
    std::vector<uint8_t> bytes(40);
    std::iota(bytes.begin(), bytes.end(), 0);
    std::vector<uint8_t> expected = bytes;
    std::memmove(&expected[to], &expected[from], 20);
    Must(Check(sample_move(handle_.get(), bytes.data(), 40, to, from, 20)));
    EXPECT_EQ(bytes, expected);
  }
}

}  // namespace
}  // namespace hexkiln::fastrpc
