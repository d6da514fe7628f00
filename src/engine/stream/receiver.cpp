#include "engine/stream/receiver.h"

namespace perftest {

Receiver::Receiver(const LoopContext& context, const StreamConfig& config)
    : context_(context),
      config_(config),
      meter_(context.clock->rate(), config.timing),
      running_(context.clock->rate()),
      ends_by_own_clock_(config.role.peer != PeerKind::perftest_ng || config.endless),
      reporter_(ArrivalReporter::of(context, config)) {}

Ticks Receiver::wake_at(Ticks now) const {
  const bool gives_credits = (reporter_ && config_.receive.credits != no_limit) ||
                             config_.flow_control == FlowControl::verify_reports ||
                             config_.flow_control == FlowControl::verify_counters;
  return gives_credits ? now + context_.clock->rate().ticks(WaitPolicy::credit_interval)
                       : Ticks::never();
}

}  // namespace perftest
