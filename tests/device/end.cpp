#include "device/end.h"

#include <poll.h>

#include <thread>

#include "backend/verbs/devices/open.h"
#include "backend/verbs/setup/connection.h"
#include "backend/verbs/setup/qp_set.h"
#include "util/error.h"
#include "util/mapping.h"

namespace perftest {
namespace {

constexpr std::uint32_t first_psn = 0x123456;

template <class Object>
Handle<Object> own(Device& device, Object* object) {
  if (object == nullptr) throw system_failure("cannot create a verbs object", errno);
  return {object, Release{&device}};
}

void modify(Device& device, ibv_qp* qp, ibv_qp_attr attributes, int mask) {
  if (const int code = device.modify(qp, attributes, mask | IBV_QP_STATE); code != 0)
    throw system_failure("cannot modify the QP", code);
}

std::uint64_t operations_of(ibv_qp_type type) {
  std::uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  if (type != IBV_QPT_UD)
    operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  if (type == IBV_QPT_RC)
    operations |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
                  IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
  return operations;
}

}  // namespace

DeviceNames& device_names() {
  static DeviceNames names;
  return names;
}

End::End(const std::string& device, Shape shape)
    : shape_(shape),
      device_(open_device(device)),
      port_(inspect_port(*device_, {})),
      buffer_(host_buffer(buffer_bytes,
                          shape.shareable && port_.device.kind == DeviceKind::shared_memory)),
      pd_(own(*device_, device_->create_pd())),
      mr_(own(*device_, device_->register_memory(pd_.get(), buffer_->memory(), shape.mr_access))),
      channel_(shape.events ? own(*device_, device_->create_channel()) : nullptr),
      cq_(own(*device_, device_->create_cq(16 * depth, channel_.get(), {}))) {
  ibv_srq_init_attr shared{.attr = {.max_wr = depth, .max_sge = 1}};
  if (shape.srq) srq_ = own(*device_, device_->create_srq(pd_.get(), shared));
  ibv_qp_init_attr_ex attributes{
      .send_cq = cq_.get(),
      .recv_cq = cq_.get(),
      .srq = srq_.get(),
      .cap = {.max_send_wr = depth,
              .max_recv_wr = depth,
              .max_send_sge = 1,
              .max_recv_sge = 1,
              .max_inline_data = 64},
      .qp_type = shape.type,
      .comp_mask =
          IBV_QP_INIT_ATTR_PD | (shape.qp_ex ? unsigned{IBV_QP_INIT_ATTR_SEND_OPS_FLAGS} : 0U),
      .pd = pd_.get(),
      .send_ops_flags = shape.qp_ex ? operations_of(shape.type) : 0};
  qp_ = own(*device_, device_->create_qp(attributes));
  modify(*device_, qp_.get(),
         {.qp_state = IBV_QPS_INIT,
          .qkey = default_qkey,
          .qp_access_flags = Shape{}.mr_access,
          .port_num = 1},
         IBV_QP_PKEY_INDEX | IBV_QP_PORT |
             (shape.type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
}

void End::connect(const End& peer) {
  peer_ = {.lid = peer.port_.lid,
           .gid = peer.port_.gid,
           .qp_number = peer.qp_number(),
           .rkey = peer.mr_->rkey,
           .address = address_of(peer.bytes().data())};
  ibv_ah_attr vector = address_vector({.gid_index = port_.capabilities.gid_index}, peer_);
  const bool reliable = shape_.type == IBV_QPT_RC;
  const bool datagram = shape_.type == IBV_QPT_UD;
  if (datagram) destination_ = own(*device_, device_->create_ah(pd_.get(), vector));

  modify(*device_, qp_.get(),
         {.qp_state = IBV_QPS_RTR,
          .path_mtu = IBV_MTU_4096,
          .rq_psn = first_psn,
          .dest_qp_num = peer_.qp_number,
          .ah_attr = vector,
          .max_dest_rd_atomic = 4,
          .min_rnr_timer = 12},
         (datagram ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
             (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0));
  // Not 7 retries, which rxe takes as "for ever".
  modify(*device_, qp_.get(),
         {.qp_state = IBV_QPS_RTS,
          .sq_psn = first_psn,
          .max_rd_atomic = 4,
          .timeout = 15,
          .retry_cnt = 6,
          .rnr_retry = shape_.rnr_retries},
         IBV_QP_SQ_PSN | (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                         IBV_QP_MAX_QP_RD_ATOMIC
                                   : 0));
}

void End::move_to(ibv_qp_state state) { modify(*device_, qp_.get(), {.qp_state = state}, 0); }

int End::post(const Work& work) {
  ibv_sge sge{.addr = address_of(bytes().data()) + work.offset,
              .length = work.bytes,
              .lkey = mr_->lkey ^ work.lkey_error};
  ibv_send_wr wr{.wr_id = work.id,
                 .sg_list = &sge,
                 .num_sge = 1,
                 .opcode = work.opcode,
                 .send_flags = work.flags};
  wr.imm_data = immediate;
  const std::uint64_t address = peer_.address + work.remote_offset;
  const std::uint32_t key = peer_.rkey ^ work.rkey_error;
  if (shape_.type == IBV_QPT_UD)
    wr.wr.ud = {.ah = destination_.get(),
                .remote_qpn = peer_.qp_number,
                .remote_qkey = default_qkey ^ work.qkey_error};
  else if (work.opcode > IBV_WR_RDMA_READ)
    wr.wr.atomic = {
        .remote_addr = address, .compare_add = work.operand, .swap = work.swap, .rkey = key};
  else
    wr.wr.rdma = {.remote_addr = address, .rkey = key};

  ibv_send_wr* bad_wr = nullptr;
  return shape_.qp_ex ? build(work, wr) : ibv_post_send(qp_.get(), &wr, &bad_wr);
}

int End::build(const Work& work, const ibv_send_wr& wr) {
  ibv_qp_ex* qp = device_->qp_ex_of(qp_.get());
  const std::uint64_t address = peer_.address + work.remote_offset;
  const std::uint32_t key = peer_.rkey ^ work.rkey_error;
  ibv_wr_start(qp);
  qp->wr_id = work.id;
  qp->wr_flags = work.flags;
  if (work.opcode == IBV_WR_SEND) ibv_wr_send(qp);
  if (work.opcode == IBV_WR_SEND_WITH_IMM) ibv_wr_send_imm(qp, immediate);
  if (work.opcode == IBV_WR_RDMA_WRITE) ibv_wr_rdma_write(qp, key, address);
  if (work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) ibv_wr_rdma_write_imm(qp, key, address, immediate);
  if (work.opcode == IBV_WR_RDMA_READ) ibv_wr_rdma_read(qp, key, address);
  if (work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
    ibv_wr_atomic_fetch_add(qp, key, address, work.operand);
  if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
    ibv_wr_atomic_cmp_swp(qp, key, address, work.operand, work.swap);
  if (shape_.type == IBV_QPT_UD)
    ibv_wr_set_ud_addr(qp, wr.wr.ud.ah, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey);
  const ibv_sge& sge = *wr.sg_list;
  if ((work.flags & IBV_SEND_INLINE) != 0)
    ibv_wr_set_inline_data(qp, pointer_to(sge.addr), sge.length);
  else
    ibv_wr_set_sge(qp, sge.lkey, sge.addr, sge.length);
  return ibv_wr_complete(qp);
}

int End::post_receive(std::uint32_t length, std::uint64_t id) {
  ibv_sge sge{.addr = address_of(bytes().data()), .length = length, .lkey = mr_->lkey};
  ibv_recv_wr wr{.wr_id = id, .sg_list = &sge, .num_sge = 1};
  ibv_recv_wr* bad_wr = nullptr;
  return srq_ ? ibv_post_srq_recv(srq_.get(), &wr, &bad_wr)
              : ibv_post_recv(qp_.get(), &wr, &bad_wr);
}

std::optional<ibv_wc> End::poll_for(std::chrono::milliseconds time) {
  for (const Instant deadline = steady_now() + time; steady_now() < deadline;) {
    if (ibv_wc completion{}; ibv_poll_cq(cq_.get(), 1, &completion) == 1) return completion;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return std::nullopt;
}

ibv_wc End::completion() {
  return poll_for(std::chrono::seconds(10)).value_or(ibv_wc{.status = IBV_WC_GENERAL_ERR});
}

bool End::stays_silent() { return !poll_for(std::chrono::milliseconds(60)); }

void End::arm() { ASSERT_EQ(ibv_req_notify_cq(cq_.get(), 0), 0); }

bool End::takes_event(int within_ms) {
  pollfd watched{.fd = channel_->fd, .events = POLLIN};
  return poll(&watched, 1, within_ms) == 1 && device_->take_event(channel_.get()) == cq_.get();
}

std::span<std::uint8_t> End::bytes() const {
  return {reinterpret_cast<std::uint8_t*>(buffer_->memory().data), buffer_bytes};
}

std::uint64_t& End::word(std::size_t offset) const {
  return *reinterpret_cast<std::uint64_t*>(&bytes()[offset]);
}

Ends::Ends(Shape shape) : near(device_names().own, shape), far(device_names().peer, shape) {
  near.connect(far);
  far.connect(near);
  std::size_t position = 0;
  for (std::uint8_t& byte : near.bytes()) byte = static_cast<std::uint8_t>(1 + (position++ % 251));
}

}  // namespace perftest
