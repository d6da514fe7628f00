#include "backend/frames/frame_loops.h"

#include <deque>
#include <span>

#include "unit/engine/two_ends.h"
#include "unit/frames.h"

namespace perftest {
namespace {

// Raw packet QPs over a `FakeQueue`. The frame queues post and poll through the verbs context.
class FakeRawDevice final : public Device, public RawPort {
 public:
  FakeRawDevice(FakeLink& link, const StreamPlan& plan) : queue_(link, plan.role.side) {
    context_.ops.post_send = post_send;
    context_.ops.post_recv = post_recv;
    context_.ops.poll_cq = poll_cq;
    for (const QpBuffers& buffers : queue_.buffers()) {
      const auto number = static_cast<std::uint32_t>(qps_.size());
      qps_.push_back({.context = &context_, .qp_context = this, .qp_num = number});
      qp_set.qps.push_back(
          {.qp = &qps_.back(), .send_buf = buffers.send, .recv_buf = buffers.recv});
    }
    qp_set.device = this;
    qp_set.send_cq = &send_cq_;
    qp_set.recv_cq = &recv_cq_;
  }

  QpSet qp_set;

  [[nodiscard]] DeviceIdentity identity() const override { return {.name = "fake0"}; }
  [[nodiscard]] ibv_port_attr port(std::uint8_t /*number*/) const override {
    return {.state = IBV_PORT_ACTIVE};
  }
  [[nodiscard]] RawPort* raw() override { return this; }
  ibv_flow* create_flow(ibv_qp* /*qp*/, ibv_flow_attr& /*rule*/) override { return &flow_; }

  // The loops call none of these.
  [[nodiscard]] ibv_device_attr attributes() const override { return {}; }
  [[nodiscard]] std::vector<ibv_gid_entry> gids(std::uint8_t /*port*/) const override { return {}; }
  ibv_pd* create_pd() override { return nullptr; }
  ibv_mr* register_memory(ibv_pd* /*pd*/, Memory /*memory*/, unsigned /*access*/) override {
    return nullptr;
  }
  ibv_comp_channel* create_channel() override { return nullptr; }
  ibv_cq* create_cq(std::uint32_t /*entries*/, ibv_comp_channel* /*channel*/,
                    CqOptions /*options*/) override {
    return nullptr;
  }
  ibv_srq* create_srq(ibv_pd* /*pd*/, ibv_srq_init_attr& /*attributes*/) override {
    return nullptr;
  }
  ibv_qp* create_qp(ibv_qp_init_attr_ex& /*attributes*/) override { return nullptr; }
  ibv_ah* create_ah(ibv_pd* /*pd*/, ibv_ah_attr& /*attributes*/) override { return nullptr; }
  ibv_qp_ex* qp_ex_of(ibv_qp* /*qp*/) override { return nullptr; }
  int modify(ibv_qp* /*qp*/, ibv_qp_attr& /*attributes*/, int /*mask*/) override { return 0; }
  ibv_cq* take_event(ibv_comp_channel* /*channel*/) override { return nullptr; }
  void destroy(ibv_pd* /*pd*/) noexcept override {}
  void destroy(ibv_mr* /*mr*/) noexcept override {}
  void destroy(ibv_comp_channel* /*channel*/) noexcept override {}
  void destroy(ibv_cq* /*cq*/) noexcept override {}
  void destroy(ibv_srq* /*srq*/) noexcept override {}
  void destroy(ibv_qp* /*qp*/) noexcept override {}
  void destroy(ibv_ah* /*ah*/) noexcept override {}
  [[nodiscard]] std::optional<Interface> interface(std::uint8_t /*port*/) const override {
    return {};
  }
  [[nodiscard]] bool scatters_fcs() const override { return false; }
  void destroy_flow(ibv_flow* /*flow*/) noexcept override {}
  int attach(ibv_qp* /*qp*/, const ibv_gid& /*group*/) override { return 0; }
  void detach(ibv_qp* /*qp*/, const ibv_gid& /*group*/) noexcept override {}
  int limit_rate(ibv_qp* /*qp*/, ibv_qp_rate_limit_attr& /*limit*/) override { return 0; }

 private:
  static FakeRawDevice& of(void* context) { return *static_cast<FakeRawDevice*>(context); }

  static int post_send(ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** /*bad_wr*/) {
    FakeQueue::Send list(of(qp->qp_context).queue_, qp->qp_num, {.longest_list = 1024});
    for (; wr != nullptr; wr = wr->next) {
      list.set_id(wr->wr_id);
      list.set_signalled((wr->send_flags & IBV_SEND_SIGNALED) != 0);
      list.post({.local = wr->sg_list->addr, .bytes = wr->sg_list->length});
    }
    list.commit();
    return 0;
  }

  static int post_recv(ibv_qp* qp, ibv_recv_wr* wr, ibv_recv_wr** /*bad_wr*/) {
    for (; wr != nullptr; wr = wr->next) {
      const RecvSlot slot{wr->wr_id, wr->sg_list->addr, wr->sg_list->length};
      of(qp->qp_context).queue_.post_recv(qp->qp_num, {&slot, 1});
    }
    return 0;
  }

  static int poll_cq(ibv_cq* cq, int most, ibv_wc* wc) {
    FakeRawDevice& self = of(cq->cq_context);
    const auto limit = static_cast<std::uint32_t>(most);
    return static_cast<int>(
        cq == &self.send_cq_
            ? self.queue_.poll_send(limit, [&](SendDone done) { *wc++ = {.wr_id = done.id}; })
            : self.queue_.poll_recv(limit, [&](RecvDone done) {
                *wc++ = {.wr_id = done.id, .byte_len = done.bytes};
              }));
  }

  FakeQueue queue_;
  ibv_context context_{};
  ibv_cq send_cq_{.context = &context_, .cq_context = this};
  ibv_cq recv_cq_{.context = &context_, .cq_context = this};
  std::deque<ibv_qp> qps_;
  ibv_flow flow_{};
};

// The two ends have no control connection, so the tags must tell everything.
class FrameRounds : public TwoEnds {
 protected:
  void run_frames(const std::string& line, const std::string& client_only = {}) {
    link.per_message = 1us;
    plan(line + " --client" + udp_line() + client_only,
         line + " --server" + udp_line() + "-B 02:00:00:00:00:02 -E 02:00:00:00:00:01");
    run_with([this](const StreamPlan& own) {
      return frame_loops(devices_.emplace_back(link, own).qp_set, own, ScriptedTime::rate);
    });
  }

  static const FlowResult& flow_of(const End& end, std::uint32_t flow) {
    return *std::ranges::find(end.result().flows, flow, &FlowResult::flow);
  }

 private:
  std::deque<FakeRawDevice> devices_;
};

TEST_F(FrameRounds, CountAStreamsLossOnTheFlowThatHadIt) {
  set_fate(Side::client, Fate::dropped, [](std::uint64_t number) { return number % 400 == 2; });
  run_frames("raw_ethernet_bw --flows 4 -n 1200");
  EXPECT_EQ(server.result().lost, 3U);
  EXPECT_EQ(flow_of(server, 2).count.lost, 3U);
  EXPECT_EQ(flow_of(server, 1).health, Health::good);
  EXPECT_EQ(flow_of(client, 2).health, Health::unconfirmed);
  EXPECT_THAT(server.failure, HasSubstr("lost"));
}

// Most of these frames take the receiver's short path, which must see the same as the long one.
TEST_F(FrameRounds, CountLossAndCopiesAmongRunsOfFrames) {
  link.fate = [](Side, std::uint64_t number) {
    if (number % 500 == 101) return Fate::dropped;
    return number % 1000 == 302 ? Fate::duplicated : Fate::delivered;
  };
  run_frames("raw_ethernet_bw --flows 4 -l 32 -n 3200 -s 64");
  EXPECT_EQ(server.result().messages, 3193U);
  EXPECT_EQ(flow_of(server, 1).count.lost, 7U);
  EXPECT_EQ(flow_of(server, 2).count.duplicated, 3U);
  EXPECT_EQ(flow_of(server, 3).count.messages, 800U);
}

TEST_F(FrameRounds, CountLossAmongRunsOfOneFlow) {
  set_fate(Side::client, Fate::dropped, [](std::uint64_t number) { return number % 500 == 101; });
  run_frames("raw_ethernet_bw -l 32 -n 3200 -s 64");
  EXPECT_EQ(server.result().messages, 3193U);
  EXPECT_EQ(server.result().lost, 7U);
}

TEST_F(FrameRounds, LeaveAWarmUpOutOfAStream) {
  run_frames("raw_ethernet_bw -n 500 --warm-up 100 -s 64");
  EXPECT_EQ(sender().posted.size(), 600U);
  EXPECT_EQ(client.result().messages, 500U);
  EXPECT_EQ(server.result().messages, 500U);
}

TEST_F(FrameRounds, JudgeEachFlowInBothDirections) {
  set_fate(Side::server, Fate::dropped, [](std::uint64_t number) { return number % 3 == 1; });
  run_frames("raw_ethernet_bw -b --flows 3 -n 600");
  EXPECT_EQ(flow_of(client, 1).health, Health::dead);
  EXPECT_EQ(flow_of(client, 0).health, Health::unconfirmed);
  EXPECT_THAT(client.failure, testing::Not(testing::IsEmpty()));
}

TEST_F(FrameRounds, HaveARowForEachSize) {
  run_frames("raw_ethernet_lat --sizes 64,200,1000 -n 20");
  EXPECT_EQ(client.failure + server.failure, "");
  ASSERT_EQ(server.results.size(), 3U);
  EXPECT_EQ(sender().posted.at(20).second.op.bytes, 196U);
  EXPECT_EQ(receiver().posted.back().second.op.bytes, 996U);
}

TEST_F(FrameRounds, TimeEachRequestOfABurstFromItsLastFrame) {
  run_frames("raw_ethernet_burst_lat --reply_every 4 --burst_size 16 -n 160 --warm-up 16");
  EXPECT_EQ(client.failure + server.failure, "");
  EXPECT_EQ(receiver().posted.size(), 44U);
  EXPECT_EQ(client.result().messages, 160U);
  EXPECT_EQ(client.result().latency.value().samples.count(), 40U);
}

TEST_F(FrameRounds, ChargeALostRequestUnderLoadToItsFlow) {
  set_fate(Side::server, Fate::dropped, 51);
  run_frames("raw_ethernet_lat --load 10k --flows 2 -n 100 --warm-up 10");
  EXPECT_EQ(client.result().lost, 1U);
  EXPECT_EQ(flow_of(client, 1).count.lost, 1U);
  EXPECT_EQ(server.result().messages, 100U);
}

TEST_F(FrameRounds, AreVerifiedByAServerThatWasNotToldTo) {
  set_fate(Side::client, Fate::corrupted, 77);
  run_frames("raw_ethernet_bw -n 100 --flows 2", "--verify");
  EXPECT_THAT(server.failure, HasSubstr("--verify failed on frame 77 of flow 1"));
}

TEST_F(FrameRounds, AreVerifiedOnTheWayBackToo) {
  set_fate(Side::server, Fate::corrupted, 7);
  run_frames("raw_ethernet_lat -n 10", "--verify");
  EXPECT_THAT(client.failure, HasSubstr("--verify failed on frame 7"));
}

}  // namespace
}  // namespace perftest
