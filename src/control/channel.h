#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "host/socket_address.h"
#include "util/descriptor.h"
#include "util/stop.h"

namespace perftest {

// The control connection: a stream of bytes.
class Channel {
 public:
  // `link` owns the transport behind the socket, where that is not the kernel's own.
  explicit Channel(Descriptor socket, std::optional<SocketAddress> local_address = {},
                   std::shared_ptr<void> link = {})
      : link_(std::move(link)), socket_(std::move(socket)), local_address_(local_address) {}

  [[nodiscard]] static std::pair<Channel, Channel> pair();

  [[nodiscard]] bool is_linked() const { return link_ != nullptr; }
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  // This end's IP address. A socket pair has none.
  [[nodiscard]] const std::optional<SocketAddress>& local_address() const { return local_address_; }

  [[nodiscard]] std::optional<SocketAddress> remote_address() const {
    SocketAddress address;
    socklen_t length = sizeof(address.storage);
    if (!local_address_ || getpeername(descriptor(), address.get(), &length) != 0)
      return std::nullopt;
    return address;
  }

  // `read_some` and `write_some` never wait. They return nothing once the peer has gone.
  [[nodiscard]] std::optional<std::string> read_some(std::size_t most) const;
  [[nodiscard]] std::optional<std::size_t> write_some(std::string_view bytes) const;

  // `read` and `write` throw if the peer goes, the run is stopped or `timeout` passes.
  [[nodiscard]] std::string read(std::size_t count, const Stop& stop,
                                 std::optional<Duration> timeout) const;
  void write(std::string_view bytes, const Stop& stop, Duration timeout) const;

 private:
  // It is declared first so that it outlives the socket and sees it close.
  std::shared_ptr<void> link_;
  Descriptor socket_;
  std::optional<SocketAddress> local_address_;
};

[[nodiscard]] std::pair<Descriptor, Descriptor> socket_pair();

[[nodiscard]] Error peer_hung_up();
[[nodiscard]] Error peer_is_silent(Duration waited);

}  // namespace perftest
