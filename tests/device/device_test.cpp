// What any device must do. These run on soft0 and, in the rig, on Soft-RoCE.

#include <algorithm>

#include "device/end.h"

namespace perftest {
namespace {

using testing::AnyOf;

class AnyDevice : public testing::TestWithParam<Shape> {
 protected:
  static Shape shape(ibv_qp_type type = IBV_QPT_RC) {
    Shape shape = GetParam();
    shape.type = type;
    return shape;
  }
};

INSTANTIATE_TEST_SUITE_P(, AnyDevice,
                         testing::Values(Shape{}, Shape{.qp_ex = true}, Shape{.shareable = false}),
                         [](const auto& instance) {
                           if (!instance.param.shareable) return "PrivateMemory";
                           return instance.param.qp_ex ? "Builder" : "PostSend";
                         });

// Whether just these bytes of the sender's have arrived, at that offset.
bool holds(const End& receiver, std::size_t offset, const End& sender, std::size_t count) {
  const auto bytes = receiver.bytes();
  return std::ranges::equal(bytes.subspan(offset, count), sender.bytes().first(count)) &&
         bytes[offset + count] == 0;
}

TEST_P(AnyDevice, ASendMovesItsBytes) {
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
    auto [near, far] = Ends(shape(type));
    const std::uint32_t header = type == IBV_QPT_UD ? 40 : 0;
    ASSERT_EQ(far.post_receive(2000, 22), 0);
    ASSERT_EQ(near.post({.bytes = 1001, .id = 11}), 0);

    const ibv_wc sent = near.completion();
    EXPECT_EQ(std::tuple(sent.status, sent.opcode, sent.wr_id),
              std::tuple(IBV_WC_SUCCESS, IBV_WC_SEND, 11U));
    const ibv_wc received = far.completion();
    EXPECT_EQ(std::tuple(received.status, received.opcode, received.wr_id, received.byte_len,
                         received.qp_num),
              std::tuple(IBV_WC_SUCCESS, IBV_WC_RECV, 22U, header + 1001, far.qp_number()));
    EXPECT_TRUE(holds(far, header, near, 1001));
  }
}

TEST_P(AnyDevice, AWriteAndAReadMoveTheirBytesWithNoCompletionAtTheTarget) {
  auto [near, far] = Ends(shape());
  constexpr std::uint32_t bytes = 300'001;
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE, .bytes = bytes, .remote_offset = 3}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_SUCCESS);
  EXPECT_TRUE(holds(far, 3, near, bytes));

  ASSERT_EQ(
      near.post(
          {.opcode = IBV_WR_RDMA_READ, .bytes = bytes, .offset = 500'000, .remote_offset = 3}),
      0);
  EXPECT_EQ(near.completion().opcode, IBV_WC_RDMA_READ);
  EXPECT_TRUE(std::ranges::equal(near.bytes().subspan(500'000, bytes), near.bytes().first(bytes)));
  EXPECT_TRUE(far.stays_silent());
}

TEST_P(AnyDevice, AtomicsReturnTheOldValue) {
  auto [near, far] = Ends(shape());
  far.word() = 40;
  const auto apply = [&near = near, &far = far](const Work& work) {
    EXPECT_EQ(near.post(work), 0);
    EXPECT_EQ(near.completion().status, IBV_WC_SUCCESS);
    return std::pair<std::uint64_t, std::uint64_t>(near.word(), far.word());
  };
  EXPECT_THAT(apply({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD, .operand = 2}), testing::Pair(40, 42));
  EXPECT_THAT(apply({.opcode = IBV_WR_ATOMIC_CMP_AND_SWP, .operand = 1, .swap = 7}),
              testing::Pair(42, 42));
  EXPECT_THAT(apply({.opcode = IBV_WR_ATOMIC_CMP_AND_SWP, .operand = 42, .swap = 7}),
              testing::Pair(42, 7));
}

TEST_P(AnyDevice, ImmediateDataArrives) {
  auto [near, far] = Ends(shape());
  for (const ibv_wr_opcode opcode : {IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM}) {
    ASSERT_EQ(far.post_receive(64), 0);
    ASSERT_EQ(near.post({.opcode = opcode}), 0);
    const ibv_wc received = far.completion();
    EXPECT_EQ(received.opcode,
              opcode == IBV_WR_SEND_WITH_IMM ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
    EXPECT_NE(received.wc_flags & IBV_WC_WITH_IMM, 0U);
    EXPECT_EQ(received.imm_data, End::immediate);
  }
}

TEST_P(AnyDevice, InlineDataIsTakenAtThePostAndNeedsNoKey) {
  auto [near, far] = Ends(shape());
  const std::uint64_t posted = near.word();
  ASSERT_EQ(near.post({.flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE, .lkey_error = 0x55}), 0);
  near.word() = 0;
  ASSERT_EQ(far.post_receive(64), 0);
  EXPECT_EQ(far.completion().status, IBV_WC_SUCCESS);
  EXPECT_EQ(far.word(), posted);
  EXPECT_NE(near.post({.bytes = 2000, .flags = IBV_SEND_INLINE}), 0);
}

TEST_P(AnyDevice, OnlyASignalledRequestCompletes) {
  auto [near, far] = Ends(shape());
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE, .id = 1, .flags = 0}), 0);
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE, .id = 2}), 0);
  EXPECT_EQ(near.completion().wr_id, 2U);
  EXPECT_TRUE(near.stays_silent());
}

TEST_P(AnyDevice, AWrongRemoteKeyIsAnAccessErrorAndTheRestIsFlushed) {
  for (const ibv_wr_opcode opcode :
       {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD}) {
    auto [near, far] = Ends(shape());
    ASSERT_EQ(near.post_receive(8, 9), 0);
    ASSERT_EQ(near.post({.opcode = opcode, .flags = 0, .operand = 1, .rkey_error = 0x55}), 0);
    std::vector<std::pair<std::uint64_t, ibv_wc_status>> outcomes;
    for (const ibv_wc& done : {near.completion(), near.completion()})
      outcomes.emplace_back(done.wr_id, done.status);
    EXPECT_THAT(outcomes, testing::UnorderedElementsAre(testing::Pair(1, IBV_WC_REM_ACCESS_ERR),
                                                        testing::Pair(9, IBV_WC_WR_FLUSH_ERR)));
    EXPECT_EQ(far.word(), 0U);
  }
}

// Soft-RoCE gives the second status.
TEST_P(AnyDevice, AWrongLocalKeyIsALocalError) {
  auto [near, far] = Ends(shape());
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE, .lkey_error = 0x55}), 0);
  EXPECT_THAT(near.completion().status, AnyOf(IBV_WC_LOC_PROT_ERR, IBV_WC_LOC_QP_OP_ERR));
}

TEST_P(AnyDevice, OneByteOutOfBoundsIsAnAccessError) {
  auto [near, far] = Ends(shape());
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE, .remote_offset = End::buffer_bytes - 8}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_SUCCESS);
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE, .remote_offset = End::buffer_bytes - 7}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_REM_ACCESS_ERR);
}

TEST_P(AnyDevice, ARegionAllowsOnlyWhatItWasRegisteredFor) {
  Shape read_only = shape();
  read_only.mr_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ;
  auto [near, far] = Ends(read_only);
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_REM_ACCESS_ERR);
}

TEST_P(AnyDevice, AKeyDiesWithItsRegion) {
  auto [near, far] = Ends(shape());
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_SUCCESS);
  far.deregister();
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_REM_ACCESS_ERR);
}

TEST_P(AnyDevice, AMisalignedAtomicIsInvalid) {
  auto [near, far] = Ends(shape());
  // Soft-RoCE's ibv_post_send refuses it before it leaves.
  if (const int code = near.post({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD, .remote_offset = 4});
      code != 0)
    EXPECT_EQ(code, EINVAL);
  else
    EXPECT_EQ(near.completion().status, IBV_WC_REM_INV_REQ_ERR);
  EXPECT_EQ(far.word(), 0U);
}

TEST_P(AnyDevice, WithNoReceivePostedAReliableSendWaitsAndKeepsItsOrder) {
  auto [near, far] = Ends(shape());
  ASSERT_EQ(near.post({.bytes = 10}), 0);
  ASSERT_EQ(near.post({.bytes = 20}), 0);
  EXPECT_TRUE(near.stays_silent());
  // The sender is not polled again, so the device must retry by itself.
  for (const std::uint32_t bytes : {10U, 20U}) {
    ASSERT_EQ(far.post_receive(64), 0);
    EXPECT_EQ(far.completion().byte_len, bytes);
  }
}

TEST_P(AnyDevice, WithNoReceivePostedTheRetriesRunOut) {
  Shape impatient = shape();
  impatient.rnr_retries = 2;
  auto [near, far] = Ends(impatient);
  ASSERT_EQ(near.post({}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST_P(AnyDevice, WithNoReceivePostedAnUnreliableSendIsDropped) {
  for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
    auto [near, far] = Ends(shape(type));
    ASSERT_EQ(near.post({}), 0);
    EXPECT_EQ(near.completion().status, IBV_WC_SUCCESS);
    EXPECT_TRUE(far.stays_silent());
    ASSERT_EQ(far.post_receive(64), 0);
    EXPECT_TRUE(far.stays_silent());
  }
}

TEST_P(AnyDevice, ADatagramWithTheWrongKeyIsDropped) {
  auto [near, far] = Ends(shape(IBV_QPT_UD));
  ASSERT_EQ(far.post_receive(64), 0);
  ASSERT_EQ(near.post({.qkey_error = 1}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_SUCCESS);
  EXPECT_TRUE(far.stays_silent());
}

// rxe gives the second status of each pair, and the specification the first.
TEST_P(AnyDevice, AReceiveTooShortFailsAtBothEnds) {
  auto [near, far] = Ends(shape());
  ASSERT_EQ(far.post_receive(100), 0);
  ASSERT_EQ(near.post({.bytes = 101}), 0);
  EXPECT_THAT(far.completion().status, AnyOf(IBV_WC_LOC_LEN_ERR, IBV_WC_LOC_QP_OP_ERR));
  EXPECT_THAT(near.completion().status, AnyOf(IBV_WC_REM_INV_REQ_ERR, IBV_WC_REM_OP_ERR));
  EXPECT_EQ(far.bytes()[100], 0);
}

// A device may round a queue up, and rxe doubles these.
TEST_P(AnyDevice, AFullQueueRefusesMore) {
  auto [near, far] = Ends(shape());
  const auto fill = [](const auto& post) {
    std::uint32_t taken = 0;
    while (taken <= 4 * End::depth && post() == 0) ++taken;
    return taken;
  };
  const auto full = testing::AllOf(testing::Ge(End::depth), testing::Le(2 * End::depth));
  EXPECT_THAT(fill([&end = near] { return end.post({}); }), full);
  EXPECT_THAT(fill([&end = near] { return end.post_receive(8); }), full);
}

TEST_P(AnyDevice, TheErrorStateFlushesBothQueuesInOrder) {
  auto [near, far] = Ends(shape());
  for (const std::uint64_t id : {1U, 2U}) {
    ASSERT_EQ(near.post({.id = id}), 0);
    ASSERT_EQ(near.post_receive(8, 10 + id), 0);
  }
  near.move_to(IBV_QPS_ERR);
  std::vector<std::uint64_t> ids;
  while (ids.size() < 4) {
    const ibv_wc flushed = near.completion();
    ASSERT_EQ(flushed.status, IBV_WC_WR_FLUSH_ERR);
    ids.push_back(flushed.wr_id);
  }
  std::ranges::stable_sort(ids, {}, [](std::uint64_t id) { return id / 10; });
  EXPECT_THAT(ids, testing::ElementsAre(1, 2, 11, 12));
}

TEST_P(AnyDevice, APeerThatHasGoneExhaustsTheRetries) {
  auto [near, far] = Ends(shape());
  far.destroy_qp();
  ASSERT_EQ(near.post({.opcode = IBV_WR_RDMA_WRITE}), 0);
  EXPECT_EQ(near.completion().status, IBV_WC_RETRY_EXC_ERR);
}

TEST_P(AnyDevice, AStateCannotBeSkipped) {
  End end(device_names().own, shape());
  EXPECT_ANY_THROW(end.move_to(IBV_QPS_RTS));
}

TEST_P(AnyDevice, AnArmedQueueGivesOneEvent) {
  Shape sleeping = shape();
  sleeping.events = true;
  auto [near, far] = Ends(sleeping);
  ASSERT_EQ(far.post_receive(64), 0);
  ASSERT_EQ(far.post_receive(64), 0);
  far.arm();
  EXPECT_FALSE(far.takes_event(20));
  ASSERT_EQ(near.post({}), 0);
  EXPECT_TRUE(far.takes_event(10'000));
  ASSERT_EQ(near.post({}), 0);
  EXPECT_FALSE(far.takes_event(50));
}

TEST_P(AnyDevice, ASharedReceiveQueueServesInOrder) {
  Shape shared = shape();
  shared.srq = true;
  auto [near, far] = Ends(shared);
  for (const std::uint64_t id : {5U, 6U}) ASSERT_EQ(far.post_receive(64, id), 0);
  for (const std::uint64_t id : {5U, 6U}) {
    ASSERT_EQ(near.post({}), 0);
    EXPECT_EQ(far.completion().wr_id, id);
  }
}

}  // namespace
}  // namespace perftest
