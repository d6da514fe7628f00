#pragma once

#include <cstdint>
#include <vector>

#include "backend/verbs/setup/address_pattern.h"
#include "backend/verbs/setup/qp_set.h"
#include "loops/faults.h"
#include "loops/message_length.h"

namespace perftest {

// Keeps receives posted. It lasts from round to round, since a lost message leaves its receive
// behind; for the same reason every receive has room for the largest size.
class Receives {
 public:
  Receives(const QpSet& lanes, const Plan& plan);

  // Fills the queues for a round that brings at most `each` messages to each QP.
  void prime(std::uint32_t size, AddressPattern layout, std::uint64_t each);

  // False for a late message of an earlier round.
  [[nodiscard]] bool belongs_to_round(const ibv_wc& arrival) {
    if (arrival.byte_len == accepted_byte_len_) [[likely]]
      return true;
    return examine(arrival);
  }

  void replace(const ibv_wc& arrival) {
    Inlet& inlet = inlets_[arrival.wr_id];
    if (!list_.empty()) [[unlikely]]
      replace_in_lists(inlet);
    else if (inlet.to_post != 0) [[likely]]
      post(inlet);
    else
      write_off(arrival);
  }
  // How many of this timed round's messages came on the second half of the QPs.
  [[nodiscard]] std::uint64_t second_half() const;

  // The next round replaces it.
  void write_off(const ibv_wc& arrival) { --inlets_[arrival.wr_id].posted; }

  // Where in a QP's receive buffer the message itself starts: on a cache line, as in perftest.
  [[nodiscard]] std::uint32_t payload_offset() const { return payload_offset_; }

 private:
  // A QP's share of the receives, on its own queue or on the shared one.
  struct Inlet {
    ibv_qp* qp;
    std::uint32_t key;
    std::uint64_t recv_buf;
    std::uint64_t offset = 0;
    std::uint64_t to_post = 0;
    std::uint32_t posted = 0;
    std::uint32_t depth;
  };

  struct Entry {
    ibv_sge sge;
    ibv_recv_wr request;
  };

  void prepare(Inlet& inlet, Entry& entry) {
    entry.sge = {.addr = inlet.recv_buf + inlet.offset, .length = room_bytes_, .lkey = inlet.key};
    entry.request = {.wr_id = static_cast<std::uint64_t>(&inlet - inlets_.data()),
                     .sg_list = &entry.sge,
                     .num_sge = 1};
    inlet.offset = layout_.after(inlet.offset);
    --inlet.to_post;
  }

  void submit(const Inlet& inlet, Entry& first) const {
    ibv_recv_wr* refused = nullptr;
    check_posted(shared_ != nullptr ? ibv_post_srq_recv(shared_, &first.request, &refused)
                                    : ibv_post_recv(inlet.qp, &first.request, &refused));
  }

  void post(Inlet& inlet) {
    Entry entry;  // NOLINT(*-member-init): prepare fills it
    prepare(inlet, entry);
    submit(inlet, entry);
  }

  // Judges a round's first arrival, and any whose byte_len differs from that one's.
  [[nodiscard]] bool examine(const ibv_wc& arrival);
  void replace_in_lists(Inlet& inlet);
  // As many whole lists as there is room for, or what is left of the round.
  void post_lists(Inlet& inlet);

  std::vector<Entry> list_;  // empty unless receives are posted in lists
  std::uint64_t second_half_at_start_ = 0;
  std::vector<Inlet> inlets_;
  ibv_srq* shared_;

  std::uint32_t header_bytes_;
  std::uint32_t payload_offset_;
  std::uint32_t room_bytes_;
  MessageLength length_;
  bool may_be_late_;
  bool may_be_longer_;
  bool needs_immediate_;
  std::uint32_t accepted_byte_len_ = 0;
  std::uint32_t size_ = 0;
  AddressPattern layout_;
};

}  // namespace perftest
