#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "backend/verbs/data_path/verbs_queue.h"
#include "packet/framer.h"
#include "stats/ticks.h"

namespace perftest {

// Builds frames and posts them, in the lists and with the CQ moderation of the plan. Each slot has
// its own work request, which is built once. A list is posted only when its QP's next frame comes,
// or at a flush, so that the last frame can still be signalled.
class TxQueue {
 public:
  TxQueue(VerbsQueue& queue, const StreamPlan& plan, TickRate rate);

  // Before each round. Nothing may be in flight. A --size-mix overrules the size.
  void begin_round(std::uint32_t size_bytes, std::uint32_t signal_every);

  [[nodiscard]] std::uint32_t qps() const { return static_cast<std::uint32_t>(qps_.size()); }
  [[nodiscard]] bool carries_tags() const { return framer_.carries_tags(); }
  [[nodiscard]] bool carries_send_times() const { return framer_.carries_send_times(); }
  // If the peer's MAC was not given, the sender of this frame is the peer from now on.
  void learn_from(ConstBytes frame);
  // From now on every tagged frame carries the pattern of --verify.
  void add_patterns();

  // Call this before each frame or run is added. It is false until more frames have completed.
  [[nodiscard]] bool make_room(std::uint32_t qp);
  void add(std::uint32_t qp, std::uint32_t flow, const std::optional<Tag>& tag) {
    add(qp, flow, tag, framer_.bytes() + fcs_bytes);
  }
  // The size is one of the mix.
  void add(std::uint32_t qp, std::uint32_t flow, const std::optional<Tag>& tag,
           std::uint32_t size_bytes);
  // The copy may be changed until the next call.
  Bytes add_copy(std::uint32_t qp, ConstBytes frame);

  // Nothing if each frame must be added by itself.
  [[nodiscard]] std::optional<RunWriter> run_writer(const Tag& tag) {
    return framer_.can_write_runs() ? std::optional(framer_.run_writer(tag)) : std::nullopt;
  }
  // Adds as many of the frames from `sequence` on as there is room for, and returns that number.
  std::uint32_t add_run(std::uint32_t qp, const RunWriter& writer, std::uint64_t sequence,
                        std::uint64_t most, const FlowSchedule& schedule);
  void flush();
  // Outside a round, sends the smallest frame that has room for this tag, and waits until it
  // leaves.
  void send_alone(std::uint32_t flow, const Tag& tag);

  // Polls once, if anything is in flight. False if nothing had completed.
  bool collect() { return !is_empty() && take_completions(); }
  // Throws if, over the calls, no frame has left for too long.
  void check_progress(Ticks now);

  [[nodiscard]] std::uint64_t in_flight() const { return added_ - completed_; }
  [[nodiscard]] bool is_empty() const { return in_flight() == 0; }

 private:
  struct Qp {
    const QpContext* context;
    std::uint32_t index;
    std::vector<ibv_send_wr> wrs;  // With lists, each points to the next, round the ring.
    std::vector<ibv_sge> sges;
    std::uint32_t next_slot = 0;
    std::uint32_t first_listed = 0;
    std::uint32_t listed = 0;  // These frames have been added and not yet posted.
    std::uint32_t in_use = 0;
    std::uint32_t unsignalled = 0;
    std::uint64_t listed_at = 0;
    bool awaits_flush = false;
  };

  void fill_slots();
  void set_length(Qp& qp, std::uint32_t slot, std::uint32_t bytes) const;
  [[nodiscard]] Bytes take_slot(Qp& qp, std::uint32_t bytes);
  void count_added(Qp& qp, std::uint32_t frames);
  [[nodiscard]] std::uint32_t wrapped(std::uint32_t slot) const {
    return slot < depth_ ? slot : slot - depth_;
  }
  void post_list(Qp& qp, std::uint32_t frames, bool signals_last) const;
  void post_singly(Qp& qp, std::uint32_t frames) const;
  bool take_completions();

  VerbsQueue* queue_;
  const RawPlan* plan_;
  Framer framer_;
  std::uint32_t depth_;
  std::uint32_t list_;
  std::uint32_t signal_every_ = 1;
  std::uint32_t poll_batch_;
  std::uint32_t inline_bytes_;
  std::uint64_t stride_;
  Duration timeout_;
  Ticks timeout_ticks_;
  std::vector<Qp> qps_;
  std::vector<Qp*> unflushed_;
  std::uint64_t added_ = 0;
  std::uint64_t completed_ = 0;
  // This holds the time at which a wait began, and how many frames had completed then.
  std::optional<std::pair<Ticks, std::uint64_t>> waiting_since_;
};

[[nodiscard]] Error nothing_leaves(Duration waited);

}  // namespace perftest
