#pragma once

#include <infiniband/verbs.h>

namespace perftest {

// The data path's failures. They are out of line, so that the hot loops stay small.

[[noreturn, gnu::cold]] void fail_completion(const ibv_wc& completion);
[[noreturn, gnu::cold]] void fail_post(int code);
[[noreturn, gnu::cold]] void fail_send(int code, const ibv_qp* qp, ibv_wr_opcode opcode);
[[noreturn, gnu::cold]] void fail_without_immediate();
[[noreturn, gnu::cold]] void fail_poll();

inline void check_posted(int code) {
  if (code != 0) [[unlikely]]
    fail_post(code);
}

}  // namespace perftest
