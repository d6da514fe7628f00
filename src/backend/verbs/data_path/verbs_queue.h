#pragma once

#include <infiniband/verbs.h>

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "backend/verbs/data_path/failures.h"
#include "backend/verbs/data_path/fast_send_queues.h"
#include "backend/verbs/data_path/message_length.h"
#include "backend/verbs/data_path/verbs_send_queue.h"
#include "backend/verbs/setup/qp_set.h"
#include "engine/queue.h"

namespace perftest {

// The engine's `Queue` on a set of verbs QPs. Posting and polling dispatch through the verbs
// context, so this one data path serves adapters and the built-in devices alike.
class VerbsQueue : boost::noncopyable {
 public:
  struct Send : VerbsSendQueue {
    Send(const VerbsQueue& queue, std::uint32_t qp, const MessageShape& shape)
        : VerbsSendQueue(queue.qp_set().qps[qp], shape, queue.posting()) {}
  };

  static constexpr bool target_needs_progress = false;

  VerbsQueue(const QpSet& qp_set, const StreamPlan& plan);

  [[nodiscard]] const QpSet& qp_set() const { return *qp_set_; }
  [[nodiscard]] const PostingRules& posting() const { return posting_; }
  [[nodiscard]] std::span<const QpBuffers> buffers() const { return buffers_; }
  void begin_round(const MessageShape& shape);

  auto with_fast_send_queue(const MessageShape& shape, const auto& use) const {
    return perftest::with_fast_send_queue<Send>(shape, posting_, use);
  }

  [[gnu::always_inline]] void post_recv(std::uint32_t qp, std::span<const RecvSlot> slots) {
    if (slots.size() != 1) {
      post_recv_list(qp, slots);
      return;
    }
    const QpContext& context = qps_[qp];
    ibv_sge sge = sge_for(context, slots.front());
    ibv_recv_wr wr{.wr_id = slots.front().id, .sg_list = &sge, .num_sge = 1};
    submit(context, wr);
  }

  [[gnu::always_inline]] std::uint32_t poll_send(std::uint32_t most, const auto& take) {
    return poll(sends_, most, [&](const ibv_wc& wc) { take(SendDone{wc.wr_id}); });
  }

  [[gnu::always_inline]] std::uint32_t poll_recv(std::uint32_t most, const auto& take) {
    return poll(receives_, most, [&](const ibv_wc& wc) {
      if (wc.byte_len != known_byte_len_) [[unlikely]]
        learn_length(wc);
      take(RecvDone{.id = wc.wr_id, .bytes = known_bytes_, .immediate = be32toh(wc.imm_data)});
    });
  }

  // For a caller that reads the completions itself. They are valid until the next poll.
  [[gnu::always_inline]] std::span<const ibv_wc> poll_recv_unchecked(std::uint32_t most) {
    const int count = receives_.poll(receives_.cq, static_cast<int>(most), receives_.wcs.data());
    if (count < 0) fail_poll();
    return {receives_.wcs.data(), static_cast<std::size_t>(count)};
  }
  void check_receive(const ibv_wc& wc) const {
    if (wc.status != IBV_WC_SUCCESS) [[unlikely]]
      fail(wc, false);
  }

  void write_counter(std::uint32_t qp, std::uint64_t id, const std::uint32_t* from,
                     std::uint32_t counter) const;
  [[nodiscard]] double completion_age() const { return timestamps_->age(); }
  void sleep(int descriptor, Duration longest);
  static void progress() {}

 private:
  struct CompletionQueue {
    ibv_cq* cq = nullptr;
    decltype(ibv_context_ops::poll_cq) poll = nullptr;  // This is what ibv_poll_cq would call.
    std::vector<ibv_wc> wcs;
  };

  [[gnu::always_inline]] std::uint32_t poll(CompletionQueue& queue, std::uint32_t most,
                                            const auto& take) const {
    ibv_wc* const wcs = queue.wcs.data();
    const int count = queue.poll(queue.cq, static_cast<int>(most), wcs);
    if (count <= 0) {
      if (count < 0) fail_poll();
      return 0;
    }
    const ibv_wc* wc = wcs;
    for (const ibv_wc* const end = wcs + (most == 1 ? 1 : count); wc != end; ++wc) {
      if (wc->status != IBV_WC_SUCCESS) [[unlikely]]
        fail(*wc, &queue == &sends_);
      take(*wc);
    }
    return most == 1 ? 1 : static_cast<std::uint32_t>(count);
  }

  // A UD receive starts with room for the GRH, which the engine does not see.
  [[nodiscard]] ibv_sge sge_for(const QpContext& context, const RecvSlot& slot) const {
    return {
        .addr = slot.address - grh_bytes_, .length = slot.bytes + grh_bytes_, .lkey = context.lkey};
  }
  void submit(const QpContext& context, ibv_recv_wr& first) const {
    ibv_recv_wr* bad_wr = nullptr;
    check_posted(srq_ != nullptr ? ibv_post_srq_recv(srq_, &first, &bad_wr)
                                 : ibv_post_recv(context.qp, &first, &bad_wr));
  }
  void post_recv_list(std::uint32_t qp, std::span<const RecvSlot> slots);
  void learn_length(const ibv_wc& wc);
  [[noreturn, gnu::cold]] void fail(const ibv_wc& wc, bool is_send) const;

  CompletionQueue sends_;
  CompletionQueue receives_;
  const QpSet* qp_set_;
  const QpContext* qps_;
  ibv_srq* srq_;
  std::uint32_t grh_bytes_;
  PostingRules posting_;
  std::vector<QpBuffers> buffers_;
  // With --timestamps adapter, only the timestamped CQ is polled through this object, so other
  // polls cost nothing extra.
  std::unique_ptr<CompletionTimestamps> timestamps_;
  ibv_cq* timestamped_cq_ = nullptr;
  ibv_cq timestamp_proxy_{.cq_context = this};
  std::vector<ibv_recv_wr> recv_wrs_;
  std::vector<ibv_sge> recv_sges_;

  MessageLength length_;
  bool checks_immediate_;
  std::uint32_t expected_bytes_ = 0;
  // A completion with this byte_len brings a message of `known_bytes_`.
  std::uint32_t known_byte_len_ = 0;
  std::uint32_t known_bytes_ = 0;
};

}  // namespace perftest
