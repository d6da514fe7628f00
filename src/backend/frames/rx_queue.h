#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/verbs/data_path/verbs_queue.h"
#include "packet/rx_filter.h"
#include "result/flows.h"
#include "util/mapping.h"

namespace perftest {

// A receive with its work request, which is built once. Its id is its address.
struct RxSlot {
  ibv_recv_wr wr{};
  ibv_sge sge{};
  ibv_qp* qp = nullptr;
  std::uint32_t qp_index = 0;

  [[nodiscard]] static RxSlot& with_id(std::uint64_t id) { return *pointer_to<RxSlot>(id); }
  [[nodiscard]] const std::uint8_t* frame() const { return pointer_to<std::uint8_t>(sge.addr); }
};

struct Arrival {
  ConstBytes frame;    // This is valid until its receive is replaced.
  std::uint32_t size;  // This counts the FCS.
  std::uint32_t qp_index;
  ClassifiedFrame seen;
};

// Keeps a receive posted for each frame that may come. It sorts out the frames that are not the
// peer's, checks that each of the others came by its rule, and checks any pattern that it carries.
class RxQueue {
 public:
  RxQueue(VerbsQueue& queue, const StreamPlan& plan);

  // For a round of --sizes.
  void expect_size(std::uint32_t bytes) { filter_.smallest_size = filter_.largest_size = bytes; }
  [[nodiscard]] const RxFilter& filter() const { return filter_; }
  // What a completion's length leaves out of a frame's size.
  [[nodiscard]] std::uint32_t unscattered_bytes() const { return scatters_fcs_ ? 0 : fcs_bytes; }

  // A poll that finds fewer frames than this has emptied the queue.
  [[nodiscard]] std::uint32_t batch() const { return batch_; }
  // The result is valid until the next poll. `checked` throws for a completion that failed.
  [[nodiscard]] std::span<const ibv_wc> poll() { return queue_->poll_recv_unchecked(batch_); }
  [[nodiscard]] RecvDone checked(const ibv_wc& completion) const {
    queue_->check_receive(completion);
    return {.id = completion.wr_id, .bytes = completion.byte_len};
  }
  [[nodiscard]] bool poll_one(RecvDone& arrival) {
    const std::span<const ibv_wc> polled = queue_->poll_recv_unchecked(1);
    if (!polled.empty()) arrival = checked(polled.front());
    return !polled.empty();
  }

  // It classifies the frame, and neither checks nor counts it.
  [[nodiscard]] Arrival peek(const RecvDone& done) const;
  // It throws if the frame fails --verify, or has reached the wrong QP.
  [[nodiscard]] Arrival open(const RecvDone& done);
  void replace(const RecvDone& done) { replace(RxSlot::with_id(done.id)); }
  void replace_all(std::span<const ibv_wc> completions);

  [[nodiscard]] Strays& strays() { return strays_; }
  [[nodiscard]] bool has_seen_patterns() const { return has_seen_patterns_; }
  // These two tell where the flow's latest frame came, and on which CPU this queue was polled.
  [[nodiscard]] std::uint32_t qp_index_of(std::uint32_t flow) const { return qp_of_flow_[flow]; }
  [[nodiscard]] std::optional<std::uint32_t> cpu() const { return cpu_; }
  void begin_round() { cpu_.reset(); }

 private:
  struct List {
    RxSlot* first = nullptr;
    RxSlot* last = nullptr;
    std::uint32_t length = 0;
  };

  void replace(RxSlot& slot) {
    if (list_ > 1)
      add_to_list(slot);
    else
      post(slot);
  }
  [[gnu::always_inline]] static void post(RxSlot& slot) {
    ibv_recv_wr* bad_wr;  // NOLINT(*-init-variables): the call only writes it.
    check_posted(ibv_post_recv(slot.qp, &slot.wr, &bad_wr));
  }
  void add_to_list(RxSlot& slot);
  void note_place(const Arrival& arrival);
  [[noreturn]] void fail_steering(const Arrival& arrival) const;
  void verify(Arrival& arrival);

  VerbsQueue* queue_;
  RxFilter filter_;
  std::uint32_t room_bytes_;
  std::uint32_t batch_;
  std::uint32_t list_;
  bool scatters_fcs_;
  bool needs_patterns_;
  bool checks_steering_;
  bool has_seen_patterns_ = false;
  std::uint32_t without_pattern_ = 0;
  std::vector<RxSlot> slots_;
  std::vector<List> lists_;  // There is one for each QP.
  std::vector<std::uint32_t> qp_of_flow_;
  std::optional<std::uint32_t> cpu_;
  Strays strays_;
};

}  // namespace perftest
