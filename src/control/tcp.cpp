#include "control/tcp.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "host/socket_address.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

Descriptor tcp_socket(const SocketAddress& address) {
  return Descriptor::checked(
      socket(address.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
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
  const SocketAddress own = SocketAddress::of_socket(socket.get());
  return Channel(std::move(socket), own);
}

// Returns the errno, or 0.
int connect_to(const Descriptor& socket, const SocketAddress& address, Instant deadline,
               const Stop& stop) {
  if (connect(socket.get(), address.get(), address.length()) != 0 && errno != EINPROGRESS)
    return errno;
  if (!stop.await(socket.get(), POLLOUT, deadline)) return ETIMEDOUT;
  int code = 0;
  socklen_t length = sizeof(code);
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &length);
  if (code != 0) return code;

  // Dialling an idle local port again and again can connect a socket to itself.
  const SocketAddress own = SocketAddress::of_socket(socket.get());
  return std::memcmp(own.get(), address.get(), address.length()) == 0 ? ECONNREFUSED : 0;
}

void bind_to_source(const Descriptor& socket, const std::string& name, bool ipv6) {
  const SocketAddress source = look_up(name, ipv6).front();
  const int code = bind(socket.get(), source.get(), source.length()) == 0 ? 0 : errno;
  if (code != 0)
    throw system_failure("cannot connect from --bind_source_ip " + printable(name), code);
}

}  // namespace

SocketAddress listening_address(const Control& control) {
  if (control.source)
    return look_up(*control.source, control.ipv6).front().with_port(control.tcp_port);
  const bool ipv6 = control.ipv6 || (control.also_ipv6 && !local_addresses(true).empty());
  return SocketAddress::any(ipv6).with_port(control.tcp_port);
}

std::string refusal_advice(const Control& control, std::string_view other_cause) {
  const bool is_ipv6 = look_up(*control.host, control.ipv6).front().is_ipv6();
  return fmt::format(
      "start the same tool there, with no host name. If it waits there already, it is likely {}{}",
      is_ipv6 ? "to lack --ipv6-addr, without which it listens on IPv4 alone, or " : "",
      other_cause);
}

TcpListener::TcpListener(const Control& control) {
  const SocketAddress address = listening_address(control);
  socket_ = tcp_socket(address);
  set_option(socket_, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.is_ipv6() && control.also_ipv6) set_option(socket_, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(socket_.get(), address.get(), address.length()) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0) {
    const int code = errno;
    throw system_failure(fmt::format("cannot listen on port {}{}", control.tcp_port,
                                     control.source ? " of " + address.host() : ""),
                         code,
                         code == EADDRNOTAVAIL
                             ? "--bind_source_ip must be an address of this machine"
                             : "choose another with -p, on both sides");
  }
}

std::uint16_t TcpListener::port() const {
  SocketAddress address = SocketAddress::of_socket(socket_.get());
  return ntohs(address.is_ipv6() ? reinterpret_cast<sockaddr_in6*>(address.get())->sin6_port
                                 : reinterpret_cast<sockaddr_in*>(address.get())->sin_port);
}

// Linux passes on the new connection's own errors here, and those are no fault of the listener's.
std::optional<PendingClient> TcpListener::accept() {
  SocketAddress address;
  socklen_t length = sizeof(address.storage);
  Descriptor client(accept4(socket_.get(), address.get(), &length, SOCK_CLOEXEC));
  if (client)
    return PendingClient{.channel = control_channel(std::move(client)), .address = address};
  if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
    throw system_failure("cannot accept the client", errno);
  return std::nullopt;
}

Channel dial(const Control& control, const Stop& stop) {
  constexpr std::chrono::milliseconds pause(50);
  const std::string& host = *control.host;
  const std::uint16_t port = control.tcp_port;
  const Duration patience = control.timeout;
  const auto addresses = look_up(host, control.ipv6);

  const Instant deadline = steady_now() + patience;
  int code = 0;
  do {
    for (const SocketAddress& address : addresses) {
      Descriptor socket = tcp_socket(address);
      if (control.source) bind_to_source(socket, *control.source, address.is_ipv6());
      code = connect_to(socket, address.with_port(port), deadline, stop);
      if (code == 0) return control_channel(std::move(socket));
    }
    stop.sleep_until(std::min(deadline, steady_now() + pause));
  } while (steady_now() < deadline);
  throw system_failure(
      fmt::format("cannot reach {}:{} within {}", printable(host), port, show_seconds(patience)),
      code,
      code == ECONNREFUSED
          ? refusal_advice(control, "to have -R or -z, which both sides need, or another -p")
          : "check the name, the route, and that no firewall drops that TCP port");
}

}  // namespace perftest
