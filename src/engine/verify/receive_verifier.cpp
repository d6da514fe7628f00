#include "engine/verify/receive_verifier.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "engine/staging.h"

namespace perftest {

ReceiveVerifier::ReceiveVerifier(const LoopContext& context, const StreamConfig& config,
                                 std::span<const QpBuffers> buffers, VerifyCredits& credits)
    : context_(context),
      config_(config),
      messages_(config, buffers),
      credits_(&credits),
      qps_(buffers.size(), Qp{SlotWindow(config.slots)}),
      running_(context.clock->rate()) {
  const Operation operation = config.message.operation;
  for (std::uint32_t qp = 0; qp < qps_.size() && operation != Operation::send; ++qp) {
    fill_bytes(buffers[qp], buffers[qp].recv, config.addresses.span());
    while (operation == Operation::read && qps_[qp].window.next() < config.slots &&
           fill_for_read(qp)) {
    }
  }
}

VerifyCredits::Kind ReceiveVerifier::own_kind() const {
  return is_fetch(config_.message.operation) ? VerifyCredits::Kind::produced
                                             : VerifyCredits::Kind::consumed;
}

Pattern ReceiveVerifier::pattern_of(std::uint32_t qp, std::uint64_t number) const {
  return messages_.pattern_of(qp, other(config_.role.side), number);
}

void ReceiveVerifier::finish(std::uint32_t qp, std::uint64_t number) {
  SlotWindow& window = qps_[qp].window;
  window.finish(number);
  credits_->set(own_kind(), qp, window.next(),
                !config_.timing && window.next() == config_.iterations);
}

bool ReceiveVerifier::step() {
  const Operation operation = config_.message.operation;
  bool is_busy = false;
  std::uint64_t fetched = 0;
  for (std::uint32_t qp = 0; qp < qps_.size() && !config_.role.receives; ++qp) {
    if (operation == Operation::read) is_busy = fill_for_read(qp) || is_busy;
    if (operation == Operation::write) is_busy = check_write(qp) || is_busy;
    if (is_fetch(operation)) fetched += credits_->from_peer(VerifyCredits::Kind::consumed, qp);
  }
  credits_->publish(own_kind());
  // The credits are all that this side knows of a fetching peer's progress.
  context_.progress->show_received(is_fetch(operation) ? fetched : delivered_);
  return is_busy;
}

bool ReceiveVerifier::fill_for_read(std::uint32_t qp) {
  const std::uint64_t number = qps_[qp].window.next();
  const bool has_slot =
      number < config_.slots ||
      number < credits_->from_peer(VerifyCredits::Kind::consumed, qp) + config_.slots;
  if (!has_slot || (!config_.timing && number >= config_.iterations)) return false;
  write_to(messages_.buffers(qp), messages_.received_at(qp, number), config_.message.bytes,
           pattern_of(qp, number));
  finish(qp, number);
  return true;
}

// The count may get here before the data can be seen, so a difference counts only once it is
// overdue.
bool ReceiveVerifier::check_write(std::uint32_t qp) {
  const std::uint64_t number = qps_[qp].window.next();
  if (number >= credits_->from_peer(VerifyCredits::Kind::produced, qp)) return false;
  const Pattern pattern = pattern_of(qp, number);
  const std::uint32_t bytes = config_.message.bytes;
  const std::uint64_t address = messages_.received_at(qp, number);
  const std::byte* const data = read_from(messages_.buffers(qp), address, bytes);
  if (const auto offset = pattern.first_difference(data, bytes)) {
    if (number >= qps_[qp].overdue) return false;
    // UC drops the rest of a message along with its first lost packet.
    const bool was_dropped =
        !config_.reliable && std::all_of(data + *offset, data + bytes,
                                         [](std::byte byte) { return byte == std::byte{}; });
    if (!was_dropped) fail_content(messages_.name_of(qp, number), pattern, data, bytes, *offset);
  } else {
    ++delivered_;
  }
  if (!config_.reliable) fill_bytes(messages_.buffers(qp), address, bytes);
  finish(qp, number);
  return true;
}

bool ReceiveVerifier::take(const RecvDone& done, std::uint32_t qp, std::uint64_t address) {
  std::uint64_t number = qps_[qp].window.next();
  if (config_.message.has_immediate) {
    const MessageNumber told = MessageNumber::in(done.immediate);
    if (!config_.reliable && told.round != config_.number % MessageNumber::rounds) return false;
    if (told.qp >= qps_.size())
      fail_check(messages_.name_of(qp, number), "its queue pair", qp, told.qp);
    qp = told.qp;
    number = qps_[qp].window.next();
    number += static_cast<std::uint64_t>(static_cast<std::int16_t>(told.low_bits - number));
  }
  const MessageName name = messages_.name_of(qp, number);
  if (!qps_[qp].window.awaits(number)) {
    if (has_lost_ && number < qps_[qp].overdue) return false;  // It has been counted as lost.
    fail_check(name, "the next message's number", qps_[qp].window.next(), number);
  }
  const std::uint32_t bytes = config_.message.bytes;
  if (done.bytes != bytes) fail_check(name, "its length", bytes, done.bytes);
  if (config_.message.operation == Operation::write) address = messages_.received_at(qp, number);
  check_content(name, pattern_of(qp, number), read_from(messages_.buffers(qp), address, bytes),
                bytes);
  finish(qp, number);
  ++delivered_;
  return true;
}

void ReceiveVerifier::idle(Ticks now) {
  using std::chrono::milliseconds;
  credits_->publish_all(own_kind());
  if (is_fetch(config_.message.operation)) return;
  const Ticks running = running_.at(now);
  // This is enough time for all the slots to cross, even at 100 MiB/s.
  const milliseconds crossing(config_.addresses.step * config_.slots * qps_.size() / 100'000);
  const milliseconds allowed = milliseconds(config_.reliable ? 1000 : 100) + crossing;
  if (awaits_announced_ && running < announced_at_ + context_.clock->rate().ticks(allowed)) return;

  awaits_announced_ = false;
  announced_at_ = running;
  for (std::uint32_t index = 0; index < qps_.size(); ++index) {
    Qp& qp = qps_[index];
    qp.overdue = qp.announced;
    qp.announced = credits_->from_peer(VerifyCredits::Kind::produced, index);
    awaits_announced_ = awaits_announced_ || qp.announced > qp.overdue;
  }
  if (config_.role.receives) give_up_overdue_receives();
}

void ReceiveVerifier::give_up_overdue_receives() {
  for (std::uint32_t qp = 0; qp < qps_.size(); ++qp) {
    for (const SlotWindow& window = qps_[qp].window; window.next() < qps_[qp].overdue;) {
      if (config_.reliable)
        fail_check(messages_.name_of(qp, window.next()), "the times that it came", 1, 0);
      has_lost_ = true;
      finish(qp, window.next());
    }
  }
}

bool ReceiveVerifier::has_accounted_for(std::uint64_t sent) const {
  std::uint64_t accounted = 0;
  for (const Qp& qp : qps_) accounted += qp.window.next();
  return is_fetch(config_.message.operation) || accounted >= sent;
}

// The QPs of a stream of atomics end level, so each has had an equal share.
void ReceiveVerifier::check_sums(std::uint64_t sent) const {
  const std::uint64_t each = sent / qps_.size();
  for (std::uint32_t qp = 0; qp < qps_.size() && is_atomic(config_.message.operation); ++qp) {
    const QpBuffers& buffers = messages_.buffers(qp);
    std::uint64_t sum = 0;
    for (std::uint64_t place = 0; place < messages_.words().places; ++place) {
      std::byte* const word = read_from(buffers, buffers.recv + messages_.words().offset_at(place),
                                        config_.message.bytes);
      sum += std::atomic_ref(*reinterpret_cast<std::uint64_t*>(word)).load();
    }
    if (sum != each) fail_check(messages_.name_of(qp, each - 1), "the final sum", each, sum);
  }
}

}  // namespace perftest
