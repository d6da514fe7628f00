#include "backend/frames/frame_loops.h"

#include "backend/frames/ping_responder.h"
#include "backend/frames/pinger.h"
#include "engine/latency/ping_pong_loop.h"

namespace perftest {
namespace {

class FrameLoops final : public LoopSource {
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

 private:
  FramePort port_;
};

}  // namespace

std::unique_ptr<LoopSource> frame_loops(const QpSet& qp_set, const StreamPlan& plan,
                                        TickRate rate) {
  return std::make_unique<FrameLoops>(qp_set, plan, rate);
}

}  // namespace perftest
