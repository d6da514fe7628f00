#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/verbs/devices/shm/copy_agent.h"
#include "backend/verbs/devices/shm/peer.h"

namespace perftest::shm {

// A send request as it waits in the queue.
struct WorkRequest {
  std::uint64_t wr_id = 0;
  ibv_wr_opcode opcode = IBV_WR_SEND;
  bool signalled = false;
  bool is_inline = false;
  std::uint32_t immediate = 0;
  std::uint32_t rkey = 0;
  std::uint64_t remote_address = 0;
  std::uint64_t operand = 0;
  std::uint64_t swap = 0;
  std::uint64_t bytes = 0;
  std::span<const ibv_sge> sges;
  Peer* peer = nullptr;
  std::uint32_t peer_qp = 0;
  std::uint32_t qkey = 0;
};

// A request's completion status. The two "retry exceeded" values mean that a retry may succeed.
using Attempt = ibv_wc_status;

// Carries out one QP's requests, with the checks of both the sending and the receiving adapter.
class Transmitter {
 public:
  Transmitter(const Directory& own, const Copiers& copiers, const QpRecord& qp)
      : own_(&own), copiers_(&copiers), qp_(&qp) {}

  void set_first_psn(std::uint32_t psn) { first_psn_ = psn; }
  [[nodiscard]] Attempt attempt(const WorkRequest& wr) noexcept;
  // Prefetches the target's cache line for writing, which takes as long as all the checks. A
  // prefetch is only a hint, so any address is safe.
  void expect_write(std::uint32_t key, std::uint64_t address) const {
    if (key != mr_.key || !mr_.memory) return;
    const std::uint64_t target = address_of(mr_.memory->data()) + (address - mr_.address);
#if defined(__x86_64__)
    asm("prefetchw (%0)" : : "r"(target));  // The builtin would need -mprfchw.
#else
    __builtin_prefetch(pointer_to(target), 1);
#endif
  }
  // Returns the min_rnr_timer code of the last receiver.
  [[nodiscard]] std::uint8_t rnr_timer() const { return route_.record->rnr_timer; }

 private:
  [[nodiscard]] ibv_wc_status check_locally(const WorkRequest& wr) const;
  [[nodiscard]] bool is_heard(const WorkRequest& wr);
  [[nodiscard]] Attempt deliver(const WorkRequest& wr);
  [[nodiscard, gnu::noinline]] Attempt deliver_staged(WorkRequest wr);
  [[nodiscard]] Attempt send(const WorkRequest& wr);
  [[nodiscard]] Attempt reach(const WorkRequest& wr, Mailbox::Action action,
                              std::uint32_t needed_access);
  [[nodiscard]] ibv_wc_status check_receive(std::uint64_t bytes) const;
  void scatter(std::uint64_t offset, const ibv_sge& source);
  void touch(const Access& access);
  void complete_receive(const WorkRequest& wr, Completion completion);
  [[gnu::noinline]] void find_route(const WorkRequest& wr);
  [[gnu::noinline]] void find_mr(std::uint32_t key);
  [[gnu::noinline]] Attempt break_responder(Attempt status);

  const Directory* own_;
  const Copiers* copiers_;
  std::vector<std::byte> staged_;
  const QpRecord* qp_;
  std::uint32_t first_psn_ = 0;
  // The last peer, route and MR are cached, because a QP seldom changes them.
  Peer* peer_ = nullptr;
  Route route_;
  RemoteMr mr_;
  Receive receive_{};  // The current request has consumed this receive.
};

// Completes every receive that is posted to a QP in error.
void flush_receives(ReceiveRing& receives, CompletionRing& completions, std::uint32_t qp_number);

}  // namespace perftest::shm
