/*
 * featureverbs: a mock for what tests/fake_adapter cannot show. Preloaded ahead of nullverbs, it
 * gives null0 dma-buf, enhanced reorder, processing hints, thread domains, SRD writes, groups, and
 * a name and a sysfs folder of the test's choice. It writes the calls to $FEATUREVERBS_LOG. No data
 * moves, and it shares no code with the tools.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#undef ibv_reg_mr

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define NEW(type) ((type*)calloc(1, sizeof(type)))
#define RECORD(...) (fprintf(journal, __VA_ARGS__), fputc('\n', journal))

enum kind { PLAIN, XRC_SEND, DCI, DCT, SRD };
enum { PARENT = 1 };

/* In its QP's qp_context. */
struct extra {
  struct mlx5dv_qp_ex mlx5;
  struct ibv_qp_ex null0;
  enum kind kind;
  uint32_t number;
  bool refuses_inline;
  uint64_t addressed;
  char destination[64];
};

static FILE* journal;
static struct verbs_context null0;
static bool is_in_null0; /* whose create_qp_ex calls our ibv_create_qp */

static void* refuse(int error) { return errno = error, NULL; }
static struct extra* extra_of(struct ibv_qp* qp) { return qp->qp_context; }

/* $FEATUREVERBS_LACKS names what this adapter cannot do: reorder, dmabuf or peers; or
 * reads, for EFA, which states no limit on them. */
static bool lacks(const char* feature) {
  return strstr(getenv("FEATUREVERBS_LACKS") ?: "", feature);
}

/* ---- Requests: each must say where it goes ---- */

static void address(struct extra* extra, uint32_t lid, uint32_t number, uint64_t key) {
  if (extra->addressed++ == 0)
    snprintf(extra->destination, sizeof(extra->destination), " lid=%u number=%#x key=%#" PRIx64,
             lid, number, key);
}

static void set_ud_addr(struct ibv_qp_ex* qp, struct ibv_ah* ah, uint32_t qpn, uint32_t qkey) {
  address(extra_of(&qp->qp_base), ah->handle, qpn, qkey);
}

static void set_dc_addr(struct mlx5dv_qp_ex* qp, struct ibv_ah* ah, uint32_t dctn, uint64_t key) {
  address((struct extra*)qp, ah->handle, dctn, key);
}

static void set_dc_addr_stream(struct mlx5dv_qp_ex* qp, struct ibv_ah* ah, uint32_t dctn,
                               uint64_t key, uint16_t stream) {
  set_dc_addr(qp, ah, dctn, key);
}

static void set_inline(struct ibv_qp_ex* qp, void* addr, size_t length) {
  const struct extra* extra = extra_of(&qp->qp_base);
  /* More than null0 takes, so that the request fails. */
  extra->null0.wr_set_inline_data(qp, addr, extra->refuses_inline ? SIZE_MAX : length);
}

static int post_send(struct ibv_qp* qp, struct ibv_send_wr* first, struct ibv_send_wr** bad) {
  struct extra* extra = extra_of(qp);

  for (const struct ibv_send_wr* wr = first; wr; wr = wr->next) {
    if (extra->kind == DCI ||
        (extra->kind == SRD && wr->opcode != IBV_WR_SEND && wr->opcode != IBV_WR_SEND_WITH_IMM))
      return *bad = first, EINVAL;
    if (extra->kind == SRD || qp->qp_type == IBV_QPT_UD)
      address(extra, wr->wr.ud.ah->handle, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
  }
  return null0.context.ops.post_send(qp, first, bad);
}

struct ibv_ah* ibv_create_ah(struct ibv_pd* pd, struct ibv_ah_attr* attr) {
  struct ibv_ah* ah = NEXT(ibv_create_ah)(pd, attr);
  ah->handle = attr->dlid;
  return ah;
}

/* ---- Queue pairs: each is one of null0's underneath ---- */

static struct ibv_qp* create(struct ibv_context* context, struct ibv_qp_init_attr_ex init,
                             enum kind kind) {
  static const char* const names[] = {"plain", "xrc_send", "dci", "dct", "srd"};
  const enum ibv_qp_type type = init.qp_type;

  if (kind != PLAIN) init.qp_type = IBV_QPT_RC;
  if (!init.recv_cq) init.recv_cq = init.send_cq;
  is_in_null0 = true;
  struct ibv_qp* qp = null0.create_qp_ex(context, &init);
  is_in_null0 = false;
  if (!qp) return NULL;
  struct extra* extra = NEW(struct extra);
  struct ibv_qp_ex* builder = (struct ibv_qp_ex*)qp;
  *extra = (struct extra){
      .mlx5 = {.wr_set_dc_addr = set_dc_addr, .wr_set_dc_addr_stream = set_dc_addr_stream},
      .null0 = *builder,
      .kind = kind,
      .number = qp->qp_num};
  builder->wr_set_ud_addr = set_ud_addr;
  builder->wr_set_inline_data = set_inline;
  extra->refuses_inline = kind == SRD && init.send_ops_flags & (IBV_QP_EX_WITH_RDMA_WRITE |
                                                                IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM);
  qp->qp_context = extra;
  qp->qp_type = type;
  RECORD("create_qp %#x %s parent=%u", qp->qp_num, names[kind], init.pd->handle);
  if (kind == DCT) qp->qp_num = 0; /* until it is ready to receive */
  return qp;
}

static struct ibv_qp* create_qp_ex(struct ibv_context* context, struct ibv_qp_init_attr_ex* init) {
  return create(context, *init, init->qp_type == IBV_QPT_XRC_SEND ? XRC_SEND : PLAIN);
}

struct ibv_qp* ibv_create_qp(struct ibv_pd* pd, struct ibv_qp_init_attr* init) {
  struct ibv_qp_init_attr_ex whole = {.comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd};

  if (is_in_null0) return NEXT(ibv_create_qp)(pd, init);
  memcpy(&whole, init, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
  return create_qp_ex(pd->context, &whole);
}

bool mlx5dv_is_supported(struct ibv_device* device) { return true; }
struct mlx5dv_qp_ex* mlx5dv_qp_ex_from_ibv_qp_ex(struct ibv_qp_ex* qp) {
  return qp ? &extra_of(&qp->qp_base)->mlx5 : NULL;
}

struct ibv_qp* mlx5dv_create_qp(struct ibv_context* context, struct ibv_qp_init_attr_ex* init,
                                struct mlx5dv_qp_init_attr* own) {
  RECORD("mlx5dv_create_qp flags=%#x",
         own->comp_mask & MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS ? own->create_flags : 0);
  if (init->qp_type != IBV_QPT_DRIVER) return create_qp_ex(context, init);
  if (!(own->comp_mask & MLX5DV_QP_INIT_ATTR_MASK_DC)) return refuse(EINVAL);
  if (own->dc_init_attr.dc_type == MLX5DV_DCTYPE_DCI) return create(context, *init, DCI);
  if (init->comp_mask != IBV_QP_INIT_ATTR_PD || !init->srq || !init->recv_cq) return refuse(EINVAL);
  return create(context, *init, DCT);
}

#if HAVE_REORDER
int mlx5dv_query_device(struct ibv_context* context, struct mlx5dv_context* attr) {
  attr->comp_mask &= lacks("reorder") ? 0 : MLX5DV_CONTEXT_MASK_OOO_RECV_WRS;
  attr->ooo_recv_wrs_caps = (struct mlx5dv_ooo_recv_wrs_caps){.max_rc = 1024, .max_dct = 1024};
  return 0;
}
#endif

int efadv_query_device(struct ibv_context* context, struct efadv_device_attr* attr, uint32_t size) {
  enum { RDMA_WRITE = 1 << 3 }; /* from rdma-core 46 */
  *attr = (struct efadv_device_attr){.device_caps = RDMA_WRITE | EFADV_DEVICE_ATTR_CAPS_RDMA_READ |
                                                    EFADV_DEVICE_ATTR_CAPS_RNR_RETRY,
                                     .max_rdma_size = 1 << 20};
  return 0;
}

struct ibv_qp* efadv_create_qp_ex(struct ibv_context* context, struct ibv_qp_init_attr_ex* init,
                                  struct efadv_qp_init_attr* own, uint32_t size) {
  if (init->qp_type != IBV_QPT_DRIVER || own->driver_qp_type != EFADV_QP_DRIVER_TYPE_SRD ||
      init->srq)
    return refuse(EINVAL);
  return create(context, *init, SRD);
}

int ibv_modify_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask) {
  const struct extra* extra = extra_of(qp);
  const enum ibv_qp_type type = qp->qp_type;

  qp->qp_num = extra->number;
  if (extra->kind != PLAIN) qp->qp_type = IBV_QPT_RC;
  const int error = NEXT(ibv_modify_qp)(qp, attr, mask);
  qp->qp_type = type;
  if (extra->kind == DCT && qp->state < IBV_QPS_RTR) qp->qp_num = 0;
  return error;
}

int ibv_destroy_qp(struct ibv_qp* qp) {
  struct extra* extra = extra_of(qp);

  RECORD("destroy_qp %#x addressed=%" PRIu64 "%s", extra->number, extra->addressed,
         extra->destination);
  free(extra);
  return NEXT(ibv_destroy_qp)(qp);
}

/* ---- Memory, domains and groups ---- */

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                unsigned access) {
  /* What the CPU cannot read is a GPU's, which only a peer-memory client can pin. */
  if (lacks("peers") && faccessat(AT_FDCWD, addr, F_OK, 0) != 0 && errno == EFAULT) return NULL;
  return ibv_reg_mr(pd, addr, length, 0);
}

struct ibv_mr* mlx5dv_reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length,
                                    uint64_t iova, int fd, int access, int mlx5_access) {
  RECORD("reg_dmabuf_mr data_direct=%d scatter=%s", mlx5_access,
         getenv("MLX5_SCATTER_TO_CQE") ?: "1");
  if (lacks("dmabuf")) return refuse(EOPNOTSUPP);
  if (fcntl(fd, F_GETFD) < 0 || offset % 4096 != iova % 4096) return refuse(EINVAL);
  return ibv_reg_mr(pd, (void*)iova, length, 0);
}

struct ibv_mr* ibv_reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access) {
  return mlx5dv_reg_dmabuf_mr(pd, offset, length, iova, fd, access, 0);
}

#if HAVE_HINTS
struct ibv_dmah* ibv_alloc_dmah(struct ibv_context* context, struct ibv_dmah_init_attr* attr) {
  RECORD("alloc_dmah mask=%u ph=%u cpu=%u memory=%u", attr->comp_mask, attr->ph, attr->cpu_id,
         attr->tph_mem_type);
  return NEW(struct ibv_dmah);
}

int ibv_dealloc_dmah(struct ibv_dmah* dmah) { return free(dmah), 0; }

struct ibv_mr* ibv_reg_mr_ex(struct ibv_pd* pd, struct ibv_mr_init_attr* attr) {
  if (attr->comp_mask != (IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_DMAH) || !attr->dmah)
    return refuse(EINVAL);
  RECORD("reg_mr_ex");
  return ibv_reg_mr(pd, attr->addr, attr->length, 0);
}
#endif

/* This much of XRC lets a client get as far as asking its server. */
static struct ibv_xrcd* open_xrcd(struct ibv_context* context, struct ibv_xrcd_init_attr* attr) {
  struct ibv_xrcd* xrcd = NEW(struct ibv_xrcd);
  xrcd->context = context;
  return xrcd;
}

static int close_xrcd(struct ibv_xrcd* xrcd) { return free(xrcd), 0; }

static struct ibv_td* alloc_td(struct ibv_context* context, struct ibv_td_init_attr* attr) {
  struct ibv_td* td = NEW(struct ibv_td);
  td->context = context;
  return td;
}

static int dealloc_td(struct ibv_td* td) {
  RECORD("dealloc_td");
  return free(td), 0;
}

static struct ibv_pd* alloc_parent_domain(struct ibv_context* context,
                                          struct ibv_parent_domain_init_attr* attr) {
  if (!attr->pd || !attr->td) return refuse(EINVAL);
  struct ibv_pd* pd = ibv_alloc_pd(context);
  pd->handle = PARENT;
  return pd;
}

static struct ibv_cq_ex* create_cq_ex(struct ibv_context* context,
                                      struct ibv_cq_init_attr_ex* attr) {
  RECORD("create_cq parent=%u",
         attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD ? attr->parent_domain->handle : 0);
  return null0.create_cq_ex(context, attr);
}

struct ibv_cq* ibv_create_cq(struct ibv_context* context, int cqe, void* own,
                             struct ibv_comp_channel* channel, int vector) {
  RECORD("create_cq parent=0");
  return NEXT(ibv_create_cq)(context, cqe, own, channel, vector);
}

int ibv_attach_mcast(struct ibv_qp* qp, const union ibv_gid* gid, uint16_t lid) {
  return RECORD("attach_mcast lid=%#x", lid), 0;
}
int ibv_detach_mcast(struct ibv_qp* qp, const union ibv_gid* gid, uint16_t lid) {
  return RECORD("detach_mcast lid=%#x", lid), 0;
}

/* ---- The device ---- */

int ibv_query_device(struct ibv_context* context, struct ibv_device_attr* attr) {
  const int error = NEXT(ibv_query_device)(context, attr);
  attr->max_mcast_grp = 1;
  if (lacks("reads")) attr->max_qp_rd_atom = attr->max_qp_init_rd_atom = 0;
  return error;
}

/* A GPU's managed memory is registered on demand. */
static int query_device_ex(struct ibv_context* context,
                           const struct ibv_query_device_ex_input* input,
                           struct ibv_device_attr_ex* attr, size_t size) {
  const int error = null0.query_device_ex(context, input, attr, size);
  attr->odp_caps.general_caps = IBV_ODP_SUPPORT;
  attr->odp_caps.per_transport_caps.rc_odp_caps =
      IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ;
  return error;
}

static int query_port(struct ibv_context* context, uint8_t port, struct ibv_port_attr* attr,
                      size_t size) {
  const int error = null0.query_port(context, port, attr, size);
  attr->gid_tbl_len = 2;
  return error;
}

/* Entry 1 is an IPv4 address, as on RoCE. */
int _ibv_query_gid_ex(struct ibv_context* context, uint32_t port, uint32_t index,
                      struct ibv_gid_entry* entry, uint32_t flags, size_t size) {
  const int error = NEXT(_ibv_query_gid_ex)(context, 1, 0, entry, flags, size);
  entry->gid_index = index;
  if (index == 1) entry->gid = (union ibv_gid){{[10] = 0xff, 0xff, 192, 0, 2, 9}};
  return error;
}

/* $FEATUREVERBS_NAME is for a port that libibumad knows by another name, and $FEATUREVERBS_SYSFS
 * for one with counters. */
struct ibv_device** ibv_get_device_list(int* count) {
  struct ibv_device** list = NEXT(ibv_get_device_list)(count);
  snprintf(list[0]->name, sizeof(list[0]->name), "%s", getenv("FEATUREVERBS_NAME") ?: "null0");
  snprintf(list[0]->ibdev_path, sizeof(list[0]->ibdev_path), "%s",
           getenv("FEATUREVERBS_SYSFS") ?: "");
  return list;
}

struct ibv_context* ibv_open_device(struct ibv_device* device) {
  if (!journal && !(journal = fopen(getenv("FEATUREVERBS_LOG") ?: "/dev/null", "w"))) return NULL;
  setlinebuf(journal);

  struct ibv_context* context = NEXT(ibv_open_device)(device);
  struct verbs_context* extended = verbs_get_ctx(context);
  null0 = *extended;

  extended->query_port = query_port;
  extended->query_device_ex = query_device_ex;
  extended->open_xrcd = open_xrcd;
  extended->close_xrcd = close_xrcd;
  extended->create_qp_ex = create_qp_ex;
  extended->create_cq_ex = create_cq_ex;
  extended->alloc_td = alloc_td;
  extended->dealloc_td = dealloc_td;
  extended->alloc_parent_domain = alloc_parent_domain;
  context->ops.post_send = post_send;
  return context;
}
