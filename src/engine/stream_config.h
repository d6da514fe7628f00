#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "engine/limit.h"
#include "engine/queue.h"
#include "workload/address_pattern.h"
#include "workload/stream_plan.h"

namespace perftest {

struct SendConfig {
  std::uint32_t depth = 1;
  std::uint32_t list = 1;  // So many messages share a doorbell.
  std::uint32_t signal_every = 1;
  std::optional<Pace> pace;  // This is set if the loop must keep the rate limit itself.
  // The round ends only when every message has completed, even if it is timed.
  bool drains = false;
  // A completion does not show arrival, so a verified message counts once the peer has checked it.
  bool counts_when_checked = false;
  // Datagrams arrive only as this side polls, so a step must not send more than one poll takes.
  bool keeps_step_with_receiver = false;
};

struct ReceiveConfig {
  std::uint32_t depth = 1;
  bool is_shared = false;  // `depth` is then for all the QPs together.
  std::uint32_t list = 1;
  std::uint32_t bytes = 0;  // The room in each receive.
  // How many messages the round may bring to each QP.
  std::uint64_t messages = 0;
  // No two posted receives overlap, because their contents will be read.
  bool is_exclusive = false;
  bool may_be_late = false;  // A shorter message is then one of an earlier round.
  bool may_be_longer = false;
  // The receive credits that this side gives to the sender of an unreliable stream.
  std::uint64_t credits = no_limit;
};

// The latency loops use this part.
struct RequestConfig {
  std::uint64_t left_out = 0;  // The first samples after any added warm-up are not measured.
  bool keeps_samples = false;
  Duration think_time{};
  std::optional<double> load;  // In requests a second.
  Arrivals arrivals = Arrivals::fixed;
  double load_phase = 0;
  bool has_timestamps = false;
  // These two are for raw_ethernet_burst_lat. A burst is the messages that leave back to back.
  std::optional<std::uint32_t> burst;
  std::uint32_t messages_per_request = 1;
};

// How the two ends of a stream keep the sender from overrunning the receiver.
enum class FlowControl : std::uint8_t {
  none,
  arrival_reports,   // The receiver of an unreliable stream reports over the control connection.
  receive_counters,  // On iWARP, the receiver writes its count to the sender.
  verify_reports,    // Under --verify, the counts of slots cross the control connection.
  verify_counters,   // Under --verify on RC, they are written on the data path.
};

// One thread's part in one round of a stream.
struct StreamConfig {
  LoopKind loop = LoopKind::stream;
  Role role;
  MessageShape message;
  AddressPattern addresses;
  bool walks_buffer = false;  // The places are those of --buffer-size.
  // With --verify or in a request loop, so many messages of a QP may be in use at once.
  std::uint32_t slots = 0;
  bool reliable = true;
  bool bidirectional = false;
  bool verifies = false;
  Buffering buffering = Buffering::none;
  bool has_gpu = false;  // One side or both use GPU memory.

  std::uint64_t iterations = 0;  // This count is for each QP, and 0 in a timed round.
  std::optional<Timing> timing;
  bool endless = false;  // `timing` is then one period of many.
  std::uint64_t added_warm_up = 0;
  Duration timeout{};

  SendConfig send;
  ReceiveConfig receive;
  RequestConfig requests;
  std::uint32_t poll_batch = Queues::poll_batch;
  FlowControl flow_control = FlowControl::none;
  std::uint32_t peer_receive_depth = 0;
  bool watches_writes = false;  // The target of plain UC writes looks for them in its buffer.
  bool is_paced = false;        // A side that sends has a rate limit.
  bool tests_overload = false;
  bool counts_ports = false;

  std::uint32_t number = 0;    // Both sides number their rounds alike.
  std::uint32_t first_qp = 0;  // The index of this thread's first QP among all the threads'.

  [[nodiscard]] bool faces_upstream() const { return role.peer == PeerKind::perftest; }
  // How long the last message may take to cross, even at 10 MiB/s.
  [[nodiscard]] Duration straggler_time() const {
    return std::chrono::milliseconds(250 + (message.bytes / 10'000));
  }
};

// What a round's configuration depends on, beside the plan.
struct RoundFacts {
  Step step;
  std::uint32_t number = 0;
  std::uint32_t first_qp = 0;
  std::uint32_t peer_receive_depth = 0;
  bool device_paces = false;  // The device has taken the rate limit.
  // How many messages can wait for this side, if its posted receives do not decide that.
  std::optional<std::uint64_t> receive_room;
};

[[nodiscard]] StreamConfig stream_config(const StreamPlan& plan, const RoundFacts& round);

// The round of --perform_warm_up, in which the peer's CPU takes no part.
[[nodiscard]] StreamConfig own_warm_up_config(const StreamPlan& plan, RoundFacts round);

}  // namespace perftest
