#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/verify/numbered_messages.h"
#include "engine/verify/slot_window.h"
#include "engine/verify/verify_credits.h"
#include "stats/running_time.h"

namespace perftest {

// The target's part in a verified stream. It checks what is sent or written here, fills what is to
// be read, and at the end checks the sums of atomics.
class ReceiveVerifier {
 public:
  ReceiveVerifier(const LoopContext& context, const StreamConfig& config,
                  std::span<const QpBuffers> buffers, VerifyCredits& credits);

  // Checks a message that took a receive of `qp` at `address`. False if it is none of this round's.
  bool take(const RecvDone& done, std::uint32_t qp, std::uint64_t address);
  // Works on the slots of operations that take no receive, and gives credits. False if it had none.
  bool step();
  // Gives up the messages that are overdue.
  void idle(Ticks now);

  [[nodiscard]] std::uint64_t delivered() const { return delivered_; }
  // True once each of the `sent` messages has been checked or is known to be lost.
  [[nodiscard]] bool has_accounted_for(std::uint64_t sent) const;
  void check_sums(std::uint64_t sent) const;

 private:
  struct Qp {
    SlotWindow window;
    // The initiator has said that so many messages have left.
    std::uint64_t announced = 0;
    // The messages before this one have had their time to arrive since they were announced.
    std::uint64_t overdue = 0;
  };

  [[nodiscard]] VerifyCredits::Kind own_kind() const;
  [[nodiscard]] Pattern pattern_of(std::uint32_t qp, std::uint64_t number) const;
  void finish(std::uint32_t qp, std::uint64_t number);
  bool fill_for_read(std::uint32_t qp);
  bool check_write(std::uint32_t qp);
  void give_up_overdue_receives();

  LoopContext context_;
  StreamConfig config_;
  NumberedMessages messages_;
  VerifyCredits* credits_;
  std::vector<Qp> qps_;
  std::uint64_t delivered_ = 0;
  bool has_lost_ = false;
  RunningTime running_;
  Ticks announced_at_;
  bool awaits_announced_ = false;
};

}  // namespace perftest
