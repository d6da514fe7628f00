/*
 * recordverbs: a stand-in for an Ethernet adapter with raw packet QPs. Preloaded ahead of
 * nullverbs, it writes each call that sets such a QP up to $RECORDVERBS_LOG, and moves the frames
 * over the interface $RECORDVERBS_INTERFACE. As an adapter does, it refuses a malformed rule, drops
 * a frame that finds no receive, and fails a receive that is too short. It shares no code with the
 * tools.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define NEW(type) ((type*)calloc(1, sizeof(type)))
#define RECORD(...) (fprintf(journal, __VA_ARGS__), fputc('\n', journal))

enum { DEPTH = 1 << 15, LONGEST = 10000, FCS = 4, MAC = 6 };

struct completions {
  struct ibv_wc entries[DEPTH];
  unsigned head, tail;
};

struct qp {
  struct ibv_qp ibv;
  struct ibv_qp_init_attr init;
  bool scatters_fcs;
  struct {
    uint64_t wr_id;
    struct ibv_sge room;
  } receives[DEPTH];
  unsigned head, tail;
};

struct rule {
  struct ibv_flow ibv;
  struct qp* qp;
  unsigned number, count;
  enum ibv_flow_attr_type type;
  struct ibv_flow_spec specs[4];
  TAILQ_ENTRY(rule) link;
};

static FILE* journal;
static int wire;
static struct verbs_context null0;
static TAILQ_HEAD(, rule) rules = TAILQ_HEAD_INITIALIZER(rules);
static struct rule* group;

static void* refuse(int error) { return errno = error, NULL; }
static unsigned interface_index(void) { return if_nametoindex(getenv("RECORDVERBS_INTERFACE")); }

/* $RECORDVERBS_LACKS names what this adapter cannot do: raw, fcs, group or pacing. */
static bool lacks(const char* feature) {
  return strstr(getenv("RECORDVERBS_LACKS") ?: "", feature);
}

static const char* hex(const void* bytes, size_t count) {
  static char text[1024];
  text[0] = 0;
  for (size_t i = 0; i < count && i < sizeof(text) / 2 - 1; i++)
    sprintf(text + 2 * i, "%02x", ((const uint8_t*)bytes)[i]);
  return text;
}

/* ---- Steering ---- */

static bool agrees(const uint8_t* field, const void* value, const void* mask, size_t count) {
  for (size_t i = 0; i < count; i++)
    if ((field[i] ^ ((const uint8_t*)value)[i]) & ((const uint8_t*)mask)[i]) return false;
  return true;
}
#define AGREES(at, spec, field) \
  agrees(at, &(spec).val.field, &(spec).mask.field, sizeof((spec).val.field))

/* The frame is zeroed past its end, and the kernel has taken its VLAN tag out. */
static bool spec_matches(const struct ibv_flow_spec* spec, const uint8_t* frame) {
  const uint8_t* ip = frame + ETH_HLEN;
  const int type = frame[12] << 8 | frame[13];
  const bool v4 = type == ETH_P_IP, v6 = type == ETH_P_IPV6;
  const uint8_t* ports = ip + (v6 ? 40 : 4 * (ip[0] & 15));
  const uint8_t class = ip[0] << 4 | ip[1] >> 4;

  switch (spec->hdr.type) {
    case IBV_FLOW_SPEC_ETH:
      return AGREES(frame, spec->eth, dst_mac) && AGREES(frame + MAC, spec->eth, src_mac) &&
             AGREES(frame + 12, spec->eth, ether_type);
    case IBV_FLOW_SPEC_IPV4:
      return v4 && AGREES(ip + 12, spec->ipv4, src_ip) && AGREES(ip + 16, spec->ipv4, dst_ip);
    case IBV_FLOW_SPEC_IPV4_EXT:
      return v4 && AGREES(ip + 12, spec->ipv4_ext, src_ip) &&
             AGREES(ip + 16, spec->ipv4_ext, dst_ip) && AGREES(ip + 1, spec->ipv4_ext, tos);
    case IBV_FLOW_SPEC_IPV6:
      return v6 && AGREES(ip + 8, spec->ipv6, src_ip) && AGREES(ip + 24, spec->ipv6, dst_ip) &&
             AGREES(ip, spec->ipv6, flow_label) && AGREES(&class, spec->ipv6, traffic_class);
    default:
      return (v4 || v6) &&
             ip[v6 ? 6 : 9] == (spec->hdr.type == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP) &&
             AGREES(ports, spec->tcp_udp, src_port) && AGREES(ports + 2, spec->tcp_udp, dst_port);
  }
}

static struct qp* steer(const uint8_t* frame) {
  struct qp* fallback = NULL;
  const struct rule* rule;

  TAILQ_FOREACH(rule, &rules, link) {
    unsigned matched = 0;
    while (matched < rule->count && spec_matches(&rule->specs[matched], frame)) matched++;
    if (rule->type != IBV_FLOW_ATTR_NORMAL)
      fallback = rule->qp;
    else if (matched == rule->count)
      return rule->qp;
  }
  return fallback;
}

static size_t size_of(const struct ibv_flow_spec* spec) {
  switch (spec->hdr.type) {
    case IBV_FLOW_SPEC_ETH:
      return sizeof(spec->eth);
    case IBV_FLOW_SPEC_IPV4:
      return sizeof(spec->ipv4);
    case IBV_FLOW_SPEC_IPV4_EXT:
      return sizeof(spec->ipv4_ext);
    case IBV_FLOW_SPEC_IPV6:
      return ntohl(spec->ipv6.val.flow_label | spec->ipv6.mask.flow_label) >> 20
                 ? 0
                 : sizeof(spec->ipv6);
    case IBV_FLOW_SPEC_TCP:
    case IBV_FLOW_SPEC_UDP:
      return sizeof(spec->tcp_udp);
    default:
      return 0;
  }
}

static struct rule* add_rule(struct ibv_qp* qp, const struct rule* content) {
  struct rule* rule = NEW(struct rule);

  *rule = *content;
  rule->ibv.context = qp->context;
  rule->qp = (struct qp*)qp;
  TAILQ_INSERT_TAIL(&rules, rule, link);
  return rule;
}

static void remove_rule(struct rule* rule) {
  TAILQ_REMOVE(&rules, rule, link);
  free(rule);
}

static struct ibv_flow* create_flow(struct ibv_qp* qp, struct ibv_flow_attr* attr) {
  static unsigned created;
  struct rule rule = {.number = ++created, .count = attr->num_of_specs, .type = attr->type};
  const char* next = (const char*)(attr + 1);

  if (attr->comp_mask || attr->flags || attr->port != 1 || rule.count > 4) return refuse(EINVAL);
  for (struct ibv_flow_spec* spec = rule.specs; spec < rule.specs + rule.count;
       next += spec++->hdr.size) {
    memcpy(&spec->hdr, next, sizeof(spec->hdr));
    memcpy(spec, next, size_of(spec));
    if (spec->hdr.size != size_of(spec)) return refuse(EINVAL);
  }
  RECORD("create_flow %u qp=%u bytes=%s", rule.number, qp->qp_num, hex(attr, next - (char*)attr));
  return &add_rule(qp, &rule)->ibv;
}

static int destroy_flow(struct ibv_flow* flow) {
  RECORD("destroy_flow %u", ((struct rule*)flow)->number);
  return remove_rule((struct rule*)flow), 0;
}

int ibv_attach_mcast(struct ibv_qp* qp, const union ibv_gid* gid, uint16_t lid) {
  struct rule rule = {.count = 1, .specs = {{.hdr.type = IBV_FLOW_SPEC_ETH}}};

  if (lacks("group")) return ENOMEM;
  RECORD("attach_mcast qp=%u gid=%s lid=%u", qp->qp_num, hex(gid, sizeof(*gid)), lid);
  memcpy(rule.specs[0].eth.val.dst_mac, gid->raw + sizeof(*gid) - MAC, MAC);
  memset(rule.specs[0].eth.mask.dst_mac, 0xff, MAC);
  group = add_rule(qp, &rule);
  return 0;
}

int ibv_detach_mcast(struct ibv_qp* qp, const union ibv_gid* gid, uint16_t lid) {
  RECORD("detach_mcast qp=%u gid=%s lid=%u", qp->qp_num, hex(gid, sizeof(*gid)), lid);
  return group ? (remove_rule(group), 0) : EINVAL;
}

/* ---- Frames ---- */

static struct completions* completions_of(struct ibv_cq* cq) {
  if (!cq->cq_context) cq->cq_context = NEW(struct completions);
  return cq->cq_context;
}

static void complete(struct ibv_cq* cq, struct ibv_wc completion) {
  struct completions* queue = completions_of(cq);
  queue->entries[queue->tail++ % DEPTH] = completion;
}

static int post_send(struct ibv_qp* qp, struct ibv_send_wr* wr, struct ibv_send_wr** bad) {
  for (; wr; wr = wr->next) {
    if (qp->state != IBV_QPS_RTS || wr->opcode != IBV_WR_SEND || wr->num_sge != 1)
      return *bad = wr, EINVAL;
    send(wire, (void*)(uintptr_t)wr->sg_list->addr, wr->sg_list->length, 0);
    if (wr->send_flags & IBV_SEND_SIGNALED)
      complete(qp->send_cq, (struct ibv_wc){.wr_id = wr->wr_id, .qp_num = qp->qp_num});
  }
  return 0;
}

static int post_recv(struct ibv_qp* ibqp, struct ibv_recv_wr* wr, struct ibv_recv_wr** bad) {
  struct qp* qp = (struct qp*)ibqp;

  for (; wr; wr = wr->next) {
    if (qp->tail - qp->head >= qp->init.cap.max_recv_wr) return *bad = wr, ENOMEM;
    qp->receives[qp->tail % DEPTH].wr_id = wr->wr_id;
    qp->receives[qp->tail++ % DEPTH].room = *wr->sg_list;
  }
  return 0;
}

static void receive(void) {
  uint8_t frame[LONGEST + FCS];
  ssize_t length = recv(wire, memset(frame, 0, 128), LONGEST, MSG_DONTWAIT);
  struct qp* qp = length > 0 ? steer(frame) : NULL;

  if (!qp || qp->head == qp->tail) return;
  const unsigned slot = qp->head++ % DEPTH;
  const struct ibv_sge* room = &qp->receives[slot].room;
  struct ibv_wc completion = {.wr_id = qp->receives[slot].wr_id,
                              .opcode = IBV_WC_RECV,
                              .byte_len = length + (qp->scatters_fcs ? FCS : 0),
                              .qp_num = qp->ibv.qp_num};
  if (completion.byte_len > room->length)
    completion.status = IBV_WC_LOC_LEN_ERR;
  else
    memcpy((void*)(uintptr_t)room->addr, frame, completion.byte_len);
  complete(qp->ibv.recv_cq, completion);
}

static int poll_cq(struct ibv_cq* cq, int most, struct ibv_wc* out) {
  struct completions* queue = completions_of(cq);
  int count = 0;

  if (queue->head == queue->tail) receive();
  while (count < most && queue->head != queue->tail)
    out[count++] = queue->entries[queue->head++ % DEPTH];
  return count;
}

int ibv_destroy_cq(struct ibv_cq* cq) {
  free(cq->cq_context);
  return NEXT(ibv_destroy_cq)(cq);
}

/* ---- Queue pairs ---- */

static struct ibv_qp* create(struct ibv_pd* pd, const struct ibv_qp_init_attr* init,
                             unsigned flags) {
  static unsigned created;

  if (init->qp_type != IBV_QPT_RAW_PACKET || lacks("raw") ||
      flags & ~(lacks("fcs") ? 0 : IBV_QP_CREATE_SCATTER_FCS))
    return refuse(EOPNOTSUPP);
  struct qp* qp = NEW(struct qp);
  qp->ibv = (struct ibv_qp){.context = pd->context,
                            .pd = pd,
                            .send_cq = init->send_cq,
                            .recv_cq = init->recv_cq,
                            .qp_num = ++created,
                            .qp_type = init->qp_type};
  qp->init = *init;
  qp->scatters_fcs = flags;
  RECORD("create_qp %u type=%d flags=%#x", created, init->qp_type, flags);
  return &qp->ibv;
}

struct ibv_qp* ibv_create_qp(struct ibv_pd* pd, struct ibv_qp_init_attr* init) {
  return create(pd, init, 0);
}

static struct ibv_qp* create_qp_ex(struct ibv_context* context, struct ibv_qp_init_attr_ex* init) {
  if (init->comp_mask != (IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS))
    return refuse(EOPNOTSUPP);
  return create(init->pd, (struct ibv_qp_init_attr*)init, init->create_flags);
}

int ibv_modify_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask) {
  RECORD("modify_qp %u state=%d mask=%#x port=%u sl=%u", qp->qp_num, attr->qp_state, mask,
         mask & IBV_QP_PORT ? attr->port_num : 0, mask & IBV_QP_AV ? attr->ah_attr.sl : 0);
  if (attr->qp_state != qp->state + 1) return EINVAL;
  return qp->state = attr->qp_state, 0;
}

int ibv_query_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask,
                 struct ibv_qp_init_attr* init) {
  *init = ((struct qp*)qp)->init;
  *attr = (struct ibv_qp_attr){.qp_state = qp->state, .cap = init->cap};
  return 0;
}

static int limit_rate(struct ibv_qp* qp, struct ibv_qp_rate_limit_attr* attr) {
  if (lacks("pacing")) return EOPNOTSUPP;
  RECORD("modify_qp_rate_limit %u kbps=%u burst=%u typical=%u", qp->qp_num, attr->rate_limit,
         attr->max_burst_sz, attr->typical_pkt_sz);
  return qp->state == IBV_QPS_RTS && !attr->comp_mask ? 0 : EINVAL;
}

int ibv_destroy_qp(struct ibv_qp* qp) {
  RECORD("destroy_qp %u", qp->qp_num);
  return free(qp), 0;
}

/* ---- The device: null0, with an Ethernet port ---- */

static int query_port(struct ibv_context* context, uint8_t port, struct ibv_port_attr* attr,
                      size_t size) {
  const int error = null0.query_port(context, port, attr, size);
  attr->link_layer = IBV_LINK_LAYER_ETHERNET;
  return error;
}

static int query_device_ex(struct ibv_context* context,
                           const struct ibv_query_device_ex_input* input,
                           struct ibv_device_attr_ex* attr, size_t size) {
  const int error = null0.query_device_ex(context, input, attr, size);
  if (!lacks("fcs")) attr->raw_packet_caps = IBV_RAW_PACKET_CAP_SCATTER_FCS;
  return error;
}

int _ibv_query_gid_ex(struct ibv_context* context, uint32_t port, uint32_t index,
                      struct ibv_gid_entry* entry, uint32_t flags, size_t size) {
  const int error = NEXT(_ibv_query_gid_ex)(context, port, index, entry, flags, size);
  entry->ndev_ifindex = interface_index();
  return error;
}

struct ibv_context* ibv_open_device(struct ibv_device* device) {
  const struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                      .sll_protocol = htons(ETH_P_ALL),
                                      .sll_ifindex = (int)interface_index()};
  const int on = 1;

  if (!(journal = fopen(getenv("RECORDVERBS_LOG") ?: "/dev/null", "w")) ||
      (wire = socket(AF_PACKET, SOCK_RAW, 0)) < 0 ||
      setsockopt(wire, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on)) ||
      bind(wire, (const struct sockaddr*)&address, sizeof(address)))
    return NULL;
  setlinebuf(journal);

  struct ibv_context* context = NEXT(ibv_open_device)(device);
  struct verbs_context* extended = verbs_get_ctx(context);
  null0 = *extended;
  extended->query_port = query_port;
  extended->query_device_ex = query_device_ex;
  extended->create_qp_ex = create_qp_ex;
  extended->ibv_create_flow = create_flow;
  extended->ibv_destroy_flow = destroy_flow;
  extended->modify_qp_rate_limit = limit_rate;
  context->ops.post_send = post_send;
  context->ops.post_recv = post_recv;
  context->ops.poll_cq = poll_cq;
  return context;
}
