#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "loops/faults.h"

namespace perftest {

// A signalled RDMA write that is no message of the test, such as a credit or a closing write.
struct ControlWrite {
  std::uint64_t id = 0;
  ibv_sge source{};
  std::uint64_t remote_address = 0;
  std::uint32_t rkey = 0;
};

inline void post_control_write(ibv_qp* qp, ControlWrite write) {
  ibv_send_wr request{.wr_id = write.id,
                      .sg_list = &write.source,
                      .num_sge = 1,
                      .opcode = IBV_WR_RDMA_WRITE,
                      .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {.remote_addr = write.remote_address, .rkey = write.rkey};
  ibv_send_wr* refused = nullptr;
  check_posted(ibv_post_send(qp, &request, &refused));
}

}  // namespace perftest
