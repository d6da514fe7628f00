#include "loops/exchanges.h"
#include "loops/latency_loop.h"
#include "loops/traffic.h"

namespace perftest {
namespace {

template <class Poster>
using ExchangeFor = std::conditional_t<Poster::operation == Operation::send, SendPingPong<Poster>,
                                       std::conditional_t<Poster::operation == Operation::write,
                                                          WritePingPong<Poster>, Fetch<Poster>>>;

}  // namespace

std::unique_ptr<Traffic> latency_traffic(const Bench& bench, const Round& round) {
  return with_poster(
      round.message, [&]<class Poster>(std::type_identity<Poster>) -> std::unique_ptr<Traffic> {
        if constexpr (Poster::operation == Operation::write && Poster::takes_immediate)
          if (round.message.immediate)
            return std::make_unique<LatencyLoop<SendPingPong<Poster>>>(bench, round, *bench.clock,
                                                                       *bench.idle);
        return std::make_unique<LatencyLoop<ExchangeFor<Poster>>>(bench, round, *bench.clock,
                                                                  *bench.idle);
      });
}

}  // namespace perftest
