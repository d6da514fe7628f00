#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "control/control_protocol.h"

namespace perftest {
namespace {

class NoControlProtocol final : public ControlProtocol {
 public:
  PeerInfo exchange_hellos(const PeerInfo& own) override {
    Offer offer = own.offer;
    offer.kind = PeerKind::unknown;
    return {.offer = std::move(offer)};
  }
  void agree(const Plan& /*plan*/, Offer& /*theirs*/) override {}
  std::vector<QpAddress> exchange_addresses(std::span<const QpAddress> own) override {
    return {own.begin(), own.end()};
  }
  void synchronise() override {}
  std::vector<QpAddress> connected() override { return {}; }
  void end_endless_run(const SideCounts& /*own*/) override {}
  Instant ready(Step /*step*/) override { return steady_now(); }
  void done_sending(const std::vector<std::uint64_t>& /*by_thread*/) override {}
  SideCounts exchange_counts(Step /*step*/, const SideCounts& /*own*/) override { return {}; }
  Closing close(const Closing& /*own*/) override { return {}; }
  void abort(const Error& /*reason*/) override {}
  [[nodiscard]] int watched() const override { return -1; }
  void poll_peer() override {}
};

}  // namespace

std::unique_ptr<ControlProtocol> no_control_protocol() {
  return std::make_unique<NoControlProtocol>();
}

}  // namespace perftest
