#include "control/channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "util/units.h"

namespace perftest {

Error peer_hung_up() {
  return Error("the peer closed the connection", {}, "it was killed or it gave up: see its output");
}

Error peer_is_silent(Duration waited) {
  return Error("the peer has been silent for " + show_seconds(waited), {},
               "check that it still runs and that its link is up, or raise --timeout");
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw system_failure("cannot create a socket pair", errno);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::pair<Channel, Channel> Channel::pair() {
  auto [one, another] = socket_pair();
  return {Channel(std::move(one)), Channel(std::move(another))};
}

std::optional<std::string> Channel::read_some(std::size_t most) const {
  // The buffer is not zeroed, since the watchdog calls this often while a timed loop runs.
  const auto bytes = std::make_unique_for_overwrite<char[]>(most);  // NOLINT(*-avoid-c-arrays)
  const ssize_t count = recv(socket_.get(), bytes.get(), most, MSG_DONTWAIT);
  if (count == 0 || (count < 0 && errno != EAGAIN)) return std::nullopt;
  return std::string(bytes.get(), count < 0 ? 0 : static_cast<std::size_t>(count));
}

std::optional<std::size_t> Channel::write_some(std::string_view bytes) const {
  const ssize_t count =
      send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0) return static_cast<std::size_t>(count);
  return errno == EAGAIN ? std::optional<std::size_t>(0) : std::nullopt;
}

std::string Channel::read(std::size_t count, const Stop& stop,
                          std::optional<Duration> timeout) const {
  const Deadline deadline = timeout ? Deadline(steady_now() + *timeout) : std::nullopt;
  std::string bytes;
  while (bytes.size() < count) {
    if (!stop.await(descriptor(), POLLIN, deadline))
      throw peer_is_silent(timeout.value_or(Duration::zero()));
    const auto more = read_some(count - bytes.size());
    if (!more) throw peer_hung_up();
    bytes += *more;
  }
  return bytes;
}

void Channel::write(std::string_view bytes, const Stop& stop, Duration timeout) const {
  const Instant deadline = steady_now() + timeout;
  while (!bytes.empty()) {
    if (!stop.await(descriptor(), POLLOUT, deadline)) throw peer_is_silent(timeout);
    const auto written = write_some(bytes);
    if (!written) throw peer_hung_up();
    bytes.remove_prefix(*written);
  }
}

}  // namespace perftest
