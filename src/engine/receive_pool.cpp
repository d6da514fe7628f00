#include "engine/receive_pool.h"

#include <fmt/format.h>

#include "util/error.h"

namespace perftest {

void fail_message_size(std::uint32_t received, std::uint32_t expected) {
  throw Error(fmt::format("a message of {} bytes arrived, not {}", received, expected), {},
              "give the same --size (-s) on both sides");
}

}  // namespace perftest
