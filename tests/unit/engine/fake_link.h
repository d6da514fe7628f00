#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "engine/queue.h"
#include "unit/engine/scripted_time.h"
#include "util/error.h"
#include "workload/stream_plan.h"

namespace perftest {

// What the link does with one message.
enum class Fate : std::uint8_t { delivered, dropped, corrupted, duplicated };

struct FakeMessage {
  std::uint32_t qp = 0;
  Operation operation = Operation::send;
  SendOp op;
  bool has_immediate = false;
  std::optional<std::uint64_t> id;  // This is set if the message is signalled.
  bool is_counter = false;
  std::vector<std::byte> data;
};

// One end's adapter: its memory, its receive queues and its completion queues.
struct FakeAdapter {
  struct Qp {
    std::vector<std::byte> send_buf;
    std::vector<std::byte> recv_buf;
    CounterBlock counters{};
    std::deque<RecvSlot> receives;
    std::deque<FakeMessage> awaiting_receive;
    std::uint32_t in_flight = 0;
    std::uint32_t unsignalled = 0;
  };

  std::vector<Qp> qps;
  std::deque<SendDone> send_cq;
  std::deque<RecvDone> recv_cq;
  std::deque<std::function<void()>> awaiting_progress;
  Ticks link_is_free_at;

  // Tests read these.
  std::vector<std::pair<Ticks, FakeMessage>> posted;
  std::uint64_t doorbells = 0;
  std::uint64_t completions = 0;
  std::uint64_t receive_lists = 0;
  std::uint64_t counter_writes = 0;
  std::uint64_t found_no_receive = 0;
  std::uint32_t most_in_flight = 0;
};

// Two adapters and the path between them, on a scripted clock.
class FakeLink {
 public:
  ScriptedTime time;
  Duration latency = std::chrono::microseconds(1);
  Duration per_message = std::chrono::nanoseconds(100);  // This sets the link's rate.
  bool is_reliable = true;
  bool needs_progress = false;
  // These two are given the side that posts, and the count of its earlier messages or tries.
  std::function<Fate(Side, std::uint64_t)> fate = [](Side, std::uint64_t) {
    return Fate::delivered;
  };
  std::function<bool(Side, std::uint64_t)> is_busy = [](Side, std::uint64_t) { return false; };

  [[nodiscard]] FakeAdapter& adapter(Side side) {
    return adapters_.at(side == Side::client ? 0 : 1);
  }

  void allocate(const StreamPlan& plan) {
    adapter(plan.role.side)
        .qps.assign(plan.workload.qps,
                    {.send_buf = std::vector<std::byte>(plan.memory.send_buf_bytes),
                     .recv_buf = std::vector<std::byte>(plan.memory.recv_buf_bytes)});
  }

  void post(Side side, const FakeMessage& message) {
    FakeAdapter& own = adapter(side);
    FakeAdapter::Qp& qp = own.qps.at(message.qp);
    Fate outcome = Fate::delivered;
    if (!message.is_counter) {
      require_inside(qp, message.op.local, message.op.bytes);
      outcome = fate(side, own.posted.size());
      own.posted.emplace_back(time.now(), message);
      own.most_in_flight = std::max(own.most_in_flight, ++qp.in_flight);
    }
    own.link_is_free_at = std::max(own.link_is_free_at, time.now()) + ticks(per_message);
    // As on an adapter, the data is read only when the message leaves.
    time.at(own.link_is_free_at,
            [this, side, message, outcome] { depart(side, message, outcome); });
  }

  void post_recv(Side side, std::uint32_t index, const RecvSlot& slot) {
    FakeAdapter::Qp& qp = adapter(side).qps.at(index);
    require_inside(qp, slot.address, slot.bytes);
    qp.receives.push_back(slot);
    for (const FakeMessage& message : std::exchange(qp.awaiting_receive, {}))
      arrive(other(side), message);
  }

 private:
  [[nodiscard]] static Ticks ticks(Duration duration) { return ScriptedTime::rate.ticks(duration); }

  static void require_inside(const FakeAdapter::Qp& qp, std::uint64_t address, std::size_t bytes) {
    for (const auto* buffer : {&qp.send_buf, &qp.recv_buf})
      if (address >= address_of(buffer->data()) &&
          address + bytes <= address_of(buffer->data()) + buffer->size())
        return;
    throw Error("an address lies outside the buffers");
  }

  void depart(Side side, FakeMessage message, Fate outcome) {
    const std::byte* const source = pointer_to(message.op.local);
    message.data.assign(source, source + message.op.bytes);
    if (outcome == Fate::corrupted && !is_fetch(message.operation))
      message.data.back() ^= std::byte{1};
    if (!is_reliable || outcome == Fate::dropped) complete(side, message, Duration::zero());
    const int copies = outcome == Fate::duplicated ? 2 : 1;
    for (int copy = 0; copy < copies && outcome != Fate::dropped; ++copy)
      time.at(time.now() + ticks(latency), [this, side, message, outcome] {
        const auto action = [this, side, message, outcome] {
          arrive(side, message, outcome == Fate::corrupted);
        };
        needs_progress ? void(adapter(other(side)).awaiting_progress.emplace_back(action))
                       : action();
      });
  }

  void arrive(Side from, FakeMessage message, bool corrupts_answer = false) {
    FakeAdapter& target = adapter(other(from));
    FakeAdapter::Qp& qp = target.qps.at(message.qp);
    const bool takes_receive = message.operation == Operation::send || message.has_immediate;
    if (!qp.awaiting_receive.empty() || (takes_receive && qp.receives.empty())) {
      ++target.found_no_receive;
      if (is_reliable) qp.awaiting_receive.push_back(message);
      return;
    }
    std::uint64_t address = message.op.remote;
    if (takes_receive) {
      const RecvSlot slot = qp.receives.front();
      qp.receives.pop_front();
      if (message.operation == Operation::send) address = slot.address;
      target.recv_cq.push_back({slot.id, message.op.bytes, message.op.immediate});
    }
    if (is_fetch(message.operation))
      fetch(message, corrupts_answer);
    else
      std::ranges::copy(message.data, pointer_to(address));
    if (is_reliable) complete(from, message, latency);
  }

  static void fetch(const FakeMessage& message, bool corrupts_answer) {
    const SendOp& op = message.op;
    std::memcpy(pointer_to(op.local), pointer_to(op.remote), op.bytes);
    if (corrupts_answer) *pointer_to(op.local) ^= std::byte{1};
    if (!is_atomic(message.operation)) return;
    std::uint64_t& word = *pointer_to<std::uint64_t>(op.remote);
    if (message.operation == Operation::fetch_add)
      word += op.operand;
    else if (word == op.operand)
      word = op.swap;
  }

  void complete(Side side, const FakeMessage& message, Duration after) {
    time.at(time.now() + ticks(after), [&own = adapter(side), index = message.qp, id = message.id,
                                        is_counter = message.is_counter] {
      FakeAdapter::Qp& qp = own.qps.at(index);
      if (!is_counter) ++qp.unsignalled;
      if (!id) return;
      own.send_cq.push_back({*id});
      if (is_counter) return;
      ++own.completions;
      qp.in_flight -= std::exchange(qp.unsignalled, 0);
    });
  }

  std::array<FakeAdapter, 2> adapters_;
};

}  // namespace perftest
