#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <optional>

#include "backend/verbs/setup/port.h"
#include "backend/verbs/setup/subnet_groups.h"

namespace perftest {

// One side's multicast membership for -g. It must be destroyed before the QP that it attached.
class Multicast : boost::noncopyable {
 public:
  Multicast(Device& device, Port port, Path path);
  ~Multicast();

  // Joins this side's group, and makes `own` the group's address.
  void receive_on(ibv_qp* qp, Side side, QpAddress& own);
  // On InfiniBand a sender must be a member too.
  void send_to(const QpAddress& group);

 private:
  [[nodiscard]] std::uint16_t join_subnet(const Gid& group);
  void join_ip(const Gid& group);

  Device* device_;
  Port port_;
  Path path_;
  std::optional<SubnetGroups> subnet_;
  Descriptor ip_membership_;
  ibv_qp* attached_ = nullptr;
  QpAddress group_;
};

}  // namespace perftest
