/*
 * nullverbs: an infinitely fast RDMA device, for measuring what a verbs benchmark itself costs.
 *
 * Preloaded, it replaces libibverbs' entry points and presents one device, null0, on which
 * every work request completes as it is posted and no data moves. See docs/performance.md.
 *
 * The symbols are unversioned on purpose: the dynamic linker lets such a definition satisfy a
 * reference to any IBVERBS_x.y version, so no version script is needed.
 */
#define _GNU_SOURCE
#include <endian.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <unistd.h>

/* verbs.h hides these exported functions behind macros. */
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define BIT(n) (1u << (n))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define NEW(type) ((type*)calloc(1, sizeof(type)))
#define unlikely(x) __builtin_expect(!!(x), 0)

enum { MAX_OBJECTS = 1 << 20, MAX_WR = 1 << 15, MAX_CQE = (1 << 22) - 1, MAX_SGE = 30 };
enum { MAX_INLINE = 1024, MAX_RD_ATOMIC = 16, PORT = 1, LID = 1, PKEY = 0xffff };
#define GUID 0x0200000000000001ull

enum {
  UD_OPS = BIT(IBV_WR_SEND) | BIT(IBV_WR_SEND_WITH_IMM),
  UC_OPS = UD_OPS | BIT(IBV_WR_RDMA_WRITE) | BIT(IBV_WR_RDMA_WRITE_WITH_IMM),
  RC_OPS = UC_OPS | BIT(IBV_WR_RDMA_READ) | BIT(IBV_WR_ATOMIC_CMP_AND_SWP) |
           BIT(IBV_WR_ATOMIC_FETCH_AND_ADD),
};

/* A work queue. As on hardware, a slot is free once its completion, or a later one, is polled. */
struct wq {
  uint64_t posted, retired, depth;
  uint32_t max_sge;
};

struct cqe {
  uint64_t wr_id;
  struct wq* wq; /* polling this entry sets wq->retired to seq */
  uint64_t seq;
  uint32_t qp_num, byte_len;
  uint8_t status, opcode, wc_flags;
};

struct cq {
  union {
    struct ibv_cq ibv;
    struct ibv_cq_ex ex;
  };
  struct cqe *ring, *current;
  uint64_t head, tail, mask;
  bool armed;
  LIST_ENTRY(cq) link;
};

struct qp {
  union {
    struct ibv_qp ibv;
    struct ibv_qp_ex ex;
  };
  struct wq sq, rq;
  uint64_t bytes, doorbells;
  uint32_t allowed;    /* opcodes that may be posted in this state, as bits */
  uint32_t send_flags; /* added to those of every request */
  uint8_t status;      /* of every completion */
  struct {             /* between ibv_wr_start and ibv_wr_complete */
    uint64_t posted, bytes;
    struct cqe* last;
    int error;
  } batch;
  struct ibv_qp_attr attr;
  bool sig_all, extended;
  LIST_ENTRY(qp) link;
  TAILQ_ENTRY(qp) srq_link;
};

struct srq {
  struct ibv_srq ibv;
  struct wq rq;
  TAILQ_HEAD(, qp) qps; /* they take turns to receive */
  struct cqe* early;    /* receives posted while there was no QP */
  uint32_t num_early;
};

struct channel {
  struct ibv_comp_channel ibv; /* fd: the read end of a pipe that carries CQ pointers */
  int write_fd;
};

/* Provider libraries look just past this structure to see whether the device is theirs. */
static struct {
  struct ibv_device ibv;
  void* zeros[16];
} null0 = {.ibv = {.node_type = IBV_NODE_CA,
                   .transport_type = IBV_TRANSPORT_IB,
                   .name = "null0",
                   .dev_name = "uverbs0"}};

static int fail(int error) { return errno = error; }
static int fail_minus1(int error) { return errno = error, -1; }
static void* fail_null(int error) { return errno = error, NULL; }
static int release(void* object) { return free(object), 0; }

static uint32_t next_id(void) {
  static uint32_t id = 0x100;
  return __atomic_fetch_add(&id, 1, __ATOMIC_RELAXED) & 0xffffff;
}

/* ---- Counting: per object while it lives, so threads share nothing on the data path ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, qp) live_qps;
static LIST_HEAD(, cq) live_cqs;
static struct {
  uint64_t sends, bytes, doorbells, recvs, polled;
} total;

static void count_qp(const struct qp* qp) {
  total.sends += qp->sq.posted;
  total.bytes += qp->bytes;
  total.doorbells += qp->doorbells;
  total.recvs += qp->rq.posted;
}

__attribute__((destructor)) static void print_counts(void) {
  const char* want = getenv("NULLVERBS_STATS");
  struct qp* qp;
  struct cq* cq;

  if (!want || strcmp(want, "1") != 0) return;
  LIST_FOREACH(qp, &live_qps, link) count_qp(qp);
  LIST_FOREACH(cq, &live_cqs, link) total.polled += cq->tail;
  if (total.sends || total.recvs) /* keeps wrappers such as timeout(1) quiet */
    fprintf(stderr,
            "nullverbs: send_wrs=%" PRIu64 " send_bytes=%" PRIu64 " doorbells=%" PRIu64
            " recv_wrs=%" PRIu64 " polled=%" PRIu64 "\n",
            total.sends, total.bytes, total.doorbells, total.recvs, total.polled);
}

/* ---- Completion queues ---- */

static struct cq* to_cq(void* cq) { return cq; }
static bool cq_full(const struct cq* cq) { return cq->head - cq->tail > cq->mask; }
static struct cqe* cq_push(struct cq* cq) { return &cq->ring[cq->head++ & cq->mask]; }

static struct cqe* cq_pop(struct cq* cq) {
  struct cqe* e = &cq->ring[cq->tail++ & cq->mask];
  e->wq->retired = e->seq;
  return e;
}

/* Withdraws the unpolled completions of a QP: all, or those of `only` numbered above `after`. */
static void cq_purge(struct cq* cq, uint32_t qp_num, const struct wq* only, uint64_t after) {
  uint64_t end = cq->head;

  cq->head = cq->tail;
  for (uint64_t i = cq->tail; i != end; i++) {
    struct cqe e = cq->ring[i & cq->mask];
    if (e.qp_num != qp_num || (only && (e.wq != only || e.seq <= after))) *cq_push(cq) = e;
  }
}

__attribute__((cold, noinline)) static void cq_send_event(struct cq* cq) {
  cq->armed = false;
  if (write(((struct channel*)cq->ibv.channel)->write_fd, &cq, sizeof(cq)) < 0)
    perror("nullverbs: completion event lost");
}

static void cq_notify(struct cq* cq) {
  if (unlikely(cq->armed) && cq->head != cq->tail) cq_send_event(cq);
}

/* Arming a CQ that is not empty raises the event, or "post, arm, wait" would wait for ever. */
static int req_notify_cq(struct ibv_cq* cq, int solicited_only) {
  to_cq(cq)->armed = cq->channel != NULL;
  cq_notify(to_cq(cq));
  return 0;
}

static int poll_cq(struct ibv_cq* ibcq, int max, struct ibv_wc* wc) {
  struct cq* cq = to_cq(ibcq);
  int n = MIN(max, (int)(cq->head - cq->tail));

  for (int i = 0; i < n; i++) {
    const struct cqe* e = cq_pop(cq);
    wc[i] = (struct ibv_wc){.wr_id = e->wr_id,
                            .status = e->status,
                            .opcode = e->opcode,
                            .byte_len = e->byte_len,
                            .qp_num = e->qp_num,
                            .src_qp = e->qp_num,
                            .wc_flags = e->wc_flags,
                            .slid = LID};
  }
  return n;
}

static int next_poll(struct ibv_cq_ex* ex) {
  struct cq* cq = to_cq(ex);

  if (cq->head == cq->tail) return ENOENT;
  cq->current = cq_pop(cq);
  ex->wr_id = cq->current->wr_id;
  ex->status = cq->current->status;
  return 0;
}

static int start_poll(struct ibv_cq_ex* cq, struct ibv_poll_cq_attr* attr) { return next_poll(cq); }
static void end_poll(struct ibv_cq_ex* cq) {}
static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex* cq) { return to_cq(cq)->current->opcode; }
static uint32_t read_byte_len(struct ibv_cq_ex* cq) { return to_cq(cq)->current->byte_len; }
static uint32_t read_qp_num(struct ibv_cq_ex* cq) { return to_cq(cq)->current->qp_num; }
static unsigned read_wc_flags(struct ibv_cq_ex* cq) { return to_cq(cq)->current->wc_flags; }
static uint32_t read_slid(struct ibv_cq_ex* cq) { return LID; }
static uint32_t read_zero32(struct ibv_cq_ex* cq) { return 0; }
static uint8_t read_zero8(struct ibv_cq_ex* cq) { return 0; }

static struct ibv_cq_ex* create_cq_ex(struct ibv_context* context,
                                      struct ibv_cq_init_attr_ex* attr) {
  uint64_t size = 2;
  struct cq* cq;

  if (attr->cqe < 1 || attr->cqe > MAX_CQE || (int)attr->comp_vector >= context->num_comp_vectors)
    return fail_null(EINVAL);
  if (attr->wc_flags & ~(uint64_t)IBV_WC_STANDARD_FLAGS) return fail_null(EOPNOTSUPP);
  while (size <= attr->cqe) size *= 2;
  if (!(cq = NEW(struct cq)) || !(cq->ring = calloc(size, sizeof(*cq->ring))))
    return free(cq), fail_null(ENOMEM);
  cq->mask = size - 1;
  cq->ex = (struct ibv_cq_ex){.context = context,
                              .channel = attr->channel,
                              .cq_context = attr->cq_context,
                              .cqe = (int)size - 1,
                              .start_poll = start_poll,
                              .next_poll = next_poll,
                              .end_poll = end_poll,
                              .read_opcode = read_opcode,
                              .read_byte_len = read_byte_len,
                              .read_qp_num = read_qp_num,
                              .read_src_qp = read_qp_num,
                              .read_wc_flags = read_wc_flags,
                              .read_slid = read_slid,
                              .read_vendor_err = read_zero32,
                              .read_imm_data = read_zero32,
                              .read_sl = read_zero8,
                              .read_dlid_path_bits = read_zero8};
  pthread_mutex_lock(&lock);
  LIST_INSERT_HEAD(&live_cqs, cq, link);
  pthread_mutex_unlock(&lock);
  return &cq->ex;
}

struct ibv_cq* ibv_create_cq(struct ibv_context* context, int cqe, void* cq_context,
                             struct ibv_comp_channel* channel, int vector) {
  struct ibv_cq_init_attr_ex attr = {
      .cqe = cqe, .cq_context = cq_context, .channel = channel, .comp_vector = vector};
  return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

int ibv_resize_cq(struct ibv_cq* cq, int cqe) { return cqe <= cq->cqe ? 0 : fail(EOPNOTSUPP); }

int ibv_destroy_cq(struct ibv_cq* ibcq) {
  struct cq *cq = to_cq(ibcq), *event;
  int queued = 0;

  if (ibcq->channel) /* drop its undelivered events and keep the others */
    ioctl(ibcq->channel->fd, FIONREAD, &queued);
  for (; queued > 0; queued -= sizeof(event))
    if (read(ibcq->channel->fd, &event, sizeof(event)) > 0 && event != cq) cq_send_event(event);
  pthread_mutex_lock(&lock);
  total.polled += cq->tail;
  LIST_REMOVE(cq, link);
  pthread_mutex_unlock(&lock);
  free(cq->ring);
  return release(cq);
}

struct ibv_comp_channel* ibv_create_comp_channel(struct ibv_context* context) {
  struct channel* channel = NEW(struct channel);
  int fds[2];

  if (!channel || pipe2(fds, O_CLOEXEC)) return free(channel), NULL;
  fcntl(fds[1], F_SETFL, O_NONBLOCK);
  *channel = (struct channel){{.context = context, .fd = fds[0]}, fds[1]};
  return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel* channel) {
  close(channel->fd);
  close(((struct channel*)channel)->write_fd);
  return release(channel);
}

int ibv_get_cq_event(struct ibv_comp_channel* channel, struct ibv_cq** cq, void** cq_context) {
  if (read(channel->fd, cq, sizeof(*cq)) != sizeof(*cq)) return -1;
  *cq_context = (*cq)->cq_context;
  return 0;
}

void ibv_ack_cq_events(struct ibv_cq* cq, unsigned count) { cq->comp_events_completed += count; }

/* ---- Sending ---- */

static struct qp* to_qp(void* qp) { return qp; }
static bool wq_full(const struct wq* wq) { return wq->posted - wq->retired >= wq->depth; }

static uint32_t sge_bytes(const struct ibv_sge* sge, size_t count) {
  uint32_t bytes = 0;

  if (count == 1) return sge->length;
  while (count--) bytes += sge++->length;
  return bytes;
}

/* Queues one request. If it is signalled, *cqe becomes its completion. */
static inline int send_one(struct qp* qp, uint64_t wr_id, unsigned opcode, unsigned flags,
                           struct cqe** cqe) {
  static const uint8_t wc_opcode[] = {[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
                                      [IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
                                      [IBV_WR_SEND] = IBV_WC_SEND,
                                      [IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
                                      [IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
                                      [IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
                                      [IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD};

  *cqe = NULL;
  if (unlikely(opcode >= sizeof(wc_opcode) || !(qp->allowed & BIT(opcode)))) return EINVAL;
  if (unlikely(wq_full(&qp->sq))) return ENOMEM;
  if ((flags | qp->send_flags) & IBV_SEND_SIGNALED) {
    struct cq* cq = to_cq(qp->ibv.send_cq);
    if (unlikely(cq_full(cq))) return EOVERFLOW;
    *cqe = cq_push(cq);
    **cqe = (struct cqe){.wr_id = wr_id,
                         .wq = &qp->sq,
                         .seq = qp->sq.posted + 1,
                         .qp_num = qp->ibv.qp_num,
                         .status = qp->status,
                         .opcode = wc_opcode[opcode]};
  }
  qp->sq.posted++;
  return 0;
}

static void add_payload(struct qp* qp, struct cqe* cqe, uint32_t bytes) {
  qp->bytes += bytes;
  if (cqe) cqe->byte_len = bytes;
}

static int ring_doorbell(struct qp* qp, int error) {
  qp->doorbells++;
  cq_notify(to_cq(qp->ibv.send_cq));
  return error;
}

static int post_send(struct ibv_qp* ibqp, struct ibv_send_wr* wr, struct ibv_send_wr** bad) {
  struct qp* qp = to_qp(ibqp);
  int error = 0;

  for (; wr; wr = wr->next) {
    struct cqe* cqe;
    uint32_t bytes;

    error = EINVAL;
    if (unlikely((uint32_t)wr->num_sge > qp->sq.max_sge)) break;
    bytes = sge_bytes(wr->sg_list, wr->num_sge);
    if (unlikely(wr->send_flags & IBV_SEND_INLINE && bytes > qp->attr.cap.max_inline_data)) break;
    if ((error = send_one(qp, wr->wr_id, wr->opcode, wr->send_flags, &cqe))) break;
    add_payload(qp, cqe, bytes);
  }
  if (error) *bad = wr;
  return ring_doorbell(qp, error);
}

static void wr_start(struct ibv_qp_ex* ex) {
  struct qp* qp = to_qp(ex);

  qp->batch.posted = qp->sq.posted;
  qp->batch.bytes = qp->bytes;
  qp->batch.error = 0;
}

__attribute__((cold, noinline)) static void wr_abort(struct ibv_qp_ex* ex) {
  struct qp* qp = to_qp(ex);

  cq_purge(to_cq(qp->ibv.send_cq), qp->ibv.qp_num, &qp->sq, qp->batch.posted);
  qp->sq.posted = qp->batch.posted;
  qp->bytes = qp->batch.bytes;
}

static int wr_complete(struct ibv_qp_ex* ex) {
  if (unlikely(to_qp(ex)->batch.error)) return wr_abort(ex), to_qp(ex)->batch.error;
  return ring_doorbell(to_qp(ex), 0);
}

#define WR_BUILDER(name, opcode, ...)                                           \
  static void name(struct ibv_qp_ex* ex, ##__VA_ARGS__) {                       \
    struct qp* qp = to_qp(ex);                                                  \
    int error = send_one(qp, ex->wr_id, opcode, ex->wr_flags, &qp->batch.last); \
    if (error) qp->batch.error = error;                                         \
  }
WR_BUILDER(wr_send, IBV_WR_SEND)
WR_BUILDER(wr_send_imm, IBV_WR_SEND_WITH_IMM, __be32 imm)
WR_BUILDER(wr_write, IBV_WR_RDMA_WRITE, uint32_t rkey, uint64_t addr)
WR_BUILDER(wr_write_imm, IBV_WR_RDMA_WRITE_WITH_IMM, uint32_t rkey, uint64_t addr, __be32 imm)
WR_BUILDER(wr_read, IBV_WR_RDMA_READ, uint32_t rkey, uint64_t addr)
WR_BUILDER(wr_fetch_add, IBV_WR_ATOMIC_FETCH_AND_ADD, uint32_t rkey, uint64_t addr, uint64_t add)
WR_BUILDER(wr_cmp_swp, IBV_WR_ATOMIC_CMP_AND_SWP, uint32_t rkey, uint64_t addr, uint64_t compare,
           uint64_t swap)

static void wr_set_ud_addr(struct ibv_qp_ex* qp, struct ibv_ah* ah, uint32_t qpn, uint32_t qkey) {}

static void wr_set_sge(struct ibv_qp_ex* qp, uint32_t lkey, uint64_t addr, uint32_t length) {
  add_payload(to_qp(qp), to_qp(qp)->batch.last, length);
}

static void wr_set_sge_list(struct ibv_qp_ex* qp, size_t count, const struct ibv_sge* sge) {
  if (unlikely(count > to_qp(qp)->sq.max_sge))
    to_qp(qp)->batch.error = EINVAL;
  else
    wr_set_sge(qp, 0, 0, sge_bytes(sge, count));
}

static void wr_set_inline(struct ibv_qp_ex* qp, void* addr, size_t length) {
  if (unlikely(length > to_qp(qp)->attr.cap.max_inline_data))
    to_qp(qp)->batch.error = EINVAL;
  else
    wr_set_sge(qp, 0, 0, length);
}

static void wr_set_inline_list(struct ibv_qp_ex* qp, size_t count, const struct ibv_data_buf* buf) {
  size_t length = 0;

  while (count--) length += buf++->length;
  wr_set_inline(qp, NULL, length);
}

/* ---- Receiving: a message that fills the buffer "arrives" as soon as the buffer is posted ---- */

static uint8_t recv_opcode = IBV_WC_RECV, recv_flags;

__attribute__((constructor)) static void choose_recv_kind(void) {
  const char* kind = getenv("NULLVERBS_RECV") ?: "";

  if (!strcmp(kind, "write_imm")) recv_opcode = IBV_WC_RECV_RDMA_WITH_IMM;
  if (!strcmp(kind, "write_imm") || !strcmp(kind, "send_imm")) recv_flags = IBV_WC_WITH_IMM;
}

static int recv_one(struct qp* qp, struct wq* rq, uint64_t seq, uint64_t wr_id, uint32_t bytes) {
  struct cq* cq = to_cq(qp->ibv.recv_cq);

  if (unlikely(cq_full(cq))) return EOVERFLOW;
  *cq_push(cq) = (struct cqe){.wr_id = wr_id,
                              .wq = rq,
                              .seq = seq,
                              .qp_num = qp->ibv.qp_num,
                              .byte_len = bytes,
                              .status = qp->status,
                              .opcode = recv_opcode,
                              .wc_flags = recv_flags};
  qp->rq.posted++;
  cq_notify(cq);
  return 0;
}

static int check_recv(const struct wq* rq, const struct ibv_recv_wr* wr) {
  return (uint32_t)wr->num_sge > rq->max_sge ? EINVAL : wq_full(rq) ? ENOMEM : 0;
}

static int post_recv(struct ibv_qp* ibqp, struct ibv_recv_wr* wr, struct ibv_recv_wr** bad) {
  struct qp* qp = to_qp(ibqp);

  if (unlikely(ibqp->state == IBV_QPS_RESET || ibqp->srq)) return *bad = wr, EINVAL;
  for (; wr; wr = wr->next) {
    int error = check_recv(&qp->rq, wr)
                    ?: recv_one(qp, &qp->rq, qp->rq.posted + 1, wr->wr_id,
                                sge_bytes(wr->sg_list, wr->num_sge));
    if (unlikely(error)) return *bad = wr, error;
  }
  return 0;
}

static int post_srq_recv(struct ibv_srq* ibsrq, struct ibv_recv_wr* wr, struct ibv_recv_wr** bad) {
  struct srq* srq = (struct srq*)ibsrq;

  for (; wr; wr = wr->next, srq->rq.posted++) {
    struct qp* qp = TAILQ_FIRST(&srq->qps);
    struct cqe e = {.wr_id = wr->wr_id, .seq = srq->rq.posted + 1};
    int error = check_recv(&srq->rq, wr);

    if (error) return *bad = wr, error;
    e.byte_len = sge_bytes(wr->sg_list, wr->num_sge);
    if (!qp) {
      srq->early[srq->num_early++] = e;
      continue;
    }
    if ((error = recv_one(qp, &srq->rq, e.seq, e.wr_id, e.byte_len))) return *bad = wr, error;
    TAILQ_REMOVE(&srq->qps, qp, srq_link);
    TAILQ_INSERT_TAIL(&srq->qps, qp, srq_link);
  }
  return 0;
}

static void srq_attach(struct srq* srq, struct qp* qp) {
  TAILQ_INSERT_TAIL(&srq->qps, qp, srq_link);
  for (const struct cqe* e = srq->early; e < srq->early + srq->num_early; e++)
    recv_one(qp, &srq->rq, e->seq, e->wr_id, e->byte_len);
  srq->num_early = 0;
}

struct ibv_srq* ibv_create_srq(struct ibv_pd* pd, struct ibv_srq_init_attr* init) {
  struct srq* srq;

  if (init->attr.max_wr < 1 || init->attr.max_wr > MAX_WR || init->attr.max_sge > MAX_SGE)
    return fail_null(EINVAL);
  if (!(srq = NEW(struct srq)) || !(srq->early = calloc(init->attr.max_wr, sizeof(struct cqe))))
    return free(srq), fail_null(ENOMEM);
  srq->ibv = (struct ibv_srq){.context = pd->context, .srq_context = init->srq_context, .pd = pd};
  srq->rq = (struct wq){.depth = init->attr.max_wr, .max_sge = init->attr.max_sge};
  TAILQ_INIT(&srq->qps);
  return &srq->ibv;
}

int ibv_query_srq(struct ibv_srq* ibsrq, struct ibv_srq_attr* attr) {
  struct srq* srq = (struct srq*)ibsrq;

  *attr = (struct ibv_srq_attr){.max_wr = srq->rq.depth, .max_sge = srq->rq.max_sge};
  return 0;
}

int ibv_modify_srq(struct ibv_srq* srq, struct ibv_srq_attr* attr, int mask) {
  return fail(EOPNOTSUPP);
}

int ibv_destroy_srq(struct ibv_srq* ibsrq) {
  struct srq* srq = (struct srq*)ibsrq;

  if (!TAILQ_EMPTY(&srq->qps)) return fail(EBUSY);
  free(srq->early);
  return release(srq);
}

/* ---- Queue pairs ---- */

static uint32_t opcodes_of(enum ibv_qp_type type) {
  return type == IBV_QPT_RC   ? RC_OPS
         : type == IBV_QPT_UC ? UC_OPS
         : type == IBV_QPT_UD ? UD_OPS
                              : 0;
}

struct ibv_qp* ibv_create_qp(struct ibv_pd* pd, struct ibv_qp_init_attr* init) {
  const struct ibv_qp_cap* cap = &init->cap;
  struct qp* qp;

  if (!opcodes_of(init->qp_type)) return fail_null(EOPNOTSUPP);
  if (!init->send_cq || !init->recv_cq || cap->max_send_wr > MAX_WR ||
      cap->max_send_sge > MAX_SGE || cap->max_inline_data > MAX_INLINE ||
      (!init->srq && (cap->max_recv_wr > MAX_WR || cap->max_recv_sge > MAX_SGE)))
    return fail_null(EINVAL);
  if (!(qp = NEW(struct qp))) return NULL;
  qp->ex = (struct ibv_qp_ex){.qp_base = {.context = pd->context,
                                          .qp_context = init->qp_context,
                                          .pd = pd,
                                          .send_cq = init->send_cq,
                                          .recv_cq = init->recv_cq,
                                          .srq = init->srq,
                                          .qp_num = next_id(),
                                          .qp_type = init->qp_type},
                              .wr_start = wr_start,
                              .wr_complete = wr_complete,
                              .wr_abort = wr_abort,
                              .wr_send = wr_send,
                              .wr_send_imm = wr_send_imm,
                              .wr_rdma_read = wr_read,
                              .wr_rdma_write = wr_write,
                              .wr_rdma_write_imm = wr_write_imm,
                              .wr_atomic_fetch_add = wr_fetch_add,
                              .wr_atomic_cmp_swp = wr_cmp_swp,
                              .wr_set_ud_addr = wr_set_ud_addr,
                              .wr_set_sge = wr_set_sge,
                              .wr_set_sge_list = wr_set_sge_list,
                              .wr_set_inline_data = wr_set_inline,
                              .wr_set_inline_data_list = wr_set_inline_list};
  qp->sq = (struct wq){.depth = cap->max_send_wr, .max_sge = cap->max_send_sge};
  qp->rq = (struct wq){.depth = cap->max_recv_wr, .max_sge = cap->max_recv_sge};
  qp->attr.cap = *cap;
  qp->sig_all = init->sq_sig_all;
  pthread_mutex_lock(&lock);
  LIST_INSERT_HEAD(&live_qps, qp, link);
  if (init->srq) srq_attach((struct srq*)init->srq, qp);
  pthread_mutex_unlock(&lock);
  return &qp->ibv;
}

static struct ibv_qp* create_qp_ex(struct ibv_context* context, struct ibv_qp_init_attr_ex* init) {
  /* IBV_QP_EX_WITH_x is BIT(IBV_WR_x) for every opcode that null0 has. */
  bool extended = init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  struct ibv_qp* qp;

  if (!(init->comp_mask & IBV_QP_INIT_ATTR_PD) ||
      (extended && init->send_ops_flags & ~(uint64_t)opcodes_of(init->qp_type)))
    return fail_null(EOPNOTSUPP);
  if ((qp = ibv_create_qp(init->pd, (struct ibv_qp_init_attr*)init)))
    to_qp(qp)->extended = extended;
  return qp;
}

struct ibv_qp_ex* ibv_qp_to_qp_ex(struct ibv_qp* qp) {
  return to_qp(qp)->extended ? &to_qp(qp)->ex : NULL;
}

static void qp_reset(struct qp* qp) {
  cq_purge(to_cq(qp->ibv.send_cq), qp->ibv.qp_num, NULL, 0);
  cq_purge(to_cq(qp->ibv.recv_cq), qp->ibv.qp_num, NULL, 0);
  qp->sq.retired = qp->sq.posted;
  qp->rq.retired = qp->rq.posted;
}

int ibv_modify_qp(struct ibv_qp* ibqp, struct ibv_qp_attr* attr, int mask) {
  struct qp* qp = to_qp(ibqp);
  enum ibv_qp_state from = ibqp->state, to = mask & IBV_QP_STATE ? attr->qp_state : from;
  bool flush = to == IBV_QPS_ERR;

  if (to != IBV_QPS_RESET && !flush && (to > IBV_QPS_RTS || (to != from && to != from + 1)))
    return fail(EINVAL);
#define KEEP(bit, field) \
  if (mask & IBV_QP_##bit) qp->attr.field = attr->field
  KEEP(ACCESS_FLAGS, qp_access_flags);
  KEEP(PKEY_INDEX, pkey_index);
  KEEP(PORT, port_num);
  KEEP(QKEY, qkey);
  KEEP(AV, ah_attr);
  KEEP(PATH_MTU, path_mtu);
  KEEP(TIMEOUT, timeout);
  KEEP(RETRY_CNT, retry_cnt);
  KEEP(RNR_RETRY, rnr_retry);
  KEEP(MIN_RNR_TIMER, min_rnr_timer);
  KEEP(RQ_PSN, rq_psn);
  KEEP(SQ_PSN, sq_psn);
  KEEP(DEST_QPN, dest_qp_num);
  KEEP(MAX_QP_RD_ATOMIC, max_rd_atomic);
  KEEP(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
  ibqp->state = qp->attr.qp_state = qp->attr.cur_qp_state = to;
  qp->allowed = to == IBV_QPS_RTS || flush ? opcodes_of(ibqp->qp_type) : 0;
  qp->send_flags = qp->sig_all || flush ? IBV_SEND_SIGNALED : 0;
  qp->status = flush ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS;
  if (to == IBV_QPS_RESET) qp_reset(qp);
  return 0;
}

int ibv_query_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask,
                 struct ibv_qp_init_attr* init) {
  *attr = to_qp(qp)->attr;
  *init = (struct ibv_qp_init_attr){.qp_context = qp->qp_context,
                                    .send_cq = qp->send_cq,
                                    .recv_cq = qp->recv_cq,
                                    .srq = qp->srq,
                                    .cap = attr->cap,
                                    .qp_type = qp->qp_type,
                                    .sq_sig_all = to_qp(qp)->sig_all};
  return 0;
}

int ibv_destroy_qp(struct ibv_qp* ibqp) {
  struct qp* qp = to_qp(ibqp);

  pthread_mutex_lock(&lock);
  qp_reset(qp);
  count_qp(qp);
  LIST_REMOVE(qp, link);
  if (ibqp->srq) TAILQ_REMOVE(&((struct srq*)ibqp->srq)->qps, qp, srq_link);
  pthread_mutex_unlock(&lock);
  return release(qp);
}

int ibv_attach_mcast(struct ibv_qp* qp, const union ibv_gid* gid, uint16_t lid) { return 0; }
int ibv_detach_mcast(struct ibv_qp* qp, const union ibv_gid* gid, uint16_t lid) { return 0; }
int ibv_query_qp_data_in_order(struct ibv_qp* qp, enum ibv_wr_opcode op, uint32_t flags) {
  return 0;
}
int ibv_query_ece(struct ibv_qp* qp, struct ibv_ece* ece) { return fail(EOPNOTSUPP); }
int ibv_set_ece(struct ibv_qp* qp, struct ibv_ece* ece) { return fail(EOPNOTSUPP); }

/* ---- Protection domains, memory regions, address handles ---- */

struct ibv_pd* ibv_alloc_pd(struct ibv_context* context) {
  struct ibv_pd* pd = NEW(struct ibv_pd);

  if (pd) pd->context = context;
  return pd;
}

struct ibv_mr* ibv_reg_mr(struct ibv_pd* pd, void* addr, size_t length, int access) {
  struct ibv_mr* mr = NEW(struct ibv_mr);
  uint32_t key = next_id();

  if (mr)
    *mr = (struct ibv_mr){
        .context = pd->context, .pd = pd, .addr = addr, .length = length, .lkey = key, .rkey = key};
  return mr;
}

struct ibv_mr* ibv_reg_mr_iova(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                               int access) {
  return ibv_reg_mr(pd, addr, length, access);
}

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                unsigned access) {
  return ibv_reg_mr(pd, addr, length, (int)access);
}

struct ibv_mr* ibv_reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access) {
  return fail_null(EOPNOTSUPP);
}

int ibv_rereg_mr(struct ibv_mr* mr, int flags, struct ibv_pd* pd, void* addr, size_t length,
                 int access) {
  return errno = EOPNOTSUPP, IBV_REREG_MR_ERR_INPUT;
}

struct ibv_ah* ibv_create_ah(struct ibv_pd* pd, struct ibv_ah_attr* attr) {
  struct ibv_ah* ah = NEW(struct ibv_ah);

  if (ah) *ah = (struct ibv_ah){.context = pd->context, .pd = pd};
  return ah;
}

struct ibv_ah* ibv_create_ah_from_wc(struct ibv_pd* pd, struct ibv_wc* wc, struct ibv_grh* grh,
                                     uint8_t port) {
  return ibv_create_ah(pd, NULL);
}

int ibv_dealloc_pd(struct ibv_pd* pd) { return release(pd); }
int ibv_dereg_mr(struct ibv_mr* mr) { return release(mr); }
int ibv_destroy_ah(struct ibv_ah* ah) { return release(ah); }

/* ---- The device: one active InfiniBand port, one GID, one P_Key ---- */

int ibv_query_device(struct ibv_context* context, struct ibv_device_attr* attr) {
  /* Some tools use the ibv_wr_* API and inline data only on part numbers they know. */
  const char* part = getenv("NULLVERBS_PART_ID") ?: "4119";

  *attr = (struct ibv_device_attr){.fw_ver = "0.0.0",
                                   .node_guid = htobe64(GUID),
                                   .sys_image_guid = htobe64(GUID),
                                   .vendor_part_id = strtoul(part, NULL, 0),
                                   .max_mr_size = UINT64_MAX,
                                   .page_size_cap = ~0xfffull,
                                   .device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN,
                                   .max_qp = MAX_OBJECTS,
                                   .max_cq = MAX_OBJECTS,
                                   .max_mr = MAX_OBJECTS,
                                   .max_pd = MAX_OBJECTS,
                                   .max_ah = MAX_OBJECTS,
                                   .max_srq = MAX_OBJECTS,
                                   .max_qp_wr = MAX_WR,
                                   .max_srq_wr = MAX_WR,
                                   .max_cqe = MAX_CQE,
                                   .max_sge = MAX_SGE,
                                   .max_sge_rd = MAX_SGE,
                                   .max_srq_sge = MAX_SGE,
                                   .max_qp_rd_atom = MAX_RD_ATOMIC,
                                   .max_qp_init_rd_atom = MAX_RD_ATOMIC,
                                   .max_res_rd_atom = MAX_RD_ATOMIC * MAX_OBJECTS,
                                   .atomic_cap = IBV_ATOMIC_HCA,
                                   .max_pkeys = 1,
                                   .phys_port_cnt = 1};
  return 0;
}

/* Fills in a structure whose size comes from the caller's headers, which may differ from ours. */
static int copy_out(void* to, size_t to_size, const void* from, size_t from_size) {
  memset(to, 0, to_size);
  memcpy(to, from, MIN(to_size, from_size));
  return 0;
}

static int query_device_ex(struct ibv_context* context,
                           const struct ibv_query_device_ex_input* input,
                           struct ibv_device_attr_ex* out, size_t size) {
  struct ibv_device_attr_ex attr = {.phys_port_cnt_ex = 1};

  ibv_query_device(context, &attr.orig_attr);
  attr.device_cap_flags_ex = attr.orig_attr.device_cap_flags;
  return copy_out(out, size, &attr, sizeof(attr));
}

static int query_port(struct ibv_context* context, uint8_t port, struct ibv_port_attr* out,
                      size_t size) {
  static const struct ibv_port_attr attr = {.state = IBV_PORT_ACTIVE,
                                            .max_mtu = IBV_MTU_4096,
                                            .active_mtu = IBV_MTU_4096,
                                            .gid_tbl_len = 1,
                                            .pkey_tbl_len = 1,
                                            .max_msg_sz = 1u << 31,
                                            .lid = LID,
                                            .sm_lid = LID,
                                            .max_vl_num = 1,
                                            .active_width = 2 /* 4X */,
                                            .active_speed = 32 /* EDR */,
                                            .phys_state = 5 /* LinkUp */,
                                            .link_layer = IBV_LINK_LAYER_INFINIBAND};

  return port == PORT ? copy_out(out, size, &attr, sizeof(attr)) : fail(EINVAL);
}

int ibv_query_port(struct ibv_context* context, uint8_t port, struct _compat_ibv_port_attr* out) {
  return query_port(context, port, (void*)out, offsetof(struct ibv_port_attr, port_cap_flags2));
}

int ibv_query_gid(struct ibv_context* context, uint8_t port, int index, union ibv_gid* gid) {
  if (port != PORT || index) return fail_minus1(EINVAL);
  gid->global.subnet_prefix = htobe64(0xfe80ull << 48);
  gid->global.interface_id = htobe64(GUID);
  return 0;
}

int _ibv_query_gid_ex(struct ibv_context* context, uint32_t port, uint32_t index,
                      struct ibv_gid_entry* out, uint32_t flags, size_t size) {
  struct ibv_gid_entry entry = {.port_num = PORT, .gid_type = IBV_GID_TYPE_IB};

  if (flags || port != PORT || ibv_query_gid(context, port, (int)index, &entry.gid))
    return fail(EINVAL);
  return copy_out(out, size, &entry, sizeof(entry));
}

ssize_t _ibv_query_gid_table(struct ibv_context* context, struct ibv_gid_entry* out, size_t max,
                             uint32_t flags, size_t size) {
  return max && !_ibv_query_gid_ex(context, PORT, 0, out, flags, size) ? 1 : -EINVAL;
}

/* Private to rdma-core, but ibv_devinfo calls it. */
int ibv_query_gid_type(struct ibv_context* context, uint8_t port, unsigned index, int* type) {
  return *type = 0;
}

int ibv_query_pkey(struct ibv_context* context, uint8_t port, int index, __be16* pkey) {
  return port != PORT || index ? fail_minus1(EINVAL) : (*pkey = PKEY, 0);
}

int ibv_get_pkey_index(struct ibv_context* context, uint8_t port, __be16 pkey) {
  return port == PORT && pkey == PKEY ? 0 : fail_minus1(ENOENT);
}

/* Verbs left null here (thread and parent domains, XRC, flows...) fail with EOPNOTSUPP. */
struct ibv_context* ibv_open_device(struct ibv_device* device) {
  struct verbs_context* c = NEW(struct verbs_context);
  int async_fd;

  if (!c || (async_fd = eventfd(0, EFD_CLOEXEC)) < 0) return free(c), NULL;
  *c = (struct verbs_context){.sz = sizeof(*c),
                              .query_port = query_port,
                              .query_device_ex = query_device_ex,
                              .create_cq_ex = create_cq_ex,
                              .create_qp_ex = create_qp_ex,
                              .context = {.device = device,
                                          .cmd_fd = -1,
                                          .async_fd = async_fd,
                                          .num_comp_vectors = 64,
                                          .abi_compat = __VERBS_ABI_IS_EXTENDED,
                                          .ops = {.poll_cq = poll_cq,
                                                  .req_notify_cq = req_notify_cq,
                                                  .post_send = post_send,
                                                  .post_recv = post_recv,
                                                  .post_srq_recv = post_srq_recv}}};
  return &c->context;
}

int ibv_close_device(struct ibv_context* context) {
  close(context->async_fd);
  return release(verbs_get_ctx(context));
}

/* There are no asynchronous events: this blocks, or fails with EAGAIN on a non-blocking fd. */
int ibv_get_async_event(struct ibv_context* context, struct ibv_async_event* event) {
  eventfd_t never;

  eventfd_read(context->async_fd, &never);
  return -1;
}

struct ibv_device** ibv_get_device_list(int* count) {
  struct ibv_device** list = calloc(2, sizeof(*list));

  if (list) list[0] = &null0.ibv;
  if (count) *count = list != NULL;
  return list;
}

void ibv_ack_async_event(struct ibv_async_event* event) {}
void ibv_free_device_list(struct ibv_device** list) { free(list); }
const char* ibv_get_device_name(struct ibv_device* device) { return device->name; }
__be64 ibv_get_device_guid(struct ibv_device* device) { return htobe64(GUID); }
int ibv_get_device_index(struct ibv_device* device) { return 0; }
int ibv_fork_init(void) { return 0; }
enum ibv_fork_status ibv_is_fork_initialized(void) { return IBV_FORK_UNNEEDED; }
