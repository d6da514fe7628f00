#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "control/dialect.h"

namespace perftest {
namespace {

class SilentDialect final : public Dialect {
 public:
  Introduction introduce(const Introduction& own) override {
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
  void end_endless_run(const Tally& /*own*/) override {}
  Instant ready(Step /*step*/) override { return steady_now(); }
  void done_sending(const std::vector<std::uint64_t>& /*by_thread*/) override {}
  Tally exchange_tallies(Step /*step*/, const Tally& /*own*/) override { return {}; }
  Closing close(const Closing& /*own*/) override { return {}; }
  void abort(const Error& /*reason*/) override {}
  [[nodiscard]] int watched() const override { return -1; }
  void attend() override {}
};

}  // namespace

std::unique_ptr<Dialect> silent_dialect() { return std::make_unique<SilentDialect>(); }

}  // namespace perftest
