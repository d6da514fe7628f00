#pragma once

#include <infiniband/verbs.h>

#include <boost/core/noncopyable.hpp>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/device_kind.h"
#include "backend/verbs/devices/completion_timestamps.h"
#include "backend/verbs/devices/raw_port.h"
#include "memory/buffer.h"

namespace perftest {

struct DeviceIdentity {
  std::string name;
  DeviceKind kind = DeviceKind::adapter;
  ibv_transport_type transport = IBV_TRANSPORT_IB;
  std::string sysfs_path;  // This is empty for a built-in device.
};

struct CqOptions {
  std::uint32_t vector = 0;
  ibv_pd* lockless_pd = nullptr;
  bool has_timestamps = false;
};

// The verbs calls that do not dispatch through the context. Posting and polling do, so loops call
// libibverbs for those. A call fails as in verbs: it returns null with errno set, or the errno.
class Device : boost::noncopyable {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual DeviceIdentity identity() const = 0;
  [[nodiscard]] virtual ibv_device_attr attributes() const = 0;
  [[nodiscard]] virtual ibv_port_attr port(std::uint8_t number) const = 0;
  // Returns the GID table entries that are in use.
  [[nodiscard]] virtual std::vector<ibv_gid_entry> gids(std::uint8_t port) const = 0;
  // Gives the context for another thread, if that must share anything with this one.
  [[nodiscard]] virtual std::unique_ptr<Device> open_sibling() const { return nullptr; }
  // Null for a device that cannot have raw packet QPs.
  [[nodiscard]] virtual RawPort* raw() { return nullptr; }

  // Null for a device that has no timestamps.
  [[nodiscard]] virtual std::unique_ptr<CompletionTimestamps> timestamps() const { return nullptr; }
  // Returns the libibverbs context, or null for a built-in device. XRC, multicast and
  // provider-specific calls need it.
  [[nodiscard]] virtual ibv_context* verbs() const { return nullptr; }

  virtual ibv_pd* create_pd() = 0;
  // A parent domain with a thread domain, for objects that one thread alone uses.
  virtual ibv_pd* create_lockless_pd(ibv_pd* /*domain*/) {
    errno = EOPNOTSUPP;
    return nullptr;
  }
  virtual ibv_mr* register_memory(ibv_pd* pd, Memory memory, unsigned access) = 0;
  virtual ibv_comp_channel* create_channel() = 0;
  // A built-in device has only one completion vector, and takes no locks.
  virtual ibv_cq* create_cq(std::uint32_t entries, ibv_comp_channel* channel, CqOptions place) = 0;
  virtual ibv_srq* create_srq(ibv_pd* pd, ibv_srq_init_attr& attributes) = 0;
  virtual ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes) = 0;
  virtual ibv_ah* create_ah(ibv_pd* pd, ibv_ah_attr& attributes) = 0;

  // Null unless the QP was made with send_ops_flags.
  virtual ibv_qp_ex* qp_ex_of(ibv_qp* qp) = 0;
  virtual int modify(ibv_qp* qp, ibv_qp_attr& attributes, int mask) = 0;
  // Reads and acknowledges one event from a channel whose descriptor is readable.
  virtual ibv_cq* take_event(ibv_comp_channel* channel) = 0;

  virtual void destroy(ibv_pd* pd) noexcept = 0;
  virtual void destroy(ibv_mr* mr) noexcept = 0;
  virtual void destroy(ibv_comp_channel* channel) noexcept = 0;
  virtual void destroy(ibv_cq* cq) noexcept = 0;
  virtual void destroy(ibv_srq* srq) noexcept = 0;
  virtual void destroy(ibv_qp* qp) noexcept = 0;
  virtual void destroy(ibv_ah* address) noexcept = 0;
};

struct Release {
  Device* device = nullptr;  // The device must outlive every handle that it made.
  void operator()(auto* object) const noexcept { device->destroy(object); }
};

template <class Object>
using Handle = std::unique_ptr<Object, Release>;

}  // namespace perftest
