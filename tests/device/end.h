#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backend/verbs/devices/device.h"
#include "backend/verbs/setup/port.h"
#include "memory/buffer.h"

namespace perftest {

// From --device and --peer-device.
struct DeviceNames {
  std::string own = "soft0";
  std::string peer = "soft0";
};
DeviceNames& device_names();

struct Shape {
  ibv_qp_type type = IBV_QPT_RC;
  bool qp_ex = false;
  bool shareable = true;
  bool events = false;
  bool srq = false;
  std::uint8_t rnr_retries = 7;
  unsigned mr_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                       IBV_ACCESS_REMOTE_ATOMIC;
};

struct Work {
  ibv_wr_opcode opcode = IBV_WR_SEND;
  std::uint32_t bytes = 8;
  std::uint64_t offset = 0;
  std::uint64_t remote_offset = 0;
  std::uint64_t id = 1;
  unsigned flags = IBV_SEND_SIGNALED;
  std::uint64_t operand = 0;
  std::uint64_t swap = 0;
  std::uint32_t lkey_error = 0;  // each is XORed into the key
  std::uint32_t rkey_error = 0;
  std::uint32_t qkey_error = 0;
};

// One QP with its own device, CQ and buffer, driven by plain verbs.
class End {
 public:
  static constexpr std::size_t buffer_bytes = std::size_t{1} << 20U;
  static constexpr std::uint32_t depth = 16;
  static constexpr std::uint32_t immediate = 0x01020304;

  End(const std::string& device, Shape shape);
  void connect(const End& peer);
  void move_to(ibv_qp_state state);
  void destroy_qp() { qp_.reset(); }
  void deregister() { mr_.reset(); }

  // Each returns the errno, or 0.
  int post(const Work& work);
  int post_receive(std::uint32_t length, std::uint64_t id = 2);

  // Waits for it; a test fails on the status GENERAL_ERR if none comes.
  ibv_wc completion();
  [[nodiscard]] bool stays_silent();
  void arm();
  [[nodiscard]] bool takes_event(int within_ms);

  [[nodiscard]] std::span<std::uint8_t> bytes() const;
  [[nodiscard]] std::uint64_t& word(std::size_t offset = 0) const;
  [[nodiscard]] std::uint32_t qp_number() const { return qp_->qp_num; }

 private:
  [[nodiscard]] std::optional<ibv_wc> poll_for(std::chrono::milliseconds time);
  [[nodiscard]] int build(const Work& work, const ibv_send_wr& wr);

  Shape shape_;
  std::unique_ptr<Device> device_;
  Port port_;
  std::unique_ptr<Buffer> buffer_;
  Handle<ibv_pd> pd_;
  Handle<ibv_mr> mr_;
  Handle<ibv_comp_channel> channel_;
  Handle<ibv_cq> cq_;
  Handle<ibv_srq> srq_;
  Handle<ibv_ah> destination_;
  Handle<ibv_qp> qp_;
  QpAddress peer_;
};

// Two connected ends: `near` has a counting pattern in its buffer, and `far` zeros.
struct Ends {
  explicit Ends(Shape shape);

  End near;
  End far;
};

}  // namespace perftest
