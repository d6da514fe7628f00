#include "backend/verbs/setup/cm_link.h"

#include <fcntl.h>

#include <array>
#include <chrono>
#include <utility>

#include "host/locked_memory.h"
#include "util/units.h"

namespace perftest {
namespace {

// iWARP has no RNR retry, so these receives must hold the addresses of thousands of QPs at once.
constexpr std::uint32_t posted_receives = 32;
constexpr std::uint32_t place_bytes = 16 * kibibyte;
constexpr std::uint64_t sending = posted_receives;

template <class Object>
Object* made(Object* object) {
  check_cm(object == nullptr ? -1 : 0, "set up the control connection");
  return object;
}

ibv_mr* registered(ibv_mr* mr, std::size_t bytes) {
  if (mr == nullptr) throw pinning_failure("cannot set up the control connection", errno, bytes);
  return mr;
}

}  // namespace

CmLink::CmLink(std::unique_ptr<CmEvents> events, CmId id)
    : memory_(Mapping::anonymous(std::size_t{posted_receives + 1} * place_bytes)),
      events_(std::move(events)),
      id_(std::move(id)),
      pd_(made(ibv_alloc_pd(id_->verbs)), ibv_dealloc_pd),
      mr_(registered(ibv_reg_mr(pd_.get(), memory_.data(), memory_.size(),
                                unsigned{IBV_ACCESS_LOCAL_WRITE}),
                     memory_.size()),
          ibv_dereg_mr),
      channel_(made(ibv_create_comp_channel(id_->verbs)), ibv_destroy_comp_channel),
      completions_(made(ibv_create_cq(id_->verbs, posted_receives + 1, nullptr, channel_.get(), 0)),
                   ibv_destroy_cq) {
  fcntl(channel_->fd, F_SETFL, O_NONBLOCK);
  ibv_qp_init_attr attributes{.send_cq = completions_.get(),
                              .recv_cq = completions_.get(),
                              .cap = {.max_send_wr = 1,
                                      .max_recv_wr = posted_receives,
                                      .max_send_sge = 1,
                                      .max_recv_sge = 1},
                              .qp_type = IBV_QPT_RC,
                              .sq_sig_all = 1};
  check_cm(rdma_create_qp(id_.get(), pd_.get(), &attributes), "create the control queue pair");
  for (std::uint64_t index = 0; index < posted_receives; ++index)
    if (!post_receive(index)) throw Error("cannot post a receive for the control connection");
}

// The QP must be destroyed before its CQ and PD.
CmLink::~CmLink() {
  closing_.notify();
  if (carrier_.joinable()) carrier_.join();
  rdma_disconnect(id_.get());
  rdma_destroy_qp(id_.get());
}

Channel CmLink::open(std::unique_ptr<CmLink> link, pthread_t neighbour) {
  auto [outer, inner] = socket_pair();
  link->socket_ = std::move(inner);
  link->carrier_ = std::thread([carried = link.get()] { carried->carry(); });
  if (cpu_set_t cpus; pthread_getaffinity_np(neighbour, sizeof(cpus), &cpus) == 0)
    pthread_setaffinity_np(link->carrier_.native_handle(), sizeof(cpus), &cpus);
  const SocketAddress own = SocketAddress::of(rdma_get_local_addr(link->id()));
  return Channel(std::move(outer), own, std::move(link));
}

std::byte* CmLink::place(std::uint64_t index) const {
  return memory_.data() + (index * place_bytes);
}

bool CmLink::post_receive(std::uint64_t index) {
  ibv_sge sge{.addr = address_of(place(index)), .length = place_bytes, .lkey = mr_->lkey};
  ibv_recv_wr wr{.wr_id = index, .sg_list = &sge, .num_sge = 1};
  ibv_recv_wr* bad_wr = nullptr;
  return ibv_post_recv(id_->qp, &wr, &bad_wr) == 0;
}

// Any failure closes the socket, which the protocol takes for the peer's hanging up.
void CmLink::carry() {
  Deadline leave_by;
  for (bool alive = true; alive;) {
    ibv_req_notify_cq(completions_.get(), 0);
    if (!take_completions()) break;
    std::array watched{pollfd{.fd = channel_->fd, .events = POLLIN},
                       pollfd{.fd = events_->descriptor(), .events = POLLIN},
                       pollfd{.fd = is_sending_ ? -1 : socket_.get(), .events = POLLIN},
                       pollfd{.fd = leave_by ? -1 : closing_.descriptor(), .events = POLLIN}};
    if (!await_any(watched, leave_by)) break;
    // Allow a moment for the last write to be sent.
    if (watched[3].revents != 0) leave_by = steady_now() + std::chrono::seconds(1);
    ibv_cq* cq = nullptr;
    if (void* context = nullptr; ibv_get_cq_event(channel_.get(), &cq, &context) == 0)
      ibv_ack_cq_events(cq, 1);
    alive = (watched[1].revents == 0 || is_connected()) && (watched[2].revents == 0 || send_next());
  }
  static_cast<void>(take_completions());
  shutdown(socket_.get(), SHUT_RDWR);
}

bool CmLink::is_connected() const {
  try {
    const auto event = events_->poll();
    return !event || event->type == RDMA_CM_EVENT_ESTABLISHED ||
           event->type == RDMA_CM_EVENT_ADDR_CHANGE;
  } catch (const Error&) {
    return false;
  }
}

bool CmLink::take_completions() {
  for (ibv_wc done{}; ibv_poll_cq(completions_.get(), 1, &done) > 0;) {
    if (done.status != IBV_WC_SUCCESS) return false;
    if (done.wr_id == sending) {
      is_sending_ = false;
      continue;
    }
    // A failure is ignored: if our side has closed, its last messages must still be sent.
    send(socket_.get(), place(done.wr_id), done.byte_len, MSG_NOSIGNAL);
    if (!post_receive(done.wr_id)) return false;
  }
  return true;
}

// Upstream perftest's protocol waits for a reply after each write, so two writes never merge.
bool CmLink::send_next() {
  const ssize_t count = recv(socket_.get(), place(sending), place_bytes, 0);
  if (count <= 0) return false;
  ibv_sge sge{.addr = address_of(place(sending)),
              .length = static_cast<std::uint32_t>(count),
              .lkey = mr_->lkey};
  ibv_send_wr wr{.wr_id = sending, .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND};
  ibv_send_wr* bad_wr = nullptr;
  return is_sending_ = ibv_post_send(id_->qp, &wr, &bad_wr) == 0;
}

}  // namespace perftest
