#pragma once

#include <cstdint>
#include <vector>

#include "backend/verbs/setup/qp_set.h"
#include "loops/message.h"

namespace perftest {

// What differs from one request to the next.
struct Transfer {
  std::uint64_t label = 0;
  std::uint64_t local = 0;  // addresses
  std::uint64_t remote = 0;
  std::uint32_t bytes = 0;
  bool signalled = true;
  std::uint32_t immediate = 0;
  std::uint64_t operand = 1;  // added, or compared with
  std::uint64_t swap = 0;
};

// Posts any request through either API. It decides everything for each message, which the loops
// that use it can afford.
class SlotPoster {
 public:
  SlotPoster(const QpContext& lane, const Message& message, std::uint32_t longest_list);

  void add(const Transfer& transfer);
  // Rings for those that have been added.
  void commit();

 private:
  void build(const Transfer& transfer, const ibv_sge* sges) const;
  void describe(const Transfer& transfer, ibv_send_wr& request) const;

  QpContext lane_;
  Message message_;
  std::vector<ibv_send_wr> requests_;
  std::vector<ibv_sge> sges_;
  std::size_t added_ = 0;
};

}  // namespace perftest
