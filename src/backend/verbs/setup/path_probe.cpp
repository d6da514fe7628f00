#include "backend/verbs/setup/path_probe.h"

#include <endian.h>

#include <cstring>
#include <thread>

#include "backend/verbs/setup/qp_set.h"
#include "util/error.h"

namespace perftest {
namespace {

constexpr std::uint32_t probes_of_each_size =
    8;  // Half of the probes are small, and half are MTU-sized.
constexpr std::uint32_t small_probe_bytes = 8;
constexpr std::uint64_t probe_sent = 1;

template <class Object>
Handle<Object> for_path_probe(Device& device, Object* object) {
  if (object == nullptr) throw Error("cannot probe the path");
  return {object, Release{&device}};
}

}  // namespace

PathProbe::PathProbe(Device& device, const Path& path)
    : device_(&device),
      path_(path),
      pd_(for_path_probe(device, device.create_pd())),
      buffer_(host_buffer(round_up(path.mtu_bytes + grh_bytes, page_bytes()),
                          device.identity().kind == DeviceKind::shared_memory)),
      mr_(for_path_probe(
          device, device.register_memory(pd_.get(), buffer_->memory(), IBV_ACCESS_LOCAL_WRITE))),
      completions_(for_path_probe(device, device.create_cq(2 * probes_of_each_size, nullptr, {}))) {
  ibv_qp_init_attr_ex attributes{.send_cq = completions_.get(),
                                 .recv_cq = completions_.get(),
                                 .cap = {.max_send_wr = probes_of_each_size,
                                         .max_recv_wr = probes_of_each_size,
                                         .max_send_sge = 1,
                                         .max_recv_sge = 1},
                                 .qp_type = IBV_QPT_UD,
                                 .sq_sig_all = 1,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD,
                                 .pd = pd_.get()};
  qp_ = for_path_probe(device, device.create_qp(attributes));
  initialise_qp(device, qp_.get(), path_, std::nullopt);
  connect_qp(device, qp_.get(), path_, {}, {});

  ibv_sge sge{
      .addr = address_of(mr_->addr), .length = path.mtu_bytes + grh_bytes, .lkey = mr_->lkey};
  ibv_recv_wr wr{.sg_list = &sge, .num_sge = 1};
  ibv_recv_wr* bad_wr = nullptr;
  for (std::uint32_t posted = 0; posted < probes_of_each_size; ++posted)
    if (ibv_post_recv(qp_.get(), &wr, &bad_wr) != 0) throw Error("cannot probe the path");
}

void PathProbe::send(const QpAddress& remote, std::uint32_t remote_qpn, std::uint32_t bytes) {
  if (!ah_) {
    ibv_ah_attr vector = address_vector(path_, remote);
    ah_ = for_path_probe(*device_, device_->create_ah(pd_.get(), vector));
  }
  ibv_sge sge{.addr = address_of(mr_->addr), .length = bytes, .lkey = mr_->lkey};
  ibv_send_wr wr{.wr_id = probe_sent, .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND};
  wr.wr.ud = {.ah = ah_.get(), .remote_qpn = remote_qpn, .remote_qkey = default_qkey};
  ibv_send_wr* bad_wr = nullptr;
  if (ibv_post_send(qp_.get(), &wr, &bad_wr) != 0) throw Error("cannot probe the path");
}

void PathProbe::send_secret(const QpAddress& remote, std::uint32_t remote_qpn,
                            std::uint64_t secret) {
  // This frees the send queue's entries of the earlier tries.
  static_cast<void>(take_secret());
  const std::uint64_t bytes = htole64(secret);
  std::memcpy(mr_->addr, &bytes, sizeof(bytes));
  send(remote, remote_qpn, sizeof(bytes));
}

std::optional<std::uint64_t> PathProbe::take_secret() {
  for (ibv_wc done{}; ibv_poll_cq(completions_.get(), 1, &done) > 0;) {
    if (done.status != IBV_WC_SUCCESS || done.wr_id == probe_sent) continue;
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, buffer_->memory().data + grh_bytes, sizeof(bytes));
    return le64toh(bytes);
  }
  return std::nullopt;
}

PathProbeReport PathProbe::probe_path(const QpAddress& remote, std::uint32_t remote_qpn) {
  for (std::uint32_t sent = 0; sent < probes_of_each_size; ++sent)
    send(remote, remote_qpn, sent < probes_of_each_size / 2 ? small_probe_bytes : path_.mtu_bytes);

  PathProbeReport heard;
  const Instant deadline = steady_now() + std::chrono::milliseconds(200);
  // Poll once more after the deadline, in case this thread slept through it.
  for (bool is_late = false; !is_late && heard.small + heard.large < probes_of_each_size;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    is_late = steady_now() >= deadline;
    for (ibv_wc done{}; ibv_poll_cq(completions_.get(), 1, &done) > 0;)
      if (done.status == IBV_WC_SUCCESS && done.wr_id != probe_sent)
        ++(done.byte_len > grh_bytes + small_probe_bytes ? heard.large : heard.small);
  }
  return heard;
}

}  // namespace perftest
