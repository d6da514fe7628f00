#pragma once

#include <boost/circular_buffer.hpp>
#include <cstdint>
#include <memory>
#include <vector>

#include "backend/verbs/devices/packet/link.h"
#include "backend/verbs/devices/packet/rule_table.h"

namespace perftest::packet {

// The queues of an interface's device, and what moves frames through them. One thread at a time may
// use them, and all QPs are made before the first post.

struct QueuePair;

struct CompletionQueue : ibv_cq {
  struct Entry {
    ibv_wc completion;
    QueuePair* qp;
    std::uint32_t sends;  // Polling this entry retires this many sends. It is 0 for a receive.
  };

  boost::circular_buffer<Entry> entries{0};
  bool overflowed = false;
  bool takes_receives = false;
};

struct QueuePair : ibv_qp {
  struct Receive {
    std::uint64_t wr_id;
    Bytes room;
  };

  ibv_qp_cap limits{};
  bool signals_all = false;
  std::uint64_t sends_posted = 0;
  std::uint32_t sends_open = 0;
  std::uint32_t sends_unsignalled = 0;
  std::uint32_t receives_open = 0;
  boost::circular_buffer<Receive> receives{0};
  std::vector<std::uint8_t> inline_data;  // This has room for the inline data of every send.
};

class DataPath : public ibv_context {
 public:
  explicit DataPath(std::unique_ptr<Link> to_interface);

  void add(const QueuePair& qp);
  // Drops the QP's entries from every queue.
  void forget(const QueuePair& qp);

  std::unique_ptr<Link> link;
  RuleTable rules;
  std::vector<const ibv_mr*> mrs;  // The index is the key. A deregistered MR leaves a null.
  PortCounters counters;
  std::chrono::nanoseconds last_came_at{};  // This is when the last received frame arrived.

 private:
  struct Send {
    QueuePair* qp;
    std::uint64_t wr_id;
    iovec frame;
    bool signalled;
  };

  [[nodiscard]] bool is_registered(const ibv_sge& sge) const;
  [[nodiscard]] int queue_send(QueuePair& qp, const ibv_send_wr& wr);
  int post_send(QueuePair& qp, ibv_send_wr* wr, ibv_send_wr** bad_wr);
  int post_receive(QueuePair& qp, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) const;
  int poll(CompletionQueue& cq, int most, ibv_wc* completions);
  void transmit();
  void finish_send(ibv_wc_status status);
  void receive(std::size_t most);

  boost::circular_buffer<Send> outgoing_;
  std::size_t send_capacity_ = 0;
};

}  // namespace perftest::packet
