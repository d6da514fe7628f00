#include "control/dialect.h"

#include <fmt/core.h>

#include <bit>

#include "base/text.h"
#include "parameters/help.h"

namespace perftest {
namespace {

constexpr std::size_t greeting_bytes = 16;

// perftest reads a version number and never looks past its NUL, where we put our name.
std::string greeting(bool marked) {
  std::string bytes = std::string(compatible_version) + '\0' + (marked ? "perftest-ng" : "");
  bytes.resize(greeting_bytes);
  return bytes;
}

}  // namespace

std::unique_ptr<Dialect> greet(Channel channel, const Conversation& conversation) {
  const Stop& stop = *conversation.stop;
  const bool client = conversation.side == Side::client;
  if (client) channel.write(greeting(true), stop, conversation.timeout);
  // perftest's ib_write_bw sleeps for a second before it says anything.
  const std::string theirs =
      channel.read(greeting_bytes, stop, conversation.timeout + std::chrono::seconds(1));
  const bool ours = theirs.ends_with(greeting(true).substr(compatible_version.size()));

  const std::string version = theirs.substr(0, theirs.find('\0'));
  const auto number = parse_number(version);
  if (!number)
    throw Error("the peer is neither perftest-ng nor perftest",
                fmt::format("it began with '{}'", printable(version)));
  if (!client) channel.write(greeting(ours), stop, conversation.timeout);
  if (ours) return native_dialect(std::move(channel), conversation);

  constexpr double oldest_spoken = 5.70;
  if (*number < oldest_spoken)
    throw Error(fmt::format("the peer is perftest {}", version), "we speak to 5.70 and later");
  return perftest_dialect(std::move(channel), conversation, version);
}

Error bad_message(const std::string& cause) {
  return Error("the peer sent a message that cannot be right", printable(cause));
}

void check_offer(const Offer& offer) {
  if (!is_path_mtu(offer.mtu_bytes))
    throw bad_message(fmt::format("an MTU of {}", offer.mtu_bytes));
  if (!std::has_single_bit(offer.page_bytes) || offer.page_bytes > 2 * mebibyte)
    throw bad_message(fmt::format("a page of {} bytes", offer.page_bytes));
  // Some virtual machines report a cache line of 0, which leaves ours in force.
  if (offer.cache_line_bytes > kibibyte)
    throw bad_message(fmt::format("a cache line of {} bytes", offer.cache_line_bytes));
}

}  // namespace perftest
