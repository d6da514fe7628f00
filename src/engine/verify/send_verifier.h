#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/stream/send_window.h"
#include "engine/verify/numbered_messages.h"
#include "engine/verify/slot_window.h"
#include "engine/verify/verify_credits.h"

namespace perftest {

// The initiator's part in a verified stream. It fills what is sent or written, and checks what a
// read or an atomic brings.
class SendVerifier {
 public:
  SendVerifier(const StreamConfig& config, std::span<const QpBuffers> buffers,
               VerifyCredits& credits);

  // How many more messages may follow `posted` on this QP.
  [[nodiscard]] std::uint64_t credit(std::uint32_t qp, std::uint64_t posted);
  [[nodiscard]] SendOp prepare(std::uint32_t qp, std::uint64_t number) const;
  void posted(const SendWindow& window, std::uint64_t count);
  // The id's value is the low part of the message's number. Returns how many messages completed.
  std::uint64_t completed(std::uint64_t id, std::uint64_t times);

  // How many messages have completed and been checked by the peer since the last call.
  [[nodiscard]] std::uint64_t newly_checked();

  void publish() { credits_->publish(own_kind()); }
  void idle() { credits_->publish_all(own_kind()); }
  // The target cannot check the last messages before it has heard of them.
  [[nodiscard]] bool has_told_all() const { return !credits_->is_publishing(own_kind()); }

 private:
  [[nodiscard]] VerifyCredits::Kind own_kind() const {
    return fetches_ ? VerifyCredits::Kind::consumed : VerifyCredits::Kind::produced;
  }

  StreamConfig config_;
  NumberedMessages messages_;
  VerifyCredits* credits_;
  bool fetches_;
  std::vector<SlotWindow> completed_;
  std::uint64_t checked_ = 0;
};

template <Queue Q>
class VerifiedPayload final : public SendPayload {
 public:
  VerifiedPayload(Q& queue, const StreamConfig& config, SendVerifier& verifier)
      : send_(config.send), verifier_(&verifier) {
    for (std::uint32_t qp = 0; qp < queue.buffers().size(); ++qp)
      queues_.push_back(std::make_unique<typename Q::Send>(queue, qp, config.message));
  }

  std::uint64_t post(SendWindow& window, std::uint64_t count) override {
    const std::uint64_t taken = post_each(
        *queues_[window.qp], window, count, send_,
        [&](std::uint64_t number) { return verifier_->prepare(window.qp, number); },
        [](std::uint64_t number, std::uint32_t /*group*/) { return number; });
    verifier_->posted(window, taken);
    return taken;
  }

 private:
  SendConfig send_;
  SendVerifier* verifier_;
  std::vector<std::unique_ptr<typename Q::Send>> queues_;
};

}  // namespace perftest
