#include <fmt/format.h>

#include <array>
#include <limits>
#include <mutex>

#include "control/byte_order.h"
#include "control/control_protocol.h"
#include "control/upstream_wire.h"
#include "util/mtu.h"

namespace perftest {
namespace {

class UpstreamProtocol final : public ControlProtocol {
 public:
  UpstreamProtocol(Channel channel, const ControlContext& control_context, std::string version)
      : channel_(std::move(channel)),
        control_context_(control_context),
        version_(std::move(version)),
        timeout_(control_context.timeout) {}

  [[nodiscard]] std::optional<SocketAddress> local_address() const override {
    return channel_.local_address();
  }

  PeerInfo exchange_hellos(const PeerInfo& own) override {
    const auto exchange_number = [&](std::uint32_t value) {
      return from_big_endian<std::uint32_t>(exchange(big_endian(value)));
    };
    Offer offer{.kind = PeerKind::perftest,
                .tool = own.offer.tool,
                .mtu_bytes = own.offer.mtu_bytes,
                .outstanding_reads = std::numeric_limits<std::uint32_t>::max(),
                .dc_outstanding_reads = std::numeric_limits<std::uint32_t>::max()};
    // Before 6.28, upstream does not negotiate reordering, and uses it wherever its adapter can.
    constexpr double first_with_reorder = 6.24;
    offer.reorders = parse_number(version_) >= first_with_reorder;
    offer.page_bytes = exchange_number(own.offer.page_bytes);
    offer.cache_line_bytes = exchange_number(own.offer.cache_line_bytes);
    const auto code = static_cast<char>('0' + mtu_code_of(own.offer.mtu_bytes));
    if (const char theirs = exchange({code, '\0'}).front(); theirs >= '1' && theirs <= '5')
      offer.mtu_bytes = mtu_bytes_of(static_cast<unsigned>(theirs - '0'));
    check_offer(offer);
    return {.offer = offer, .machine = {{"version", "perftest " + version_}}};
  }

  void agree(const Plan& plan, Offer& theirs) override {
    plan_ = plan;
    // Upstream sends no heartbeat while it fills and registers its buffer.
    timeout_ = plan.measured().progress_timeouts.back();
    script_ = wire::script_for(plan.measured().workload);
    gigabits_ = plan.output.gigabits;
    constexpr double first_with_block = 6.28;
    // A later release may read more of the mask than the one bit that an address leaves clear.
    constexpr double last_with_one_mask_bit = 6.29;
    const auto version = parse_number(version_);
    if (version < first_with_block) return;
    owes_block_ = is_client() && !channel_.is_linked() && !plan.measured().queues.reorders &&
                  version <= last_with_one_mask_bit;
    theirs.reorders = !owes_block_ && wire::block_offers_reorder(exchange_blocks());
  }

  std::vector<QpAddress> exchange_addresses(std::span<const QpAddress> own) override {
    own_.assign(own.begin(), own.end());
    play(script_.before_connecting);
    return theirs_;
  }

  void synchronise() override { static_cast<void>(exchange_address({})); }

  std::vector<QpAddress> connected() override {
    play(script_.after_connecting);
    return theirs_;
  }

  Instant ready(Step step) override {
    timeout_ = plan_.measured().progress_timeouts.at(step.size_index);
    if (!step.is_warm_up) play(script_.before_round);
    set_in_round(!plan_.measured().role.passive());
    return steady_now();
  }

  void done_sending(const std::vector<std::uint64_t>& /*by_thread*/) override {}

  SideCounts exchange_counts(Step step, const SideCounts& own) override {
    set_in_round(false);
    if (step.is_warm_up) return {};
    if (control_context_.stop->raised()) return {.partial = true};

    const Workload& workload = plan_.measured().workload;
    own_counts_ = own;
    their_counts_ = {};
    // Even without a report, a sender that runs by count has sent all its messages.
    if (plan_.measured().role.receives && !workload.timing)
      their_counts_.sent = Count{.total = workload.iterations * workload.qps};
    waits_for_run_ = plan_.measured().role.passive();
    try {
      const bool last = step.size_index + 1 == workload.sizes.size();
      play(last ? script_.after_last_round : script_.after_round);
    } catch (const Error& problem) {
      control_context_.stop->raise(problem);
      return {.partial = true};
    }
    return their_counts_;
  }

  // From 6.24, a one-way upstream client reports at SIGINT. In other cases upstream just
  // disconnects.
  void end_endless_run(const SideCounts& own) override {
    set_in_round(false);
    Stop& stop = *control_context_.stop;
    if (script_.after_last_round.empty() ||
        (!plan_.measured().role.passive() && !stop.is_good_end()))
      return;
    Stop undisturbed;
    if (!plan_.measured().role.passive()) control_context_.stop = &undisturbed;
    own_counts_ = own;
    waits_for_run_ = plan_.measured().role.passive();
    reads_report_ = false;
    try {
      play(script_.after_last_round);
      play(script_.at_close);
      stop.raise_as_good_end();
    } catch (const Error& problem) {
      if (std::string_view(problem.what()) == peer_hung_up().what()) stop.raise_as_good_end();
      stop.raise(problem);
    }
    control_context_.stop = &stop;
  }

  Closing close(const Closing& /*own*/) override {
    if (!script_.at_close.empty()) {
      play(script_.at_close);
      return {};
    }
    // With no closing barrier, our QP must stay to acknowledge the peer's last write.
    static_cast<void>(control_context_.stop->await(channel_.descriptor(), POLLRDHUP,
                                                   steady_now() + std::chrono::seconds(2)));
    return {};
  }

  void abort(const Error& /*reason*/) override {}

  [[nodiscard]] std::optional<Error> absence() const override {
    std::array state{pollfd{.fd = channel_.descriptor(), .events = POLLRDHUP}};
    if (await_any(state, steady_now() + std::chrono::milliseconds(100))) return peer_hung_up();
    return std::nullopt;
  }

  [[nodiscard]] int watched() const override { return -1; }

  void poll_peer() override {
    const std::scoped_lock lock(mutex_);
    if (!in_round_) return;
    std::array state{pollfd{.fd = channel_.descriptor(), .events = POLLIN | POLLRDHUP}};
    const Instant now = steady_now();
    if (!await_any(state, now)) return;
    if (state[0].revents == POLLIN) {
      // The peer has moved on to the next exchange.
      if (plan_.measured().workload.endless) return;
      control_context_.progress_set->each().front().set_peer_sent(
          plan_.measured().workload.iterations * plan_.measured().workload.qps);
      return;
    }
    // An upstream client ends an endless run by disconnecting.
    if (plan_.measured().workload.endless && !plan_.measured().role.drives)
      control_context_.stop->raise_as_good_end();
    // Upstream's ib_write_lat hangs up once its own part is done, so our loop gets another second.
    if (!hung_up_at_) hung_up_at_ = now;
    if (now - *hung_up_at_ >= std::chrono::seconds(1)) control_context_.stop->raise(peer_hung_up());
  }

 private:
  [[nodiscard]] bool is_client() const { return control_context_.side == Side::client; }

  void set_in_round(bool in_round) {
    const std::scoped_lock lock(mutex_);
    in_round_ = in_round;
    control_context_.progress_set->each().front().set_peer_sent(std::nullopt);
  }

  // Upstream has no heartbeat, so a passive side waits for the end of the run with no timeout.
  std::string read(std::size_t bytes) {
    const bool unlimited = std::exchange(waits_for_run_, false);
    return channel_.read(bytes, *control_context_.stop,
                         unlimited ? std::nullopt : std::optional(timeout_));
  }
  void write(std::string_view bytes) { channel_.write(bytes, *control_context_.stop, timeout_); }

  // The client writes first, and the server answers.
  std::string exchange(const std::string& own, const auto& read_theirs) {
    if (is_client()) write(own);
    std::string theirs = read_theirs();
    if (!is_client()) write(own);
    return theirs;
  }
  std::string exchange(const std::string& own) {
    return exchange(own, [&] { return read(own.size()); });
  }

  // The block comes in one write, so its optional tail has either arrived or never will.
  std::string read_block() {
    const std::string block = read(wire::short_block_bytes);
    return block + channel_.read_some(wire::block_bytes - block.size()).value_or("");
  }

  // Returns the peer's block.
  std::string exchange_blocks() {
    std::string own = wire::encode_block(plan_);
    // Over rdma_cm a full block would overrun the receive of a build without libmlx5. Any other
    // build takes a short one, but reads noise as the mask, which matters to mlx5 under -z alone.
    if (is_client() && channel_.is_linked() &&
        (plan_.measured().path.connects_through_cm || !plan_.measured().path.is_mlx5))
      own.resize(wire::short_block_bytes);
    if (is_client()) write(own);
    std::string theirs = read_block();
    if (!is_client()) {
      own = wire::echo_preferences(own, theirs);
      gigabits_ = wire::block_asks_for_gigabits(own);
      write(own);
    }
    wire::compare_blocks(own, theirs);
    if (own.size() > theirs.size())
      throw Error(fmt::format("the server is a perftest {} built without libmlx5", version_),
                  "it cannot read a client's full parameter block", "make this side the server");
    return theirs;
  }

  // Over TCP a client must write its block before it knows the server's build, and a short read is
  // fatal to the server. So the first bytes of our address take the place of the mask. A server
  // with libmlx5 reads them as the mask. One without reads them as the start of the address, whose
  // other bytes arrive while it makes its QPs. Returns the bytes of `address` that are still to be
  // written.
  std::string send_block_ahead_of(const std::string& address) {
    constexpr std::size_t mask_bytes = wire::block_bytes - wire::short_block_bytes;
    std::string own = wire::encode_block(plan_);
    write(own.replace(wire::short_block_bytes, mask_bytes, address, 0, mask_bytes));
    // Waking from sleep can take longer than the server's set-up, so the answer is polled for.
    std::array answered{pollfd{.fd = channel_.descriptor(), .events = POLLIN}};
    const Instant until = steady_now() + std::chrono::milliseconds(100);
    while (!await_any(answered, steady_now()) && steady_now() < until) continue;
    const std::string theirs = read_block();
    wire::compare_blocks(own, theirs);
    return address.substr(theirs.size() == wire::short_block_bytes ? mask_bytes : 0);
  }

  QpAddress exchange_record(const QpAddress& own) {
    constexpr double first_with_long_record = 6.29;
    std::size_t bytes = parse_number(version_) >= first_with_long_record ? wire::record_bytes
                                                                         : wire::short_record_bytes;
    if (is_client()) write(wire::encode_record(own, plan_.measured().path.gid_index, bytes));
    // The record comes in one SEND, and a server answers with a record of the same length.
    std::string theirs = read(wire::short_record_bytes);
    theirs += channel_.read_some(wire::record_bytes - theirs.size()).value_or("");
    bytes = theirs.size();
    if (bytes != wire::short_record_bytes && bytes != wire::record_bytes)
      throw bad_message(fmt::format("an address of {} bytes", bytes));
    if (!is_client()) write(wire::encode_record(own, plan_.measured().path.gid_index, bytes));
    return wire::decode_record(theirs);
  }

  QpAddress exchange_address(const QpAddress& own) {
    if (channel_.is_linked()) return exchange_record(own);
    const std::string address = wire::encode_address(own);
    const std::string rest =
        std::exchange(owes_block_, false) ? send_block_ahead_of(address) : address;
    try {
      return wire::decode_address(exchange(rest, [&] {
        const std::string prefix = read(wire::address_prefix_bytes);
        return prefix + read(wire::address_bytes(prefix) - prefix.size());
      }));
    } catch (const Error& problem) {
      if (rest == address || control_context_.stop->raised()) throw;
      throw Error(
          problem.what(), {},
          fmt::format("the server is a perftest {} built without libmlx5, and may have read our "
                      "address before all of it came. Run it again, or make this side the server",
                      version_));
    }
  }

  // Before 6.28 nothing is compared, so a different -q shows only as addresses out of turn.
  void exchange_addresses(std::size_t count) {
    for (std::size_t index = 0; index < count; ++index) {
      const QpAddress theirs = exchange_address(own_[index]);
      const bool repeats_first = index > 0 && theirs.qp_number == theirs_.front().qp_number;
      if (index == theirs_.size()) theirs_.push_back(theirs);
      // A DC target has no number at first.
      if (plan_.measured().workload.transport == Transport::dc)
        theirs_[index] = theirs;
      else if (repeats_first || theirs.qp_number != theirs_[index].qp_number)
        throw Error("the two sides disagree on --qp (-q)", {},
                    "the peer is upstream perftest, so give the same options on both sides");
    }
  }

  void exchange_reports() {
    wire::Report report =
        wire::encode_report(own_counts_, gigabits_, plan_.measured().workload.per_port);
    for (std::string& field : report) field = exchange(field);
    // A passive peer sends whatever was in its memory.
    if (!reads_report_ || (plan_.measured().role.sends && !plan_.measured().workload.bidirectional))
      return;
    their_counts_ = wire::decode_report(report);
    // A passive side hears only of a sweep's last size, so any other size means that the peer had
    // no -a.
    if (const Workload& workload = plan_.measured().workload;
        plan_.measured().role.passive() && workload.all_sizes &&
        their_counts_.size_bytes != workload.largest_size())
      throw Error("the two sides disagree on --all (-a)",
                  fmt::format("the peer ended at {} bytes, not {}", their_counts_.size_bytes,
                              workload.largest_size()),
                  "give the same options on both sides");
    if (!plan_.measured().workload.bidirectional) return;
    if (their_counts_.size_bytes != own_counts_.size_bytes)
      throw Error("the two sides disagree on --size (-s)",
                  fmt::format("{} here and {} at the peer", own_counts_.size_bytes,
                              their_counts_.size_bytes));
    const std::uint64_t counted =
        plan_.measured().workload.iterations * plan_.measured().workload.qps;
    if (const std::uint64_t theirs = their_counts_.sent.value_or(Count{}).total;
        counted != 0 && theirs != counted)
      throw Error("the two sides disagree on --iters (-n)",
                  fmt::format("{} messages here and {} at the peer", counted, theirs));
    // Upstream's peak may come from a single message, so it is discarded.
    if (their_counts_.sent && their_counts_.sent->span)
      their_counts_.sent->span->peak_per_second = 0;
  }

  void play(std::string_view exchanges) {
    for (const char letter : exchanges) {
      if (letter == 'R')
        exchange_reports();
      else
        exchange_addresses(letter == 'Q' ? own_.size() : 1);
    }
  }

  Channel channel_;
  ControlContext control_context_;
  std::string version_;
  Duration timeout_;
  Plan plan_;
  wire::Script script_;
  bool gigabits_ = false;
  bool owes_block_ = false;
  bool waits_for_run_ = false;
  bool reads_report_ = true;
  std::vector<QpAddress> own_;
  std::vector<QpAddress> theirs_;
  SideCounts own_counts_;
  SideCounts their_counts_;

  std::mutex mutex_;
  bool in_round_ = false;
  std::optional<Instant> hung_up_at_;
};

}  // namespace

std::unique_ptr<ControlProtocol> upstream_protocol(Channel channel,
                                                   const ControlContext& control_context,
                                                   const std::string& peer_version) {
  return std::make_unique<UpstreamProtocol>(std::move(channel), control_context, peer_version);
}

}  // namespace perftest
