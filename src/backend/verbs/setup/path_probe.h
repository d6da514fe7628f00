#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "backend/verbs/setup/connection.h"
#include "memory/buffer.h"

namespace perftest {

// A separate datagram QP that tests which packet sizes cross a path. The peer has one too.
class PathProbe {
 public:
  // The constructor posts the receives.
  PathProbe(Device& device, const Path& path);

  [[nodiscard]] std::uint32_t qp_number() const { return qp_->qp_num; }

  // Sends a few small and a few MTU-sized datagrams, and briefly counts those from the peer.
  [[nodiscard]] PathProbeReport probe_path(const QpAddress& remote, std::uint32_t remote_qpn);

  // `send_secret` and `take_secret` serve `probe_client`. Neither blocks.
  void send_secret(const QpAddress& remote, std::uint32_t remote_qpn, std::uint64_t secret);
  [[nodiscard]] std::optional<std::uint64_t> take_secret();

 private:
  // Sends the start of the buffer.
  void send(const QpAddress& remote, std::uint32_t remote_qpn, std::uint32_t bytes);
  Device* device_;
  Path path_;
  Handle<ibv_pd> pd_;
  std::unique_ptr<Buffer> buffer_;
  Handle<ibv_mr> mr_;
  Handle<ibv_cq> completions_;
  Handle<ibv_ah> ah_;
  Handle<ibv_qp> qp_;
};

}  // namespace perftest
