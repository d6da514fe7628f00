#include "backend/verbs/devices/packet/packet_link.h"

#include <fcntl.h>

#include <ctime>
#include <string>
#include <utility>

#include "backend/verbs/devices/packet/sockets.h"
#include "backend/verbs/xdp/xdp.h"
#include "host/ethtool.h"

namespace perftest::packet {
namespace {

class PacketLink final : public Link {
 public:
  PacketLink(const Interface& interface, std::shared_ptr<const FlowLocator> locator,
             bool uses_hardware)
      : interface_(interface),
        inlet_(interface),
        outlet_(interface),
        locator_(std::move(locator)),
        timestamps_(hardware_timestamps(interface.name)),
        uses_hardware_(uses_hardware) {
    // Turning timestamps on resets some adapters, and would disturb a PTP daemon, so we never do.
    if (timestamps_ && timestamps_->is_on)
      hardware_clock_ = Descriptor(open(
          ("/dev/ptp" + std::to_string(timestamps_->clock_index)).c_str(), O_RDONLY | O_CLOEXEC));
  }

  ClaimOutcome claim(const PortClaim& claim) override {
    if (!claim.receives) return {};
    uses_hardware_ = timestamps_ && timestamps_->is_on && (hardware_clock_ || !claim.reads_clock);
    if (claim.signature.port_at) locator_ = locate_flows(interface_, claim.signature);
    return {.lacks_places = claim.signature.port_at && !locator_,
            .has_unused_timestamps = claim.times_arrivals && timestamps_ && !uses_hardware_};
  }
  [[nodiscard]] std::unique_ptr<Link> sibling() const override {
    return std::make_unique<PacketLink>(interface_, locator_, uses_hardware_);
  }

  std::uint64_t start_receiving(const Backlog& backlog) override {
    return inlet_.start(backlog, arrival_clock() == ArrivalClock::hardware);
  }
  [[nodiscard]] int descriptor() const override { return inlet_.descriptor(); }
  [[nodiscard]] bool has_frame() override { return inlet_.has_frame(); }
  [[nodiscard]] Captured front() override { return inlet_.front(); }
  void pop() override { inlet_.pop(); }
  [[nodiscard]] int admit(const std::optional<Mac>& destination) override {
    return inlet_.admit(destination);
  }
  void clear_error() const override { inlet_.clear_error(); }

  void start_sending(bool is_search) override {
    if (is_search) outlet_.widen_buffer();
  }
  [[nodiscard]] int send(std::span<iovec> frames) override { return outlet_.send(frames); }
  [[nodiscard]] bool is_sending() override { return outlet_.has_frames_queued(); }
  [[nodiscard]] int set_priority(int priority) const override {
    return outlet_.set_priority(priority);
  }
  void allow_sleeping() override { outlet_.allow_sleeping(); }

  void count_drops(PortCounters& counters) override {
    counters.dropped_from_ring += inlet_.dropped();
  }
  [[nodiscard]] ArrivalClock arrival_clock() const override {
    return uses_hardware_ ? ArrivalClock::hardware : ArrivalClock::kernel;
  }
  // clock_gettime(2) gives this formula for the clock behind a descriptor.
  [[nodiscard]] std::chrono::nanoseconds arrival_clock_now() const override {
    const auto of_descriptor =
        static_cast<clockid_t>(~static_cast<unsigned>(hardware_clock_.get()) << 3U | 3U);
    timespec now{};
    clock_gettime(uses_hardware_ && hardware_clock_ ? of_descriptor : CLOCK_REALTIME, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  }
  [[nodiscard]] RxPlace place_of(std::uint32_t port) const override {
    return locator_ ? locator_->place_of(port) : RxPlace{};
  }

 private:
  Interface interface_;
  ReceiveSocket inlet_;
  SendSocket outlet_;
  std::shared_ptr<const FlowLocator> locator_;
  std::optional<HardwareTimestamps> timestamps_;
  bool uses_hardware_;
  Descriptor hardware_clock_;
};

}  // namespace

std::unique_ptr<Link> open_packet_link(const Interface& interface) {
  return std::make_unique<PacketLink>(interface, nullptr, false);
}

}  // namespace perftest::packet
