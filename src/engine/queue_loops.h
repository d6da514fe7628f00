#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "engine/latency/exchanges.h"
#include "engine/latency/ping_pong_loop.h"
#include "engine/latency/qp_requests.h"
#include "engine/latency/responder.h"
#include "engine/loop_source.h"
#include "engine/stream/plain_payload.h"
#include "engine/stream/qp_receiver.h"
#include "engine/stream/qp_transmitter.h"
#include "engine/stream/stream_loop.h"

namespace perftest {

// Gives every loop to a back end that has a `Queue`. Instantiate it in one file of that back end.
template <Queue Q>
class QueueLoops final : public LoopSource {
 public:
  // The arguments are those of the queue's constructor.
  template <class... Arguments>
  explicit QueueLoops(Arguments&&... arguments) : queue_(std::forward<Arguments>(arguments)...) {
    if constexpr (requires { &Q::write_counter; })
      if (queue_.buffers().front().counters != nullptr)
        link_.emplace(queue_.buffers(), std::bind_front(&Q::write_counter, &queue_),
                      [this](CounterLink& link) {
                        queue_.poll_send(16, [&](SendDone done) {
                          if (CounterLink::is_own(done.id)) link.completed(done.id);
                        });
                      });
  }

  [[nodiscard]] Q& queue() { return queue_; }
  void sleep(int descriptor, Duration longest) override { queue_.sleep(descriptor, longest); }

  [[nodiscard]] std::unique_ptr<Loop> make_loop(const LoopContext& context,
                                                const StreamConfig& config) override {
    queue_.begin_round(config.message);
    if (config.loop == LoopKind::request && config.verifies && config.role.passive())
      fill_for_requests(config, queue_.buffers());
    // A stream with no halves is also the loop of a side that takes no part.
    if (config.loop == LoopKind::stream || config.role.passive())
      return std::make_unique<StreamLoop>(context, config, stream_parts(context, config));
    if (config.loop == LoopKind::ping_pong) return ping_pong(context, config);
    if (!config.role.leads)
      return std::make_unique<Responder<Q>>(queue_, pool_for(config), context, config);
    return std::make_unique<RequestLoop>(
        context, config,
        std::make_unique<QpRequests<Q>>(queue_, pool_for(config), context, config));
  }

 private:
  [[nodiscard]] ReceivePool<Q>* pool_for(const StreamConfig& config) {
    return config.role.receives ? &pool_ : nullptr;
  }

  [[nodiscard]] std::unique_ptr<Loop> ping_pong(const LoopContext& context,
                                                const StreamConfig& config) {
    ExchangeQueue<Q> owner{&queue_, pool_for(config)};
    const auto loop_of = [&]<class E>(std::type_identity<E>) -> std::unique_ptr<Loop> {
      return std::make_unique<PingPongLoop<E>>(owner, context, config);
    };
    if (config.walks_buffer)
      return loop_of(std::type_identity<ReadOrAtomic<Q, typename Q::Send, true>>());
    if constexpr (requires { typename Q::Pings; })
      if (config.reliable && config.receive.list == 1 &&
          queue_.can_play_short_pings(config.message))
        return loop_of(std::type_identity<ShortPingPong<Q, typename Q::Pings>>());
    return with_send_queue_type(
        queue_, config.message, [&]<class S>(std::type_identity<S>) -> std::unique_ptr<Loop> {
          if constexpr (can_post<S>(Operation::send) || can_post<S>(Operation::write))
            if (config.role.receives) return loop_of(std::type_identity<SendPingPong<Q, S>>());
          if constexpr (can_post<S>(Operation::write))
            if (config.message.operation == Operation::write)
              return loop_of(std::type_identity<WritePingPong<Q, S>>());
          if constexpr (can_post<S>(Operation::read) || can_post<S>(Operation::fetch_add) ||
                        can_post<S>(Operation::compare_swap))
            return loop_of(std::type_identity<ReadOrAtomic<Q, S>>());
          return nullptr;
        });
  }

  // A fast send queue may say that it has one operation, which spares compiling loops for others.
  template <class S>
  [[nodiscard]] static constexpr bool can_post(Operation operation) {
    if constexpr (requires { S::operation; })
      return S::operation == operation;
    else
      return true;
  }

  [[nodiscard]] StreamParts stream_parts(const LoopContext& context, const StreamConfig& config) {
    const std::span<const QpBuffers> buffers = queue_.buffers();
    StreamParts parts;
    if (config.flow_control == FlowControl::receive_counters ||
        config.flow_control == FlowControl::verify_counters)
      parts.link = &link_.value();
    if (config.flow_control == FlowControl::receive_counters)
      parts.receive_credits = std::make_unique<ReceiveCredits>(
          *parts.link, buffers.size(), config.receive.depth, config.peer_receive_depth);
    if (config.verifies && config.loop == LoopKind::stream) {
      parts.verify_credits =
          std::make_unique<VerifyCredits>(context, config, buffers.size(), parts.link);
      if (config.role.sends)
        parts.send_verifier =
            std::make_unique<SendVerifier>(config, buffers, *parts.verify_credits);
      if (config.role.checks)
        parts.receive_verifier =
            std::make_unique<ReceiveVerifier>(context, config, buffers, *parts.verify_credits);
    }
    if (config.role.sends) parts.sender = sender(context, config, parts);

    const bool is_target = config.bidirectional || !config.role.sends;
    if (config.role.receives || config.role.checks || (Q::target_needs_progress && is_target))
      parts.receiver = std::make_unique<QpReceiver<Q>>(
          queue_, context, config,
          typename QpReceiver<Q>::Parts{pool_for(config), parts.link, parts.receive_credits.get(),
                                        parts.receive_verifier.get()});
    if (config.watches_writes)
      parts.confirmation = std::make_unique<WriteConfirmation>(
          context, config, buffers,
          [this, stop = context.stop](std::uint32_t bytes) { write_on_every_qp(bytes, *stop); });
    return parts;
  }

  [[nodiscard]] std::unique_ptr<Sender> sender(const LoopContext& context,
                                               const StreamConfig& config,
                                               const StreamParts& parts) {
    std::unique_ptr<SendPayload> payload;
    if (parts.send_verifier)
      payload = std::make_unique<VerifiedPayload<Q>>(queue_, config, *parts.send_verifier);
    else
      payload =
          with_send_queue_type(queue_, config.message,
                               [&]<class S>(std::type_identity<S>) -> std::unique_ptr<SendPayload> {
                                 return std::make_unique<PlainPayload<S>>(queue_, config);
                               });
    return std::make_unique<Sender>(
        context, config, config.iterations * queue_.buffers().size(),
        std::make_unique<QpTransmitter<Q>>(
            queue_, config, std::move(payload),
            QpCredits{parts.link, parts.receive_credits.get(), parts.send_verifier.get()}));
  }

  void write_on_every_qp(std::uint32_t bytes, const Stop& stop) {
    std::size_t in_flight = 0;
    const auto poll = [&] {
      stop.throw_if_raised();
      in_flight -= queue_.poll_send(16, [](SendDone /*done*/) {});
    };
    for (std::uint32_t qp = 0; qp < queue_.buffers().size(); ++qp, ++in_flight) {
      const QpBuffers& buffers = queue_.buffers()[qp];
      typename Q::Send send_queue(queue_, qp, {.operation = Operation::write, .bytes = bytes});
      send_queue.set_signalled(true);
      while (
          !post_one(send_queue, {.local = buffers.send, .remote = buffers.remote, .bytes = bytes}))
        poll();
    }
    while (in_flight != 0) poll();  // NOLINT(bugprone-infinite-loop): `poll` lowers it.
  }

  Q queue_;
  ReceivePool<Q> pool_{queue_};
  std::optional<CounterLink> link_;
};

}  // namespace perftest
