// Where soft0 follows an adapter and Soft-RoCE does not, and what is soft0's own.

#include <bit>

#include "backend/verbs/devices/open.h"
#include "backend/verbs/devices/shm/directory.h"
#include "device/end.h"

namespace perftest {
namespace {

TEST(Soft0, ASendSlotIsFreeOnlyOnceACompletionHasBeenPolled) {
  auto [near, far] = Ends({});
  for (std::uint32_t posted = 1; posted < End::depth; ++posted)
    ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE, .flags = 0}), 0);
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE}), 0);
  EXPECT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE}), ENOMEM);
  EXPECT_EQ(near.completion().status, IBV_WC_SUCCESS);
  EXPECT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE}), 0);
}

TEST(Soft0, AWrongLocalKeyIsAProtectionError) {
  auto [near, far] = Ends({});
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE, .lkey_error = 0x55}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_LOC_PROT_ERR);
}

TEST(Soft0, ATransportRefusesVerbsThatItLacks) {
  EXPECT_EQ(Ends({.type = IBV_QPT_UC}).near.post({.opcode = IBV_WR_RDMA_READ}), EINVAL);
  EXPECT_EQ(Ends({.type = IBV_QPT_UD}).near.post({.opcode = IBV_WR_RDMA_WRITE}), EINVAL);
}

TEST(Soft0, NothingIsSentBeforeTheQpIsReady) { EXPECT_EQ(End("soft0", {}).post({}), EINVAL); }

TEST(Soft0, ADatagramAboveTheMtuIsALengthError) {
  auto [near, far] = Ends({.type = IBV_QPT_UD});
  ASSERT_EQ(near.post({.bytes = 4097}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_LOC_LEN_ERR);
}

TEST(Soft0, AReceiveTooShortGivesTheSpecificationsStatuses) {
  auto [near, far] = Ends({});
  ASSERT_EQ(far.post_receive(4), 0);
  ASSERT_EQ(near.post({}), 0);
  EXPECT_EQ(far.completion().status, IBV_WC_LOC_LEN_ERR);
  EXPECT_EQ(near.completion().status, IBV_WC_REM_INV_REQ_ERR);
}

TEST(Soft0, AnAddressWithoutTheTokenReachesNothing) {
  const auto device = open_device("soft0");
  const Handle<ibv_pd> pd(device->create_pd(), Release{device.get()});
  const auto real = std::bit_cast<shm::NodeAddress>(device->gids(1).front().gid);
  for (const shm::NodeAddress& address :
       {shm::NodeAddress{.token = real.token + 1, .process = real.process, .segment = real.segment},
        shm::NodeAddress{.token = real.token + 1, .process = real.process, .segment = 1}}) {
    ibv_ah_attr vector{
        .grh = {.dgid = std::bit_cast<ibv_gid>(address)}, .is_global = 1, .port_num = 1};
    EXPECT_EQ(device->create_ah(pd.get(), vector), nullptr);
    EXPECT_EQ(errno, EHOSTUNREACH);
  }
}

}  // namespace
}  // namespace perftest
