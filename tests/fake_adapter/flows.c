/* Flow rules, and which raw packet QP a frame reaches. */
#include <arpa/inet.h>
#include <linux/if_ether.h>

#include "adapter.h"

enum { LAST_PRIORITY = 15, MAX_SPECS = 10, VLAN_TAG_LENGTH = 4, IPV6_HEADER_LENGTH = 40 };

/* The value is followed by a mask of the same size. An ipv4 spec is the start of an ipv4_ext one.
 */
static bool copy_spec(const struct ib_uverbs_flow_spec_hdr* spec, void* value, void* mask,
                      size_t room) {
  const size_t size = (spec->size - sizeof(*spec)) / 2;

  if (size > room) return false;
  memcpy(value, spec + 1, size);
  memcpy(mask, (const char*)(spec + 1) + size, size);
  return true;
}
#define COPY_SPEC(spec, flow, member) \
  copy_spec(spec, &(flow)->value.member, &(flow)->mask.member, sizeof((flow)->mask.member))

/* Mirrors parse_flow_attr of mlx5, in which a spec also demands its own protocol. */
static bool add_spec(struct flow* flow, const struct ib_uverbs_flow_spec_hdr* spec) {
  switch (spec->type) {
    case IBV_FLOW_SPEC_ETH:
      if (!COPY_SPEC(spec, flow, eth)) return false;
      flow->value.has_vlan = flow->mask.has_vlan = flow->mask.eth.vlan_tag != 0;
      return true;
    case IBV_FLOW_SPEC_IPV4:
      flow->value.ip_version = 4;
      flow->mask.ip_version = UINT8_MAX;
      return COPY_SPEC(spec, flow, ipv4) && !flow->mask.ipv4.ttl && !flow->mask.ipv4.flags;
    case IBV_FLOW_SPEC_IPV6:
      flow->value.ip_version = 6;
      flow->mask.ip_version = UINT8_MAX;
      return COPY_SPEC(spec, flow, ipv6) && !flow->mask.ipv6.hop_limit &&
             ntohl(flow->value.ipv6.flow_label | flow->mask.ipv6.flow_label) >> 20 == 0;
    case IBV_FLOW_SPEC_TCP:
    case IBV_FLOW_SPEC_UDP:
      flow->value.protocol = spec->type == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP;
      flow->mask.protocol = UINT8_MAX;
      return COPY_SPEC(spec, flow, ports);
    default:
      return false;
  }
}

static void append_hex(struct line* line, const uint8_t* bytes, size_t size) {
  for (size_t index = 0; index < size; index++) append(line, "%02x", bytes[index]);
}

/* A field is shown only if the rule looks at it, and its mask only if that leaves bits out. */
static void append_field(struct line* line, const char* key, const void* value, const void* mask,
                         size_t size) {
  uint8_t any = 0, all = UINT8_MAX;

  for (size_t index = 0; index < size; index++) {
    any |= ((const uint8_t*)mask)[index];
    all &= ((const uint8_t*)mask)[index];
  }
  if (!any) return;
  append(line, " %s=", key);
  append_hex(line, value, size);
  if (all == UINT8_MAX) return;
  append(line, "/");
  append_hex(line, mask, size);
}

static void log_flow(const struct object* object) {
  static const char* const type_names[] = {"normal", "all_default", "mc_default", "sniffer"};
  const struct flow* flow = &object->flow;
  struct line line = {"create_flow"};

#define FIELD(key, member) \
  append_field(&line, key, &flow->value.member, &flow->mask.member, sizeof(flow->mask.member))
  append(&line, " flow=%u qp=%u type=%s priority=%u flags=%#x", object->handle, flow->qp,
         type_names[flow->type], flow->priority, flow->flags);
  FIELD("dst_mac", eth.dst_mac);
  FIELD("src_mac", eth.src_mac);
  FIELD("ether_type", eth.ether_type);
  FIELD("vlan_tag", eth.vlan_tag);
  FIELD("ip_version", ip_version);
  FIELD("src_ip", ipv4.src_ip);
  FIELD("dst_ip", ipv4.dst_ip);
  FIELD("proto", ipv4.proto);
  FIELD("tos", ipv4.tos);
  FIELD("src_ip", ipv6.src_ip);
  FIELD("dst_ip", ipv6.dst_ip);
  FIELD("flow_label", ipv6.flow_label);
  FIELD("next_hdr", ipv6.next_hdr);
  FIELD("traffic_class", ipv6.traffic_class);
  FIELD("protocol", protocol);
  FIELD("src_port", ports.src_port);
  FIELD("dst_port", ports.dst_port);
  log_line("%s", line.text);
}

/* Mirrors ib_uverbs_ex_create_flow and mlx5_ib_create_flow, but asks for no CAP_NET_RAW. */
int create_flow(struct command* command) {
  const struct ib_uverbs_create_flow* request = command->request;
  const struct ib_uverbs_flow_attr* attr = &request->flow_attr;
  const struct object* qp = find_own(command->context, QP, request->qp_handle);
  const char* spec = (const char*)(attr + 1);
  struct flow flow = {.qp = request->qp_handle,
                      .type = attr->type,
                      .flags = attr->flags,
                      .priority = attr->priority,
                      .lid = lid_of(command->context, attr->port)};

  if (!qp || qp->qp.type != RAW_PACKET) return fault(EINVAL, "create_flow: no such raw packet QP");
  if (!is_port(attr->port) || attr->type > IBV_FLOW_ATTR_SNIFFER ||
      attr->priority > LAST_PRIORITY || attr->num_of_specs > MAX_SPECS ||
      attr->flags & ~(attr->type == IBV_FLOW_ATTR_NORMAL ? IBV_FLOW_ATTR_FLAGS_DONT_TRAP : 0))
    return fault(EINVAL,
                 "create_flow: the port, type, priority, flags or number of specs is wrong");
  for (unsigned index = 0; index < attr->num_of_specs; index++) {
    /* Specs follow each other with no padding, so one may be misaligned. */
    union {
      struct ib_uverbs_flow_spec_hdr header;
      struct ib_uverbs_flow_spec_ipv6 longest;
    } aligned;

    memcpy(&aligned, spec, sizeof(aligned.header));
    copy_what_fits(&aligned, sizeof(aligned), spec, aligned.header.size);
    if (!add_spec(&flow, &aligned.header))
      return fault(EINVAL, "create_flow: mlx5 cannot match spec %u, of type %#x", index,
                   aligned.header.type);
    spec += aligned.header.size;
  }
  struct object* object = new_object(FLOW, command->context);
  object->flow = flow;
  const struct ib_uverbs_create_flow_resp response = {.flow_handle = object->handle};
  RESPOND(command, response);
  log_flow(object);
  return 0;
}

int destroy_flow(struct command* command) {
  const struct ib_uverbs_destroy_flow* request = command->request;
  struct object* flow = find_own(command->context, FLOW, request->flow_handle);

  if (!flow) return fault(EINVAL, "destroy_flow: no such rule");
  log_line("destroy_flow flow=%u", flow->handle);
  free_object(flow);
  return 0;
}

/* Both return the header after their own. */
static const uint8_t* parse_ipv4(const uint8_t* header, struct flow_fields* fields) {
  fields->ip_version = 4;
  fields->ipv4.tos = header[1];
  fields->ipv4.proto = fields->protocol = header[9];
  memcpy(&fields->ipv4.src_ip, header + 12, sizeof(fields->ipv4.src_ip));
  memcpy(&fields->ipv4.dst_ip, header + 16, sizeof(fields->ipv4.dst_ip));
  return header + (size_t)(header[0] & 0xf) * 4;
}

static const uint8_t* parse_ipv6(const uint8_t* header, struct flow_fields* fields) {
  fields->ip_version = 6;
  fields->ipv6.traffic_class = header[0] << 4 | header[1] >> 4;
  fields->ipv6.flow_label = htonl((header[1] & 0xf) << 16 | header[2] << 8 | header[3]);
  fields->ipv6.next_hdr = fields->protocol = header[6];
  memcpy(fields->ipv6.src_ip, header + 8, sizeof(fields->ipv6.src_ip));
  memcpy(fields->ipv6.dst_ip, header + 24, sizeof(fields->ipv6.dst_ip));
  return header + IPV6_HEADER_LENGTH;
}

static void parse_frame(const uint8_t* frame, size_t length, struct flow_fields* fields) {
  uint8_t headers[128] = {0}; /* A frame reads as zeros past its end. */
  const uint8_t* next = headers + ETH_HLEN;

  copy_what_fits(headers, sizeof(headers), frame, length);
  memset(fields, 0, sizeof(*fields));
  memcpy(&fields->eth, headers, ETH_HLEN);
  if (ntohs(fields->eth.ether_type) == ETH_P_8021Q) {
    fields->has_vlan = 1;
    memcpy(&fields->eth.vlan_tag, next, sizeof(fields->eth.vlan_tag));
    memcpy(&fields->eth.ether_type, next + 2, sizeof(fields->eth.ether_type));
    next += VLAN_TAG_LENGTH;
  }
  if (ntohs(fields->eth.ether_type) == ETH_P_IP) next = parse_ipv4(next, fields);
  if (ntohs(fields->eth.ether_type) == ETH_P_IPV6) next = parse_ipv6(next, fields);
  memcpy(&fields->ports.src_port, next, sizeof(fields->ports.src_port));
  memcpy(&fields->ports.dst_port, next + 2, sizeof(fields->ports.dst_port));
}

static bool matches(const struct flow* flow, const struct flow_fields* fields) {
  const uint8_t *value = (const void*)&flow->value, *mask = (const void*)&flow->mask;

  if (flow->type == IBV_FLOW_ATTR_MC_DEFAULT) return fields->eth.dst_mac[0] & 1;
  if (flow->type != IBV_FLOW_ATTR_NORMAL) return true;
  for (size_t index = 0; index < sizeof(*fields); index++)
    if ((((const uint8_t*)fields)[index] ^ value[index]) & mask[index]) return false;
  return true;
}

/* The lowest rank wins. A default rule gets only what no normal rule has taken. */
static unsigned rank_of(const struct flow* flow) {
  return flow->type == IBV_FLOW_ATTR_NORMAL ? flow->priority : LAST_PRIORITY + 1;
}

/* A short frame is padded on the wire. The FCS is left at zero. */
static void deliver_frame(uint32_t qpn, const uint8_t* frame, uint32_t length) {
  static uint8_t padded[MAX_FRAME + FCS_LENGTH];
  struct object* qp = find_object(QP, qpn);
  const struct message message = {
      .opcode = IBV_WR_SEND,
      .bytes = padded,
      .length = (length < ETH_ZLEN ? ETH_ZLEN : length) + (qp->qp.scatters_fcs ? FCS_LENGTH : 0)};

  memset(padded, 0, message.length);
  memcpy(padded, frame, length);
  if (qp->qp.state == IBV_QPS_ERR ||
      receive(qp, qp->qp.srq ? find_object(SRQ, qp->qp.srq) : qp, &message) == NOT_YET)
    drop(qp, "no_receive");
}

/* As on mlx5, a context's frames come back to its own port only for other contexts. */
static bool sees(const struct object* owner, uint16_t lid, const struct object* sender) {
  if (!sender) return is_local(owner);
  return owner->context_handle != sender->context_handle || lid != lid_of(sender, sender->qp.port);
}

/* A raw packet QP names its group by a GID that ends in the group's MAC. */
static bool deliver_to_group(uint16_t lid, const struct object* sender, const uint8_t* frame,
                             uint32_t length) {
  bool is_taken = false;

  FOR_EACH(MCAST, member) {
    const struct object* qp = find_object(QP, member->mcast.qp);
    const uint8_t* mac = member->mcast.mgid + sizeof(member->mcast.mgid) - ETH_ALEN;

    if (qp->qp.type != RAW_PACKET || lid_of(qp, qp->qp.port) != lid || !sees(qp, lid, sender) ||
        memcmp(mac, frame, ETH_ALEN) != 0)
      continue;
    deliver_frame(qp->handle, frame, length);
    is_taken = true;
  }
  return is_taken;
}

static uint32_t steered_qp(const struct flow* flow) {
  static uint64_t count;

  if (!settings.missteer_every || ++count % settings.missteer_every != 0) return flow->qp;
  FOR_EACH(FLOW, other) {
    if (other->flow.lid == flow->lid && other->flow.qp != flow->qp) return other->flow.qp;
  }
  return flow->qp;
}

bool steer_frame(uint16_t lid, const struct object* sender, const uint8_t* frame, uint32_t length) {
  const struct flow* best = NULL;
  struct flow_fields fields;
  bool is_taken = deliver_to_group(lid, sender, frame, length);

  parse_frame(frame, length, &fields);
  FOR_EACH(FLOW, object) {
    const struct flow* flow = &object->flow;

    if (flow->lid != lid || !sees(object, lid, sender) || !matches(flow, &fields)) continue;
    is_taken = true;
    if (flow->type == IBV_FLOW_ATTR_SNIFFER || flow->flags & IBV_FLOW_ATTR_FLAGS_DONT_TRAP)
      deliver_frame(flow->qp, frame, length);
    else if (!best || rank_of(flow) < rank_of(best))
      best = flow;
  }
  if (best) deliver_frame(steered_qp(best), frame, length);
  return is_taken;
}
