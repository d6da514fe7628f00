#include "engine/verify/send_verifier.h"

#include <algorithm>
#include <utility>

#include "engine/staging.h"

namespace perftest {

SendVerifier::SendVerifier(const StreamConfig& config, std::span<const QpBuffers> buffers,
                           VerifyCredits& credits)
    : config_(config),
      messages_(config, buffers),
      credits_(&credits),
      fetches_(is_fetch(config.message.operation)),
      completed_(buffers.size(), SlotWindow(config.slots)) {
  for (std::uint32_t qp = 0; fetches_ && qp < buffers.size(); ++qp)
    messages_.blank_for_fetch(qp, buffers[qp].send, config.addresses.span());
}

std::uint64_t SendVerifier::credit(std::uint32_t qp, std::uint64_t posted) {
  std::uint64_t end = completed_[qp].next() + config_.send.depth;
  if (!fetches_)
    end = std::min(end, credits_->from_peer(VerifyCredits::Kind::consumed, qp) + config_.slots);
  else if (!is_atomic(config_.message.operation))
    end = std::min(end, credits_->from_peer(VerifyCredits::Kind::produced, qp));
  return end - std::min(end, posted);
}

SendOp SendVerifier::prepare(std::uint32_t qp, std::uint64_t number) const {
  SendOp op = messages_.op_of(qp, number);
  op.immediate = MessageNumber{qp, config_.number, static_cast<std::uint16_t>(number)}.packed();
  if (!fetches_)
    write_to(messages_.buffers(qp), op.local, op.bytes,
             messages_.pattern_of(qp, config_.role.side, number));
  return op;
}

// On the data path the count follows its messages on their own QP, so it need not wait for them to
// complete.
void SendVerifier::posted(const SendWindow& window, std::uint64_t count) {
  const std::uint64_t posted = window.posted + count;
  if (!fetches_ && credits_->is_on_data_path())
    credits_->set(own_kind(), window.qp, posted, posted == window.end);
}

std::uint64_t SendVerifier::newly_checked() {
  std::uint64_t checked = 0;
  for (std::uint32_t qp = 0; qp < completed_.size(); ++qp)
    checked +=
        std::min(completed_[qp].next(), credits_->from_peer(VerifyCredits::Kind::consumed, qp));
  return checked - std::exchange(checked_, checked);
}

std::uint64_t SendVerifier::completed(std::uint64_t id, std::uint64_t times) {
  const auto qp = static_cast<std::uint32_t>(id);
  SlotWindow& window = completed_[qp];
  const std::uint64_t number =
      window.next() + static_cast<std::uint32_t>((id >> 32U) - window.next());
  if (times != 1 || !window.awaits(number))
    fail_check(messages_.name_of(qp, id >> 32U), "the times that it completed", 1, 2);
  if (fetches_)
    messages_.check_fetched(qp, number, messages_.pattern_of(qp, config_.role.side, number));
  window.finish(number);
  if (fetches_ || !credits_->is_on_data_path()) credits_->set(own_kind(), qp, window.next());
  return 1;
}

}  // namespace perftest
