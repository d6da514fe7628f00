/*
 * Wrappers around libibverbs, for what hardware would notice but a process cannot: a poll, a CQ
 * being armed, a read of the clock. Each one still calls the provider's own code.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/mlx5dv.h>
#include <time.h>

#include "adapter.h"

#define NEXT(name, version) ((__typeof__(&(name)))dlvsym(RTLD_NEXT, #name, version))

/* All devices of one process have the same provider, so one copy of its calls serves. */
static struct {
  struct ibv_context_ops ops;
  struct ibv_cq_ex* (*create_cq_ex)(struct ibv_context* context, struct ibv_cq_init_attr_ex* attr);
  int (*query_rt_values)(struct ibv_context* context, struct ibv_values_ex* values);
} provider;
/* But libmlx5 chooses this call for each CQ. The index is the CQ's handle. */
static int (*provider_start_poll[MAX_OBJECTS])(struct ibv_cq_ex* cq, struct ibv_poll_cq_attr* attr);

/* A CQ with a channel is left to the thread, so that its owner really has to wait for events. */
static void before_poll(const struct ibv_comp_channel* channel) {
  if (!channel) run_engine();
}

/* Tests run many polling processes on few cores. A yield would cost a whole time slice there. */
static void after_poll(bool is_empty) {
  enum { EMPTY_POLLS_BEFORE_SLEEP = 16 };
  static _Thread_local unsigned empty_polls;

  if (settings.sink) return;
  empty_polls = is_empty ? empty_polls + 1 : 0;
  if (empty_polls >= EMPTY_POLLS_BEFORE_SLEEP)
    nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

static int poll_cq(struct ibv_cq* cq, int entries, struct ibv_wc* wc) {
  before_poll(cq->channel);
  int count = provider.ops.poll_cq(cq, entries, wc);
  /* Otherwise the cost of a message would depend on how many polls were empty. */
  for (unsigned tries = 0; settings.fills_polls && count >= 0 && count < entries && tries < 100000;
       tries++) {
    const int more = provider.ops.poll_cq(cq, entries - count, wc + count);
    count = more < 0 ? more : count + more;
  }
  after_poll(count == 0);
  return count;
}

static int start_poll(struct ibv_cq_ex* cq, struct ibv_poll_cq_attr* attr) {
  before_poll(cq->channel);
  const int error = provider_start_poll[cq->handle](cq, attr);
  after_poll(error == ENOENT);
  return error;
}

static struct ibv_cq_ex* create_polled_cq(struct ibv_context* context,
                                          struct ibv_cq_init_attr_ex* attr) {
  struct ibv_cq_ex* cq = provider.create_cq_ex(context, attr);

  if (!cq) return NULL;
  provider_start_poll[cq->handle] = cq->start_poll;
  cq->start_poll = start_poll;
  return cq;
}

static int req_notify_cq(struct ibv_cq* cq, int solicited_only) {
  const int error = provider.ops.req_notify_cq(cq, solicited_only);

  if (error) return error;
  lock_fabric();
  arm_cq(find_object(CQ, cq->handle));
  unlock_fabric();
  return 0;
}

static int query_rt_values(struct ibv_context* context, struct ibv_values_ex* values) {
  lock_fabric();
  mlx5_update_clock_page(object_of_descriptor(context->cmd_fd));
  const int error = provider.query_rt_values(context, values);
  unlock_fabric();
  return error;
}

struct ibv_context* ibv_open_device(struct ibv_device* device) {
  struct ibv_context* context = NEXT(ibv_open_device, "IBVERBS_1.1")(device);

  if (!context) return NULL;
  struct verbs_context* extended = verbs_get_ctx(context);
  lock_fabric();
  /* An older libibverbs has a shorter verbs_context, so copying all of it would read too far. */
  if (!provider.ops.poll_cq) {
    provider.ops = context->ops;
    provider.create_cq_ex = extended->create_cq_ex;
    provider.query_rt_values = extended->query_rt_values;
  }
  unlock_fabric();
  context->ops.poll_cq = poll_cq;
  context->ops.req_notify_cq = req_notify_cq;
  if (extended->create_cq_ex) extended->create_cq_ex = create_polled_cq;
  if (settings.adapter != EFA) extended->query_rt_values = query_rt_values;
  return context;
}

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                unsigned access) {
  optional_access = access & IBV_ACCESS_OPTIONAL_RANGE;
  struct ibv_mr* mr = NEXT(ibv_reg_mr_iova2, "IBVERBS_1.8")(pd, addr, length, iova, access);
  optional_access = 0;
  return mr;
}

/* DEVX needs the ioctl interface. Only DC's limits in QUERY_HCA_CAP are answered, at the bit
 * offsets of log_max_ra_req_dc and log_max_ra_res_dc in the kernel's mlx5_ifc.h. */
int mlx5dv_devx_general_cmd(struct ibv_context* context, const void* in, size_t inlen, void* out,
                            size_t outlen) {
  enum { QUERY_HCA_CAP = 0x100, CURRENT_GENERAL_CAPS = 1, OUT_BYTES = 0x1010 };
  enum { CAPABILITY_BIT = 0x80, REQUESTER_BIT = 0x12a, RESPONDER_BIT = 0x13a };
  const uint16_t* const command = in;
  uint8_t* const answer = out;

  if (!capabilities.log_max_ra_dc || be16toh(command[0]) != QUERY_HCA_CAP ||
      be16toh(command[3]) != CURRENT_GENERAL_CAPS || outlen < OUT_BYTES)
    return EOPNOTSUPP;
  answer[(CAPABILITY_BIT + REQUESTER_BIT) / 8] = (uint8_t)capabilities.log_max_ra_dc;
  answer[(CAPABILITY_BIT + RESPONDER_BIT) / 8] = (uint8_t)capabilities.log_max_ra_dc;
  return 0;
}

/* libefa unmaps a QP's rings before it tells the kernel, so the adapter must let go of them first.
 */
int ibv_destroy_qp(struct ibv_qp* qp) {
  lock_fabric();
  struct object* object = find_object(QP, qp->handle);
  if (object && settings.adapter == EFA) {
    object->qp.sq = object->qp.rq = (struct ring){0};
    object->qp.state = IBV_QPS_ERR;
  }
  unlock_fabric();
  return NEXT(ibv_destroy_qp, "IBVERBS_1.1")(qp);
}

/* libmlx5 keeps the UDP source port where InfiniBand has the LID. It is 0 on RoCE v1. */
static unsigned udp_sport_of(struct ibv_ah* ah) {
  struct mlx5dv_ah exposed = {0};
  struct mlx5dv_obj objects = {.ah = {.in = ah, .out = &exposed}};
  /* If the program does not link libmlx5, libibverbs has loaded it out of dlsym's default reach. */
  void* library = dlopen("libmlx5.so.1", RTLD_LAZY | RTLD_NOLOAD);
  __typeof__(&mlx5dv_init_obj) init_obj =
      library ? dlvsym(library, "mlx5dv_init_obj", "MLX5_1.2") : NULL;

  if (!init_obj || init_obj(&objects, MLX5DV_OBJ_AH)) give_up("libmlx5 does not show its AH");
  dlclose(library);
  return be16toh(exposed.av->rlid);
}

/* An AH is logged here, because on InfiniBand libmlx5 makes it without the kernel. */
struct ibv_ah* ibv_create_ah(struct ibv_pd* pd, struct ibv_ah_attr* attr) {
  struct ibv_ah* ah = NEXT(ibv_create_ah, "IBVERBS_1.1")(pd, attr);
  const struct ib_uverbs_qp_dest dest = DEST_OF(attr);
  struct line line = {"create_ah"};

  if (!ah) return NULL;
  append_address(&line, &dest);
  if (settings.adapter == ROCE) append(&line, " udp_sport=%u", udp_sport_of(ah));
  log_line("%s", line.text);
  return ah;
}
