#include "loops/exchanges.h"
#include "loops/latency_loop.h"
#include "loops/traffic.h"

namespace perftest {
namespace {

template <class Poster>
using ExchangeFor =
    std::conditional_t<Poster::operation == Operation::send, SendPingPong<Poster>,
                       std::conditional_t<Poster::operation == Operation::write,
                                          WritePingPong<Poster>, ReadOrAtomic<Poster>>>;

}  // namespace

std::unique_ptr<Loop> latency_traffic(const LoopContext& context, const StreamConfig& round) {
  return with_poster(
      round.message, [&]<class Poster>(std::type_identity<Poster>) -> std::unique_ptr<Loop> {
        if constexpr (Poster::operation == Operation::write && Poster::takes_immediate)
          if (round.message.immediate)
            return std::make_unique<LatencyLoop<SendPingPong<Poster>>>(
                context, round, *context.clock, *context.idle);
        return std::make_unique<LatencyLoop<ExchangeFor<Poster>>>(context, round, *context.clock,
                                                                  *context.idle);
      });
}

}  // namespace perftest
