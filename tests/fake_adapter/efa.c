/* EFA: its parts of the commands, and its queues. The kernel allocates these, and libefa maps them.
 */
#include <unistd.h>

#include "adapter.h"
#include "efa_layouts.h"

enum { MAX_SQ_WR = 4096, MAX_RQ_WR = 32768, MAX_RECV_SGE = 3, UNKNOWN_AH = 0xffff };

static uint16_t max_inline(void) {
  return lacks("wide_wqes") ? EFA_MAX_INLINE : EFA_WIDE_MAX_INLINE;
}

/* Mirrors efa_alloc_ucontext. */
static void get_context(struct command* command) {
  const struct efa_context_response response = {
      .udata_commands = EFA_UDATA_FOR_QUERY_DEVICE | EFA_UDATA_FOR_CREATE_AH,
      .sub_cqs_per_cq = 1,
      .inline_buf_size = EFA_MAX_INLINE,
      .max_llq_size = MAX_SQ_WR * EFA_WQE_BYTES,
      .max_tx_batch = 16,
      .min_sq_wr = 32,
      .inline_buf_size_ex = max_inline(),
  };
  RESPOND_AS_DRIVER(command, response);
}

/* Mirrors efa_query_device. */
static void describe_device(struct command* command) {
  const struct efa_device_response response = {
      .max_sq_wr = MAX_SQ_WR,
      .max_rq_wr = MAX_RQ_WR,
      .max_sq_sge = EFA_MAX_SEND_SGE,
      .max_rq_sge = MAX_RECV_SGE,
      .max_rdma_size = EFA_MAX_RDMA_SIZE,
      .device_caps = EFA_CAP_RDMA_READ | EFA_CAP_RNR_RETRY | EFA_CAP_CQ_NOTIFICATIONS |
                     (lacks("rdma_write") ? 0 : EFA_CAP_RDMA_WRITE),
  };
  RESPOND_AS_DRIVER(command, response);
}

/* Each key that libefa maps is the address of pages that are mapped already. It unmaps them itself.
 */
static uint64_t map(struct object* context, size_t length, uint64_t offset) { return offset; }

static struct ring new_ring(uint32_t size, uint32_t stride) {
  return (struct ring){.buffer = map_pages(size),
                       .doorbell = map_pages(1),
                       .entries = size / stride,
                       .stride = stride};
}

static uint64_t mapped_size(const struct ring* ring) {
  const uint64_t page = getpagesize();
  return ((uint64_t)ring->entries * ring->stride + page - 1) / page * page;
}

static void attach_cq(struct command* command, struct object* cq, uint32_t cqe) {
  const struct efa_cq_request* request = command->driver_request;
  const struct ring ring = cq->cq.ring = new_ring(cqe * request->entry_size, request->entry_size);
  const struct efa_cq_response response = {.comp_mask = EFA_CQ_HAS_DOORBELL,
                                           .ring_key = ring.buffer,
                                           .ring_size = mapped_size(&ring),
                                           .cq_index = cq->handle,
                                           .doorbell_key = ring.doorbell};

  RESPOND_AS_DRIVER(command, response);
}

/* Mirrors efa_qp_validate_cap. */
static int attach_qp(struct command* command, struct object* object) {
  const struct efa_qp_request* request = command->driver_request;
  struct qp* qp = &object->qp;

  if (qp->cap.max_send_wr > MAX_SQ_WR || qp->cap.max_recv_wr > MAX_RQ_WR ||
      qp->cap.max_send_sge > EFA_MAX_SEND_SGE || qp->cap.max_recv_sge > MAX_RECV_SGE ||
      qp->cap.max_inline_data > max_inline())
    return refuse(EINVAL, "create_qp max_send_wr=%u max_recv_wr=%u max_inline_data=%u",
                  qp->cap.max_send_wr, qp->cap.max_recv_wr, qp->cap.max_inline_data);
  /* No field states the size of a WQE, so it follows from the ring's size and depth. */
  const bool is_wide = request->sq_ring_size > qp->cap.max_send_wr * EFA_WQE_BYTES;
  if (is_wide && lacks("wide_wqes")) return fault(EINVAL, "create_qp: this EFA has no wide WQEs");
  qp->sq = new_ring(request->sq_ring_size, is_wide ? EFA_WIDE_WQE_BYTES : EFA_WQE_BYTES);
  qp->rq = new_ring(request->rq_ring_size, sizeof(struct efa_recv_descriptor));
  const struct efa_qp_response response = {.rq_key = qp->rq.buffer,
                                           .rq_size = mapped_size(&qp->rq),
                                           .rq_doorbell_key = qp->rq.doorbell,
                                           .sq_doorbell_key = qp->sq.doorbell,
                                           .sq_key = qp->sq.buffer};
  RESPOND_AS_DRIVER(command, response);
  return 0;
}

/*
 * A PD has one AH number for each GID, by which libfabric knows the sender of a message. A port's
 * GID ends with the port's number.
 */
static uint16_t ah_number(uint32_t pd, uint16_t port) {
  FOR_EACH(AH, ah) {
    if (ah->pd == pd && ah->ah.dgid[15] == port) return ah->handle;
  }
  return UNKNOWN_AH;
}

static void attach_ah(struct command* command, const struct object* ah) {
  const struct efa_ah_response response = {.ah = ah_number(ah->pd, ah->ah.dgid[15])};
  RESPOND_AS_DRIVER(command, response);
}

/* A doorbell whose owner has ended shows nothing new. */
static uint16_t read_doorbell(const struct object* owner, const struct ring* ring) {
  uint32_t value;
  return read_memory(owner, ring->doorbell, &value, sizeof(value)) ? le32toh(value) : ring->count;
}

static uint64_t join_halves(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }

static void add_buffer(struct send_wqe* wqe, const struct efa_buffer* buffer) {
  wqe->list.sge[wqe->list.count++] =
      (struct ibv_sge){.addr = join_halves(buffer->address_high, buffer->address_low),
                       .length = buffer->length,
                       .lkey = buffer->key & EFA_KEY_MASK};
  wqe->length += buffer->length;
}

static void take_inline(struct send_wqe* wqe, const uint8_t* data, uint16_t length) {
  wqe->length = wqe->inline_length = length;
  memcpy(wqe->inline_data, data, length < EFA_WIDE_MAX_INLINE ? length : EFA_WIDE_MAX_INLINE);
}

static void decode_send(const struct efa_send_wqe* native, struct send_wqe* wqe) {
  wqe->opcode = native->opcode_and_flags & EFA_SEND_HAS_IMM ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
  if (native->opcode_and_flags & EFA_SEND_IS_INLINE) {
    take_inline(wqe, native->inline_data, native->count);
    return;
  }
  for (unsigned index = 0; index < native->count && index < EFA_MAX_SEND_SGE; index++)
    add_buffer(wqe, &native->buffers[index]);
}

static enum outcome decode_rdma(const struct efa_send_wqe* native, bool is_wide,
                                struct send_wqe* wqe) {
  const bool is_inline = native->opcode_and_flags & EFA_SEND_IS_INLINE;

  wqe->opcode =
      native->opcode_and_flags & EFA_SEND_HAS_IMM ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
  if (wqe->native_opcode == EFA_RDMA_READ) wqe->opcode = IBV_WR_RDMA_READ;
  if (is_inline && (!is_wide || wqe->opcode == IBV_WR_RDMA_READ))
    return fault(BAD_OPCODE, "send: a read, or a write in a narrow WQE, cannot be inline");
  wqe->remote_addr = join_halves(native->remote.address_high, native->remote.address_low);
  wqe->rkey = native->remote.key;
  if (is_inline)
    take_inline(wqe, native->inline_write_data, native->count);
  else
    add_buffer(wqe, &native->local);
  return SUCCESS;
}

static bool peek_send(const struct object* qp, struct send_wqe* wqe) {
  const struct ring* sq = &qp->qp.sq;

  if (read_doorbell(qp, sq) == (uint16_t)sq->count) return false;
  const struct efa_send_wqe* native = (const void*)entry_at(sq, sq->count);
  const struct object* ah = find_object(AH, native->ah);
  wqe->id = native->id;
  wqe->ring_entries = 1;
  wqe->native_opcode = native->opcode_and_flags & EFA_OPCODE_MASK;
  wqe->is_signaled = native->completion_flags & EFA_SEND_IS_SIGNALED;
  wqe->imm_data = native->imm_data;
  wqe->dest = ah ? ah->ah : qp->qp.dest;
  wqe->dest_qpn = native->dest_qpn;
  wqe->qkey = native->qkey;
  wqe->length = wqe->inline_length = wqe->list.count = 0;
  wqe->outcome = SUCCESS;
  if (wqe->native_opcode == EFA_SEND)
    decode_send(native, wqe);
  else
    wqe->outcome = decode_rdma(native, sq->stride == EFA_WIDE_WQE_BYTES, wqe);
  if (!ah || ah->pd != qp->pd)
    wqe->outcome = fault(BAD_AH, "send: QP %u names no AH of its PD", qp->handle);
  return true;
}

static bool has_recv(const struct object* qp) {
  return qp->qp.rq.entries && read_doorbell(qp, &qp->qp.rq) != (uint16_t)qp->qp.rq.count;
}

static void take_recv(struct object* qp, struct recv_wqe* wqe) {
  struct efa_recv_descriptor native = {0};

  for (wqe->list.count = 0; wqe->list.count < MAX_RECV_SGE && !(native.key_and_flags >> 31);) {
    read_memory(qp, entry_at(&qp->qp.rq, qp->qp.rq.count++), &native, sizeof(native));
    /* libefa puts the id only in the first descriptor. */
    if (wqe->list.count == 0) wqe->id = native.id;
    wqe->list.sge[wqe->list.count++] =
        (struct ibv_sge){.addr = join_halves(native.address_high, native.address_low),
                         .length = native.length,
                         .lkey = native.key_and_flags & EFA_KEY_MASK};
  }
}

/* The phase hands the CQE to the provider, so the flags are written last. */
static void write_cqe(uint32_t handle, struct efa_cqe* cqe, enum outcome outcome) {
  static const uint8_t statuses[OUTCOMES] = {
      [SUCCESS] = EFA_OK,
      [FLUSHED] = EFA_FLUSHED,
      [BAD_OPCODE] = EFA_UNSUPPORTED_OP,
      [BAD_AH] = EFA_INVALID_AH,
      [BAD_LKEY] = EFA_INVALID_LKEY,
      [BAD_LENGTH] = EFA_BAD_LENGTH,
      [UNREACHABLE] = EFA_UNRESPONSIVE_REMOTE,
      [REMOTE_ACCESS] = EFA_REMOTE_BAD_ADDRESS,
      [REMOTE_LENGTH] = EFA_REMOTE_BAD_LENGTH,
      [REMOTE_OPERATION] = EFA_REMOTE_BAD_STATUS,
      [REMOTE_UNKNOWN_PEER] = EFA_REMOTE_UNKNOWN_PEER,
  };
  struct object* cq = find_object(CQ, handle);
  struct ring* ring = &cq->cq.ring;
  const uint64_t address = entry_at(ring, ring->count);
  const bool phase = !(ring->count & ring->entries);
  const uint8_t flags = cqe->flags | phase;

  if ((uint16_t)(ring->count - read_doorbell(cq, ring)) >= ring->entries) {
    fault(0, "cq: CQ %u is overrun", handle);
    return;
  }
  cqe->status = statuses[outcome];
  cqe->flags = !phase;
  write_memory(cq, address, cqe, ring->stride < sizeof(*cqe) ? ring->stride : sizeof(*cqe));
  write_memory(cq, address + offsetof(struct efa_cqe, flags), &flags, sizeof(flags));
  ring->count++;
}

static void complete_send(struct object* qp, const struct send_wqe* wqe, enum outcome outcome) {
  struct efa_cqe cqe = {.id = wqe->id,
                        .flags = EFA_CQE_SEND | wqe->native_opcode << EFA_CQE_OPCODE_SHIFT,
                        .qpn = qp->handle};
  write_cqe(qp->qp.send_cq, &cqe, outcome);
}

static void complete_recv(const struct object* qp, const struct object* queue,
                          const struct recv_completion* completion) {
  const struct message* message = completion->message;
  struct efa_cqe cqe = {.id = completion->id,
                        .flags = EFA_CQE_RECV,
                        .qpn = qp->handle,
                        .length = completion->byte_len,
                        .ah = ah_number(qp->pd, message->slid),
                        .src_qpn = message->src_qpn,
                        .imm_data = message->imm_data,
                        .length_high = completion->byte_len >> 16};

  if (message->opcode != IBV_WR_SEND) cqe.flags |= EFA_CQE_HAS_IMM;
  if (message->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
    cqe.flags |= EFA_RDMA_WRITE << EFA_CQE_OPCODE_SHIFT;
  write_cqe(qp->qp.recv_cq, &cqe, completion->outcome);
}

const struct driver efa_driver = {
    .get_context = get_context,
    .query_device = describe_device,
    .map = map,
    .create_cq = attach_cq,
    .create_qp = attach_qp,
    .create_ah = attach_ah,
    .peek_send = peek_send,
    .complete_send = complete_send,
    .has_recv = has_recv,
    .take_recv = take_recv,
    .complete_recv = complete_recv,
};
