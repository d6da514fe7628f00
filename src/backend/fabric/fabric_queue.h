#pragma once

#include <array>
#include <span>
#include <vector>

#include "backend/fabric/fabric_send_queue.h"

namespace perftest {

// The engine's `Queue` on a set of connected endpoints.
class FabricQueue : boost::noncopyable {
 public:
  struct Send : FabricSendQueue {
    Send(FabricQueue& queue, std::uint32_t qp, const MessageShape& shape)
        : FabricSendQueue(*queue.set_, queue.credits_, qp, shape) {}
  };

  class Pings;

  static constexpr bool target_needs_progress = true;

  explicit FabricQueue(EndpointSet& set);

  [[nodiscard]] std::span<const QpBuffers> buffers() const { return set_->buffers(); }

  [[nodiscard]] bool can_play_short_pings(const MessageShape& shape) const {
    return receiving_ == Receiving::plain && Send::is_plain_inject(*set_, shape);
  }
  void begin_round(const MessageShape& shape) {
    message_bytes_ = shape.bytes;
    credits_.give_owed();
  }

  [[gnu::always_inline]] void post_recv(std::uint32_t qp, std::span<const RecvSlot> slots) {
    if (slots.size() != 1 || receiving_ != Receiving::plain) [[unlikely]] {
      post_recv_list(qp, slots);
      return;
    }
    const RecvSlot& slot = slots.front();
    const Endpoint& endpoint = endpoints_[qp];
    RequestPool& pool = set_->receives();
    Request& request = *pool.next();
    pool.take(request);
    request.slot = slot;
    if (const ssize_t code = fi_recv(endpoint.ep, pointer_to(slot.address), slot.bytes,
                                     endpoint.descriptor, FI_ADDR_UNSPEC, &request);
        code != 0) [[unlikely]]
      repeat_recv(code, qp, request);
  }

  [[gnu::always_inline]] std::uint32_t poll_send(std::uint32_t most, const auto& take) {
    std::uint32_t count = 0;
    EndpointSet& set = *set_;
    const std::span<const fi_cq_entry> entries = set.send_cq().take(most);
    if (entries.empty()) after_empty_send_poll();
    for (const fi_cq_entry& entry : entries) {
      Request& request = Request::of(entry.op_context);
      const std::uint64_t id = request.id;
      set.sends().give_back(request);
      if (id == unsignalled_id) continue;
      take(SendDone{id});
      ++count;
    }
    return count;
  }

  [[gnu::always_inline]] std::uint32_t poll_recv(std::uint32_t most, const auto& take) {
    if (receiving_ != Receiving::plain) [[unlikely]] {
      const std::span<const RecvDone> arrivals = poll_in_general(most);
      for (const RecvDone& done : arrivals) take(done);
      return static_cast<std::uint32_t>(arrivals.size());
    }
    const std::span<const fi_cq_data_entry> entries = set_->recv_cq().take(most);
    if (entries.empty()) after_empty_poll(set_->send_cq());
    for (const fi_cq_data_entry& entry : entries) {
      Request& request = Request::of(entry.op_context);
      set_->receives().give_back(request);
      take(RecvDone{.id = request.slot.id,
                    .bytes = static_cast<std::uint32_t>(entry.len),
                    .immediate = static_cast<std::uint32_t>(entry.data)});
    }
    return static_cast<std::uint32_t>(entries.size());
  }

  void sleep(int descriptor, Duration longest);
  void progress() {
    set_->recv_cq().progress();
    after_empty_poll(set_->send_cq());
  }

 private:
  enum class Receiving : std::uint8_t {
    plain,
    general,   // The receives are tagged, have a header, are consumed by writes, or need flow
               // control.
    unposted,  // A write with remote CQ data consumes no receive, so only the ids are kept.
  };

  // With most providers, reading one CQ moves the whole endpoint on, and a second read would only
  // delay the next poll. But the manual does not promise that.
  [[gnu::always_inline]] void after_empty_poll(auto& other_cq) {
    if (--polls_to_other_cq_ != 0) [[likely]]
      return;
    polls_to_other_cq_ =
        set_->quirks().progresses_cqs_apart || set_->plan().queues.events ? 1 : 256;
    other_cq.progress();
  }

  void after_empty_send_poll();
  [[nodiscard]] static Receiving receiving_for(const EndpointSet& set);
  void post_recv_list(std::uint32_t qp, std::span<const RecvSlot> slots);
  [[nodiscard]] ssize_t try_recv(Request& request, bool has_more);
  [[gnu::cold]] void repeat_recv(ssize_t code, std::uint32_t qp, Request& request);
  [[nodiscard]] std::span<const RecvDone> poll_in_general(std::uint32_t most);

  EndpointSet* set_;
  const Endpoint* endpoints_;
  SendCredits credits_;
  Receiving receiving_;
  bool is_write_;
  std::uint32_t message_bytes_ = 0;
  std::uint32_t polls_to_other_cq_ = 1;
  std::vector<std::uint64_t> unposted_;
  std::vector<RecvDone> arrivals_;
  std::array<int, 2> wait_descriptors_{-1, -1};
};

// The engine's `ShortPings`: injected sends on the first endpoint, and its plain receives.
class FabricQueue::Pings {
 public:
  Pings(FabricQueue& queue, const MessageShape& shape)
      : endpoint_(*queue.endpoints_),
        cq_(&queue.set_->recv_cq().cq()),
        source_(pointer_to(queue.buffers().front().send)),
        bytes_(shape.bytes),
        queue_(&queue) {}

  [[gnu::always_inline]] bool post() {
    const ssize_t code = fi_inject(endpoint_.ep, source_, bytes_, endpoint_.peer);
    if (code == 0) [[likely]]
      return true;
    take_refusal(*queue_->set_, code);
    return false;
  }

  [[nodiscard, gnu::always_inline]] bool has_arrival() {
    const ssize_t count = fi_cq_read(cq_, &arrival_, 1);
    return count == 1 || look_further(count);
  }

  [[nodiscard]] std::uint32_t arrived_bytes() const {
    return static_cast<std::uint32_t>(arrival_.len);
  }

  [[gnu::always_inline, gnu::flatten]] void renew_receive() {
    Request& request = Request::of(arrival_.op_context);
    if (const ssize_t code =
            fi_recv(endpoint_.ep, pointer_to(request.slot.address), request.slot.bytes,
                    endpoint_.descriptor, FI_ADDR_UNSPEC, &request);
        code != 0) [[unlikely]]
      queue_->repeat_recv(code, 0, Request::of(arrival_.op_context));
  }

  void drop_receive() { queue_->set_->receives().give_back(Request::of(arrival_.op_context)); }

 private:
  // The one message that can be on its way may have been read already, for the sake of progress.
  [[nodiscard]] bool look_further(ssize_t code);

  Endpoint endpoint_;
  fid_cq* cq_;
  const void* source_;
  std::size_t bytes_;
  fi_cq_data_entry arrival_{};
  FabricQueue* queue_;
};

static_assert(Queue<FabricQueue> && ShortPings<FabricQueue::Pings>);

}  // namespace perftest
