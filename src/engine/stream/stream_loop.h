#pragma once

#include <memory>
#include <optional>

#include "engine/loop.h"
#include "engine/stream/receive_credits.h"
#include "engine/stream/receiver.h"
#include "engine/stream/sender.h"
#include "engine/stream/write_confirmation.h"
#include "engine/verify/receive_verifier.h"
#include "engine/verify/send_verifier.h"

namespace perftest {

// What a stream is made of on this side. Each part is null unless the round has it. The later parts
// point to the earlier ones.
struct StreamParts {
  CounterLink* link = nullptr;
  std::unique_ptr<ReceiveCredits> receive_credits;
  std::unique_ptr<VerifyCredits> verify_credits;
  std::unique_ptr<SendVerifier> send_verifier;
  std::unique_ptr<ReceiveVerifier> receive_verifier;
  std::unique_ptr<Sender> warm_up;  // This one runs to its end before `sender` begins.
  std::unique_ptr<Sender> sender;
  std::unique_ptr<Receiver> receiver;
  std::unique_ptr<WriteConfirmation> confirmation;
};

// The loop of every bandwidth test, in one direction or both. It steps a sender and a receiver.
class StreamLoop : public Loop {
 public:
  StreamLoop(const LoopContext& context, const StreamConfig& config, StreamParts parts);

  void run(Ticks start) override;
  void drain() override;
  void next_period() override;
  void finish() override;

  [[nodiscard]] SideCounts counts() const override;
  [[nodiscard]] std::optional<Measurement> measurement(const SideCounts& local,
                                                       const SideCounts& remote) override;

 protected:
  LoopContext context_;
  StreamConfig config_;
  StreamParts parts_;

 private:
  void send();
  // Steps the receiver, and `sender` unless it is null.
  void step_until(Sender* sender, const auto& is_done);
  [[nodiscard]] bool step(Sender* sender) const;
  void wait(Sender* sender, const auto& is_done);

  std::optional<Ticks> origin_;
};

}  // namespace perftest
