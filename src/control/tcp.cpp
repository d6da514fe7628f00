#include "control/tcp.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "base/text.h"
#include "base/units.h"

namespace perftest {
namespace {

Descriptor tcp_socket() {
  return Descriptor::checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                             "create a socket");
}

void set_option(const Descriptor& socket, int level, int name, int value) {
  if (setsockopt(socket.get(), level, name, &value, sizeof(value)) != 0)
    throw system_failure("cannot set up the control connection", errno);
}

// Keep-alive ends the wait for a perftest peer whose machine has gone, in about half a minute.
Channel control_channel(Descriptor socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 4);
  return Channel(std::move(socket));
}

// Returns the errno, or 0.
int connect_to(const Descriptor& socket, const addrinfo& address, Instant deadline,
               const Stop& stop) {
  if (connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS)
    return errno;
  if (!stop.await(socket.get(), POLLOUT, deadline)) return ETIMEDOUT;
  int code = 0;
  socklen_t length = sizeof(code);
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &length);
  if (code != 0) return code;

  // Dialling an idle local port again and again can connect a socket to itself.
  sockaddr_in own{};
  length = sizeof(own);
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&own), &length);
  return std::memcmp(&own, address.ai_addr, sizeof(own)) == 0 ? ECONNREFUSED : 0;
}

}  // namespace

Listener::Listener(std::uint16_t port) : socket_(tcp_socket()) {
  set_option(socket_, SOL_SOCKET, SO_REUSEADDR, 1);
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      listen(socket_.get(), 1) != 0) {
    const int code = errno;
    throw system_failure(fmt::format("cannot listen on port {}", port), code,
                         "choose another with -p, on both sides");
  }
}

Channel Listener::accept(const Stop& stop) const {
  for (;;) {
    if (!stop.await(socket_.get(), POLLIN, std::nullopt)) continue;
    Descriptor client(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (client) return control_channel(std::move(client));
    if (errno != EAGAIN && errno != ECONNABORTED)
      throw system_failure("cannot accept the client", errno);
  }
}

Channel dial(const std::string& host, std::uint16_t port, Duration patience, const Stop& stop) {
  constexpr std::chrono::milliseconds pause(50);
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
      code != 0)
    throw Error(fmt::format("cannot find an IPv4 address for '{}'", printable(host)),
                gai_strerror(code));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);

  const Instant deadline = steady_now() + patience;
  int code = 0;
  do {
    for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
      Descriptor socket = tcp_socket();
      code = connect_to(socket, *address, deadline, stop);
      if (code == 0) return control_channel(std::move(socket));
    }
    stop.sleep_until(std::min(deadline, steady_now() + pause));
  } while (steady_now() < deadline);
  throw system_failure(
      fmt::format("cannot reach {}:{} within {}", printable(host), port, show_seconds(patience)),
      code, "start the same tool there, with no host name");
}

}  // namespace perftest
