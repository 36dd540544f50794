// What a Session asks of a library that is not the emulator.
#include "fastrpc/handle.h"
#include "fastrpc/shared_buffer.h"
#include "support/results.h"

std::string& RecordedCalls();

namespace hexkiln::fastrpc {
namespace {

using test::Must;

TEST(DeviceSessionTest, MakesItsRequestsInTheOrderThatFastRpcNeeds) {
  {
    const auto session = Must(Session::Open(Must(DeviceChoice::Parse("npu"))));
    EXPECT_FALSE(session->modelled());
    EXPECT_EQ(session->capabilities().arch, target::Arch::kV68);
    EXPECT_EQ(session->capabilities().vtcm_bytes, 8 << 20);

    const Handle handle = Must(Handle::Open(session, "file:///libx.so?entry"));
    Must(handle.RequestLatency(RPC_POLL_QOS, 100));
    const SharedBuffer buffer = Must(SharedBuffer::Allocate(session, 5000));
    EXPECT_ERROR(buffer.BeginCpuAccess(SharedBuffer::Access::kRead), "DMA_BUF_IOCTL_SYNC failed");
    EXPECT_ERROR(session->Check(handle.Invoke(0x02000000, nullptr), "running"),
                 "running on npu: FastRPC error 0x68 (AEE_ECONNRESET): the DSP restarted");
  }
  EXPECT_EQ(RecordedCalls(), R"(session request 2: 3 1
session request 1: 3 -1 262144
open file:///libx.so?entry&_dom=cdsp
request 1 on 7: 3 100
allocate 8192 from heap 25 with flags 1
map 8192 bytes of -2 at 0 in domain 3 with flags 2
invoke 0x2000000 on 7
unmap 8192 bytes of -2 in domain 3
free
close 7
)");
}

}  // namespace
}  // namespace hexkiln::fastrpc
