#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>

#include "backend/verbs/setup/address_pattern.h"

namespace perftest {

enum class Operation : std::uint8_t { send, write, read, fetch_add, compare_swap };

struct Message {
  Operation operation = Operation::send;
  std::uint32_t bytes = 0;
  bool is_inline = false;
  bool datagram = false;
  Posting posting = Posting::post_send;
  bool immediate = false;
  bool names_destination = false;  // XRC, DC and SRD
  std::uint32_t num_sge = 1;
  AddressPattern walk;  // with --buffer-size
  bool walks_at_random = false;
};

// In a list, each place has its own offset, and every `signal_every`-th is signalled.
struct ListShape {
  std::uint32_t length = 1;
  std::uint32_t signal_every = 1;
  AddressPattern layout;
};

[[nodiscard]] inline ibv_wr_opcode opcode_of(Operation operation, bool immediate) {
  constexpr std::array opcodes{IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
                               IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP};
  if (immediate)
    return operation == Operation::send ? IBV_WR_SEND_WITH_IMM : IBV_WR_RDMA_WRITE_WITH_IMM;
  return opcodes.at(static_cast<std::size_t>(operation));
}

[[nodiscard]] constexpr bool is_atomic(Operation operation) {
  return operation >= Operation::fetch_add;
}

}  // namespace perftest
