#include "backend/frames/frame_loops.h"

#include "backend/frames/ping_responder.h"
#include "backend/frames/pinger.h"
#include "backend/verbs/setup/address_probe.h"
#include "engine/latency/ping_pong_loop.h"

namespace perftest {
namespace {

class FrameLoops final : public LoopSource, public ProbeTransport {
 public:
  FrameLoops(const QpSet& qp_set, const StreamPlan& plan, TickRate rate)
      : port_(qp_set, plan, rate) {}

  std::unique_ptr<Loop> make_loop(const LoopContext& context, const StreamConfig& config) override {
    port_.begin_round(context, config);
    if (config.loop == LoopKind::rule_creation) return rule_creation(port_, context, config);
    if (config.loop == LoopKind::stream) return frame_stream(port_, context, config);
    if (config.role.leads && config.loop == LoopKind::request)
      return std::make_unique<RequestLoop>(context, config, frame_requests(port_, context, config));
    if (config.role.leads) return std::make_unique<PingPongLoop<Pinger>>(port_, context, config);
    if (!config.requests.load && !config.requests.burst)
      return std::make_unique<PingPongLoop<PingResponder>>(port_, context, config);
    // Many requests may come at once, so the receiver of a stream answers them. The client's tags
    // say when its round is over.
    StreamConfig untimed = config;
    untimed.timing.reset();
    return frame_stream(port_, context, untimed);
  }

  void sleep(int descriptor, Duration longest) override { port_.queue.sleep(descriptor, longest); }
  [[nodiscard]] std::optional<std::uint64_t> receive_room() const override {
    return port_.receive_room();
  }

  // A probe is an opening frame of a warm-up, which no loop counts. Each attempt takes another
  // flow, so that a dead one does not end the run.
  void send_secret(std::uint32_t /*qp_number*/, std::uint32_t attempt,
                   std::uint64_t secret) override {
    const std::uint32_t flows = port_.raw.flow_schedule.flows;
    port_.tx->send_alone(attempt % flows, {.sequence = secret,
                                           .flows = static_cast<std::uint16_t>(flows),
                                           .opening = true,
                                           .warm_up = true});
  }
  [[nodiscard]] std::uint32_t qp_number() const override { return 0; }
  [[nodiscard]] std::optional<std::uint64_t> take_secret() override {
    std::optional<std::uint64_t> secret;
    for (RecvDone done; port_.rx->poll_one(done); port_.rx->replace(done))
      if (const auto tag = port_.rx->peek(done).seen.tag; tag && tag->opening && tag->warm_up)
        secret = tag->sequence;
    return secret;
  }
  [[nodiscard]] const char* advice() const override {
    return "check that the interfaces of --ib-dev (-d) reach each other, and that no firewall "
           "drops the test's ports";
  }

 private:
  FramePort port_;
};

}  // namespace

std::unique_ptr<LoopSource> frame_loops(const QpSet& qp_set, const StreamPlan& plan,
                                        TickRate rate) {
  return std::make_unique<FrameLoops>(qp_set, plan, rate);
}

}  // namespace perftest
