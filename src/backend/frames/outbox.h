#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "backend/verbs/setup/qp_set.h"
#include "packet/framer.h"
#include "stats/ticks.h"

namespace perftest {

// Stamps frames and posts them, in lists and with the CQ moderation of the plan. A list is posted
// only when the QP's next frame comes, or at a flush, so that the last one can be signalled.
class Outbox {
 public:
  Outbox(const QpSet& lanes, const Plan& plan, TickRate rate);

  [[nodiscard]] std::uint32_t lanes() const { return static_cast<std::uint32_t>(queues_.size()); }
  [[nodiscard]] bool carries_tags() const { return framer_.carries_tags(); }
  // If the peer's MAC was not given, the sender of this frame is the peer from now on.
  void learn_from(ConstBytes frame);

  // Before each frame that is added. False until more have completed.
  [[nodiscard]] bool make_room(std::uint32_t lane);
  void add(std::uint32_t lane, std::uint32_t flow, const std::optional<Tag>& tag);
  // The copy may be changed until the next call.
  Bytes add_copy(std::uint32_t lane, ConstBytes frame);
  void flush();

  // Polls once, if there is anything to wait for. False if nothing had completed.
  bool collect() { return !is_empty() && take_completions(); }
  // Throws if, over the calls, nothing has left for too long.
  void check_progress(Ticks now);

  [[nodiscard]] bool is_empty() const { return completed_ == added_; }
  [[nodiscard]] std::uint64_t added() const { return added_; }
  [[nodiscard]] std::uint64_t completed() const { return completed_; }

 private:
  struct Queue {
    const QpContext* lane;
    std::vector<ibv_send_wr> requests;
    std::vector<ibv_sge> sges;
    std::uint32_t listed = 0;  // and not yet posted
    std::uint32_t in_use = 0;
    std::uint32_t unsignalled = 0;
    std::uint32_t next_place = 0;
    std::uint64_t listed_at = 0;
    bool awaits_flush = false;
  };

  [[nodiscard]] Bytes enlist(std::uint32_t lane, std::uint32_t bytes);
  void signal_last(Queue& queue) const;
  static void post(Queue& queue);
  bool take_completions();

  const QpSet* lanes_;
  Framer framer_;
  bool learns_peer_;
  std::uint32_t depth_;
  std::uint32_t moderation_;
  std::uint64_t stride_;
  Duration patience_;
  Ticks timeout_ticks_;
  std::vector<Queue> queues_;
  std::vector<Queue*> unflushed_;
  std::uint64_t added_ = 0;
  std::uint64_t completed_ = 0;
  std::optional<std::pair<Ticks, std::uint64_t>> waiting_since_;  // with the count completed then
  std::vector<ibv_wc> completions_;
};

[[nodiscard]] Error nothing_leaves(Duration waited);

}  // namespace perftest
