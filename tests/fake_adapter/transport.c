/* Carries out one work request, at both of its ends. The target's process takes no part. */
#include <stdlib.h>
#include <time.h>

#include "adapter.h"

enum { GRH_LENGTH = sizeof(struct ibv_grh), MAX_BYTES_IN_CQE = 32 };

static bool is_reliable(enum qp_type type) {
  return type != UC && type != UD && type != RAW_PACKET;
}
static bool is_connected(enum qp_type type) { return type == RC || type == UC || type == XRC_SEND; }
static bool is_send(enum ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}
static bool is_atomic(enum ibv_wr_opcode opcode) {
  return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}
static bool fetches(enum ibv_wr_opcode opcode) {
  return opcode == IBV_WR_RDMA_READ || is_atomic(opcode);
}

void drop(const struct object* qp, const char* reason) {
  log_line("drop qp=%u reason=%s", qp->handle, reason);
}

/* A message passes through here on its way from one process to another. */
static uint8_t* staging_buffer(size_t length) {
  static uint8_t* bytes;
  static size_t room;

  if (length >= room) {
    free(bytes);
    room = length + 1;
    if (!(bytes = malloc(room))) give_up("cannot stage a message");
  }
  return bytes;
}

static bool translate_list(uint32_t pd, struct sg_list* list, unsigned access) {
  for (struct ibv_sge* sge = list->sge; sge < list->sge + list->count; sge++)
    if (sge->lkey != NULL_LKEY && !translate(pd, sge, access)) return false;
  return true;
}

static uint64_t length_of(const struct sg_list* list) {
  uint64_t length = 0;

  for (unsigned index = 0; index < list->count; index++) length += list->sge[index].length;
  return length;
}

static void gather(const struct object* qp, const struct send_wqe* wqe, uint8_t* bytes) {
  memcpy(bytes, wqe->inline_data, wqe->inline_length);
  bytes += wqe->inline_length;
  for (const struct ibv_sge* sge = wqe->list.sge; sge < wqe->list.sge + wqe->list.count;
       bytes += sge++->length) {
    if (sge->lkey == NULL_LKEY)
      memset(bytes, 0, sge->length);
    else
      read_memory(qp, sge->addr, bytes, sge->length);
  }
}

/* Writes `length` bytes into the list, from `offset` on. */
static void scatter(const struct object* owner, const struct sg_list* list, size_t offset,
                    const void* bytes, size_t length) {
  for (const struct ibv_sge* sge = list->sge; length > 0; sge++) {
    if (offset >= sge->length) {
      offset -= sge->length;
      continue;
    }
    const size_t part = length < sge->length - offset ? length : sge->length - offset;
    if (sge->lkey != NULL_LKEY) write_memory(owner, sge->addr + offset, bytes, part);
    bytes = (const char*)bytes + part;
    length -= part;
    offset = 0;
  }
}

static enum outcome place(const struct object* qp, const struct object* queue, struct recv_wqe* wqe,
                          struct recv_completion* completion) {
  const struct message* message = completion->message;
  const size_t header = qp->qp.type == UD ? GRH_LENGTH : 0;

  if (!translate_list(queue->pd, &wqe->list, IBV_ACCESS_LOCAL_WRITE))
    return fault(BAD_LKEY, "recv: on QP %u, the lkey does not allow a write to the buffer",
                 qp->handle);
  if (header + message->length > length_of(&wqe->list)) {
    /* Anyone may send a long frame, so it breaks no rule of the receiver's. */
    if (qp->qp.type == RAW_PACKET) return BAD_LENGTH;
    return fault(BAD_LENGTH, "recv: on QP %u, %zu bytes came for a buffer of %zu", qp->handle,
                 header + message->length, (size_t)length_of(&wqe->list));
  }
  if (!settings.uncounted_grh) completion->byte_len += header;
  completion->is_in_cqe = qp->qp.scatters_to_cqe && message->length <= MAX_BYTES_IN_CQE;
  if (header && message->grh) scatter(queue, &wqe->list, 0, message->grh, header);
  if (!completion->is_in_cqe) scatter(queue, &wqe->list, header, message->bytes, message->length);
  return SUCCESS;
}

/* It returns what the sender would be told. */
enum outcome receive(struct object* qp, struct object* queue, const struct message* message) {
  struct recv_wqe wqe;

  if (!driver()->has_recv(queue)) return NOT_YET;
  driver()->take_recv(queue, &wqe);
  struct recv_completion completion = {
      .id = wqe.id, .byte_len = message->length, .message = message};
  if (is_send(message->opcode)) completion.outcome = place(qp, queue, &wqe, &completion);
  if (settings.logs_wqes)
    log_line("recv qp=%u length=%zu num_sge=%u byte_len=%u", qp->handle,
             (size_t)length_of(&wqe.list), wqe.list.count, completion.byte_len);
  driver()->complete_recv(qp, queue, &completion);
  if (completion.outcome == SUCCESS) return SUCCESS;
  if (is_reliable(qp->qp.type)) qp->qp.state = IBV_QPS_ERR;
  return completion.outcome == BAD_LENGTH ? REMOTE_LENGTH : REMOTE_OPERATION;
}

static enum outcome deliver(const struct object* qp, const struct send_wqe* wqe,
                            struct object* target, struct object* queue) {
  const uint16_t lid = lid_of(qp, qp->qp.port);
  uint8_t* bytes = staging_buffer(wqe->length);
  struct ibv_grh grh = {.hop_limit = wqe->dest.hop_limit};
  struct message message = {.opcode = wqe->opcode,
                            .bytes = bytes,
                            .length = wqe->length,
                            .imm_data = wqe->imm_data,
                            .src_qpn = qp->handle,
                            .slid = lid};

  if (wqe->dest.is_global && gid_at(lid, wqe->dest.sgid_index)) {
    memcpy(grh.sgid.raw, gid_at(lid, wqe->dest.sgid_index), sizeof(grh.sgid));
    memcpy(grh.dgid.raw, wqe->dest.dgid, sizeof(grh.dgid));
    message.grh = &grh;
  }
  return receive(target, queue, &message);
}

/* EFA's firmware answers a read or a write only from an address for which the target has an AH. */
static bool has_ah_for(const struct object* target, const struct object* initiator) {
  FOR_EACH(AH, ah) {
    if (ah->pd == target->pd && route(&ah->ah) == lid_of(initiator, initiator->qp.port))
      return true;
  }
  return false;
}

static bool run_atomic(const struct object* target, uint64_t address, const struct send_wqe* wqe,
                       void* before) {
  uint64_t value;

  if (!read_memory(target, address, &value, sizeof(value))) return false;
  memcpy(before, &value, sizeof(value));
  if (wqe->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
    value += wqe->swap_add;
  else if (value == wqe->compare)
    value = wqe->swap_add;
  return write_memory(target, address, &value, sizeof(value));
}

/* The last byte lands last, because a latency test watches it. */
static bool run_write(const struct object* target, uint64_t address, const uint8_t* bytes,
                      size_t length) {
  return length == 0 || (write_memory(target, address, bytes, length - 1) &&
                         write_memory(target, address + length - 1, bytes + length - 1, 1));
}

static unsigned access_for(enum ibv_wr_opcode opcode) {
  if (is_atomic(opcode)) return IBV_ACCESS_REMOTE_ATOMIC;
  return opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
}

static enum outcome access_remote(const struct object* qp, const struct send_wqe* wqe,
                                  const struct object* target, uint32_t pd) {
  const unsigned access = access_for(wqe->opcode);
  struct ibv_sge remote = {.addr = wqe->remote_addr, .length = wqe->length, .lkey = wqe->rkey};
  uint8_t* bytes = staging_buffer(wqe->length);
  bool is_alive;

  if (target->qp.type == SRD && !has_ah_for(target, qp))
    return fault(REMOTE_UNKNOWN_PEER, "rdma: the target of QP %u has no AH for it", qp->handle);
  if (target->qp.type != SRD && !(target->qp.access & access))
    return fault(REMOTE_ACCESS, "rdma: QP %u does not grant access %#x", target->handle, access);
  /* The manual gives a null MR no rkey, but upstream perftest, in NVIDIA's own change, uses its
   * lkey as one. */
  if (wqe->rkey == NULL_LKEY && target->qp.type != SRD) {
    if (fetches(wqe->opcode))
      scatter(qp, &wqe->list, 0, memset(bytes, 0, wqe->length), wqe->length);
    return SUCCESS;
  }
  if (!translate(pd, &remote, access))
    return fault(REMOTE_ACCESS, "rdma: rkey %#x does not grant access %#x to those %u bytes",
                 wqe->rkey, access, wqe->length);
  if (is_atomic(wqe->opcode) && (wqe->remote_addr % 8 || wqe->length != 8))
    return fault(REMOTE_LENGTH, "rdma: an atomic needs 8 aligned bytes");
  if (is_atomic(wqe->opcode))
    is_alive = run_atomic(target, remote.addr, wqe, bytes);
  else if (wqe->opcode == IBV_WR_RDMA_READ)
    is_alive = read_memory(target, remote.addr, bytes, wqe->length);
  else
    is_alive = run_write(target, remote.addr, bytes, wqe->length);
  if (is_alive && fetches(wqe->opcode)) scatter(qp, &wqe->list, 0, bytes, wqe->length);
  return is_alive ? SUCCESS : UNREACHABLE;
}

static enum qp_type peer_type(enum qp_type type) {
  if (type == XRC_SEND) return XRC_RECV;
  return type == DCI ? DCT : type;
}

/* It is null if the target takes the packet. A wrong address may be the user's, so it is no fault.
 */
static const char* why_undeliverable(const struct object* qp, const struct send_wqe* wqe,
                                     const struct object* target) {
  const enum qp_type type = qp->qp.type;
  uint8_t probe;

  if (!target || target->qp.type != peer_type(type) || target->qp.state == IBV_QPS_ERR)
    return "no_such_qp";
  if (target->qp.state < IBV_QPS_RTR) return NULL;
  if (route(&wqe->dest) != lid_of(target, target->qp.port)) return "address";
  if (target->qp.pkey_index != qp->qp.pkey_index) return "pkey";
  if ((type == UD || type == SRD) && wqe->qkey != target->qp.qkey) return "qkey";
  if (is_reliable(type) && is_connected(type) &&
      (target->qp.dest_qpn != qp->handle || route(&target->qp.dest) != lid_of(qp, qp->qp.port)))
    return "return_address";
  if (!is_local(target) && target->qp.rq.doorbell &&
      !read_memory(target, target->qp.rq.doorbell, &probe, 1))
    return "peer_ended";
  return NULL;
}

/* These are the things on which the two ends must have agreed beforehand. */
static enum outcome check_agreement(const struct object* qp, const struct send_wqe* wqe,
                                    const struct object* target) {
  const enum qp_type type = qp->qp.type;

  if (type == DCI && wqe->dc_key != target->qp.dc_key)
    return fault(REMOTE_ACCESS, "send: QP %u has the wrong key for its DCT", qp->handle);
  if (is_connected(type) && is_reliable(type) && qp->qp.sq_psn != target->qp.rq_psn)
    return fault(UNREACHABLE, "send: QP %u starts at a PSN that its peer does not expect",
                 qp->handle);
  if (is_connected(type) && qp->qp.path_mtu != target->qp.path_mtu &&
      wqe->length >
          128U << (qp->qp.path_mtu < target->qp.path_mtu ? qp->qp.path_mtu : target->qp.path_mtu))
    return fault(REMOTE_LENGTH, "send: QP %u and its peer have different path MTUs", qp->handle);
  return SUCCESS;
}

/* The queue also gives the PD in which an XRC request's rkey is looked up. */
static struct object* receive_queue_of(struct object* target, const struct send_wqe* wqe) {
  if (target->qp.type != XRC_RECV)
    return target->qp.srq ? find_object(SRQ, target->qp.srq) : target;
  struct object* srq = find_object(SRQ, wqe->srqn);
  return srq && srq->srq.xrcd == target->qp.xrcd ? srq : NULL;
}

static enum outcome unicast(const struct object* qp, const struct send_wqe* wqe) {
  struct object* target = find_object(QP, wqe->dest_qpn);
  const char* reason = why_undeliverable(qp, wqe, target);
  const bool needs_recv = is_send(wqe->opcode) || wqe->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

  if (reason) {
    drop(qp, reason);
    return UNREACHABLE;
  }
  if (target->qp.state < IBV_QPS_RTR) return NOT_YET;
  struct object* queue = receive_queue_of(target, wqe);
  if (!queue) return fault(REMOTE_LENGTH, "send: SRQ %u is not in the target's domain", wqe->srqn);
  enum outcome outcome = check_agreement(qp, wqe, target);
  if (outcome != SUCCESS) return outcome;
  if (needs_recv && !driver()->has_recv(queue)) return NOT_YET;
  if (!fetches(wqe->opcode)) gather(qp, wqe, staging_buffer(wqe->length));
  if (!is_send(wqe->opcode))
    outcome = access_remote(qp, wqe, target, target->qp.type == XRC_RECV ? queue->pd : target->pd);
  return outcome == SUCCESS && needs_recv ? deliver(qp, wqe, target, queue) : outcome;
}

static void multicast(const struct object* qp, const struct send_wqe* wqe) {
  gather(qp, wqe, staging_buffer(wqe->length));
  FOR_EACH(MCAST, member) {
    struct object* target = find_object(QP, member->mcast.qp);

    if (memcmp(member->mcast.mgid, wqe->dest.dgid, sizeof(wqe->dest.dgid)) != 0 ||
        (settings.adapter == INFINIBAND && member->mcast.mlid != wqe->dest.dlid) ||
        target->qp.qkey != wqe->qkey)
      continue;
    if (target->qp.state < IBV_QPS_RTR ||
        deliver(qp, wqe, target, receive_queue_of(target, wqe)) == NOT_YET)
      drop(qp, "no_receive");
  }
}

static uint32_t longest_message(const struct qp* qp, enum ibv_wr_opcode opcode) {
  if (qp->type == RAW_PACKET) return MAX_FRAME;
  if (qp->type == UD) return 128U << capabilities.port.active_mtu;
  if (qp->type == SRD && !is_send(opcode)) return EFA_MAX_RDMA_SIZE;
  return capabilities.port.max_msg_sz ?: 1U << 30;
}

static enum outcome check_request(const struct object* qp, struct send_wqe* wqe) {
  const enum qp_type type = qp->qp.type;

  if (((type == UD || type == RAW_PACKET) && !is_send(wqe->opcode)) ||
      (type == UC && fetches(wqe->opcode)))
    return fault(BAD_OPCODE, "send: type %s has no opcode %d", qp_type_names[type], wqe->opcode);
  if (fetches(wqe->opcode) && wqe->inline_length)
    return fault(BAD_OPCODE, "send: a read or an atomic cannot be inline");
  if (wqe->length > longest_message(&qp->qp, wqe->opcode))
    return fault(BAD_LENGTH, "send: %u bytes are too many for type %s", wqe->length,
                 qp_type_names[type]);
  if (!translate_list(qp->pd, &wqe->list, fetches(wqe->opcode) ? IBV_ACCESS_LOCAL_WRITE : 0))
    return fault(BAD_LKEY, "send: on QP %u, the lkey does not cover the buffer", qp->handle);
  return SUCCESS;
}

static bool is_lost_on_purpose(void) {
  static uint64_t count;

  count++;
  return count > settings.lose_after || (settings.lose_every && count % settings.lose_every == 0);
}

/* A slow port passes one message in every 2 ms. */
static bool must_wait(const struct object* qp) {
  static int64_t free_at;
  struct timespec now;

  if (!settings.slow_lid || lid_of(qp, qp->qp.port) != settings.slow_lid) return false;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t microseconds = (now.tv_sec * 1000000) + (now.tv_nsec / 1000);
  if (microseconds < free_at) return true;
  free_at = microseconds + 2000;
  return false;
}

static bool is_paused(const struct object* qp) {
  static uint64_t count;

  return qp->qp.dest.sl == settings.paused_sl && ++count > 1000;
}

enum outcome execute(struct object* qp, struct send_wqe* wqe) {
  enum outcome outcome = check_request(qp, wqe);

  if (outcome != SUCCESS) return outcome;
  if (must_wait(qp) || is_paused(qp)) return NOT_YET;
  if (!is_reliable(qp->qp.type) && is_lost_on_purpose()) {
    drop(qp, "injected");
    return SUCCESS;
  }
  if (qp->qp.type == RAW_PACKET) {
    gather(qp, wqe, staging_buffer(wqe->length));
    send_frame(qp, staging_buffer(wqe->length), wqe->length);
  } else if (qp->qp.type == UD && wqe->dest_qpn == MULTICAST_QPN) {
    multicast(qp, wqe);
  } else {
    outcome = unicast(qp, wqe);
  }
  if (is_reliable(qp->qp.type)) return outcome;
  /* An unreliable sender is never told what became of its message. */
  if (outcome == NOT_YET) drop(qp, "no_receive");
  return SUCCESS;
}
