#include "control/control_protocol.h"

#include <fmt/format.h>

#include <bit>

#include "control/messages.h"
#include "util/text.h"
#include "workload/defaults.h"

namespace perftest {
namespace {

// Upstream perftest reads a version number and never looks past its NUL, so our name goes there.
std::string own_greeting(bool marked) {
  std::string bytes =
      std::string(defaults::compatible_version) + '\0' + (marked ? "perftest-ng" : "");
  bytes.resize(greeting_bytes);
  return bytes;
}

bool is_ours(const std::string& greeting) {
  return greeting.ends_with(own_greeting(true).substr(defaults::compatible_version.size()));
}

std::string version_in(std::string_view greeting) {
  return std::string(greeting.substr(0, greeting.find('\0')));
}

std::unique_ptr<ControlProtocol> protocol_for(Channel channel, const std::string& greeting,
                                              const ControlContext& control_context) {
  if (is_ours(greeting)) return native_protocol(std::move(channel), control_context);
  const std::string version = version_in(greeting);
  constexpr double oldest_spoken = 5.70;
  if (parse_number(version) < oldest_spoken)
    throw Error(fmt::format("the peer is perftest {}", version), "we speak to 5.70 and later");
  return upstream_protocol(std::move(channel), control_context, version);
}

}  // namespace

bool is_greeting(std::string_view bytes) {
  const std::string version = version_in(bytes);
  return bytes.size() == greeting_bytes && version.size() < greeting_bytes &&
         version.find('.') != std::string::npos && parse_number(version).has_value();
}

std::unique_ptr<ControlProtocol> greet_server(Channel channel,
                                              const ControlContext& control_context) {
  const Stop& stop = *control_context.stop;
  std::string theirs;
  constexpr const char* remedy =
      "see the server's output. Another program may have that port (-p), the server may be "
      "taking another client, or 'perftest serve' may not --allow this address";
  try {
    channel.write(own_greeting(true), stop, control_context.timeout);
    // perftest's ib_write_bw sleeps for a second before it says anything.
    theirs = channel.read(greeting_bytes, stop, control_context.timeout + std::chrono::seconds(1));
  } catch (const Error& problem) {
    throw Error(problem.what(), {}, remedy);
  }
  if (!is_greeting(theirs))
    throw Error("the peer is neither perftest-ng nor perftest",
                fmt::format("it began with '{}'", printable(version_in(theirs))),
                "another program has that port: choose another with -p, on both sides");
  return protocol_for(std::move(channel), theirs, control_context);
}

std::unique_ptr<ControlProtocol> answer_client(Channel channel, const std::string& greeting,
                                               const ControlContext& control_context) {
  channel.write(own_greeting(is_ours(greeting)), *control_context.stop, control_context.timeout);
  return protocol_for(std::move(channel), greeting, control_context);
}

void turn_away(const Channel& channel, const std::string& greeting, const Error& reason) {
  if (is_ours(greeting))
    static_cast<void>(channel.write_some(
        own_greeting(true) +
        message::frame(message::Abort{.what = reason.what(), .fix = reason.fix()})));
}

Error bad_message(const std::string& cause) {
  return Error("the peer sent a message that cannot be right", printable(cause));
}

void check_offer(const Offer& offer) {
  if (!is_path_mtu(offer.mtu_bytes))
    throw bad_message(fmt::format("an MTU of {}", offer.mtu_bytes));
  if (offer.max_message_bytes == 0) throw bad_message("a largest message of 0 bytes");
  if (!std::has_single_bit(offer.page_bytes) || offer.page_bytes > 2 * mebibyte)
    throw bad_message(fmt::format("a page of {} bytes", offer.page_bytes));
  // Some virtual machines report a cache line of 0, which leaves ours in force.
  if (offer.cache_line_bytes > kibibyte)
    throw bad_message(fmt::format("a cache line of {} bytes", offer.cache_line_bytes));
}

}  // namespace perftest
