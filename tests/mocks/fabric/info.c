/* Describes the providers, and implements fi_getinfo and the other calls that need no object. */
#include "mock.h"

#define MSG_MODIFIERS (FI_SEND | FI_RECV)
#define RMA_MODIFIERS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define SECONDARY (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define ALL_CALLS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define EFA_MR_MODE (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)
#define EFA_LEVELS (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)
/* This is FI_ORDER_DATA, whose name draws a deprecation warning from the 2.x headers. */
#define ORDER_DATA (1ULL << 16)

/* clang-format off */
#define CXI(name)                                                                                 \
  {"cxi", "cxi", name, FI_EP_RDM, FI_ADDR_CXI, .caps = ALL_CALLS | FI_HMEM, .levels = LEVELS,     \
   .msg_order = FI_ORDER_SAS | FI_ORDER_WAW | FI_ORDER_RMA_WAW | FI_ORDER_RMA_RAR | ATOMIC_ORDER, \
   .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY,                                  \
   .inject_size = 192, .iov_limit = 1, .cq_data_size = 8, .key_size = 8, .max_send = MAX_BYTES, \
   .like_cxi = true}

static const struct model models[] = {
  CXI("cxi0"),
  CXI("cxi1"),
  {"opx", "opx", "hfi1_0", FI_EP_RDM, FI_ADDR_OPX, .caps = ALL_CALLS | FI_HMEM, .mode = FI_CONTEXT2,
   .levels = LEVELS, .msg_order = FI_ORDER_SAS | ATOMIC_ORDER, .like_opx = true,
   .inject_size = 16, .iov_limit = 1, .cq_data_size = 4, .key_size = 8, .max_send = MAX_BYTES},
  {"ordered", "ordered", "ordered0", FI_EP_RDM, FI_ADDR_OPX, .caps = ALL_CALLS, .mode = FI_CONTEXT2,
   .levels = FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE,
   .msg_order = FI_ORDER_SAS | ATOMIC_ORDER, .rx_comp_order = ORDER_DATA,
   .inject_size = 16, .iov_limit = 1, .cq_data_size = 4, .key_size = 8, .max_send = MAX_BYTES},
  {"efa", "efa-direct", "efa0-rdm", FI_EP_RDM, FI_ADDR_EFA, .caps = FI_MSG | FI_RMA,
   .mode = FI_CONTEXT2 | FI_RX_CQ_DATA, .levels = EFA_LEVELS,
   .mr_mode = EFA_MR_MODE, .unordered = true,
   .inject_size = 32, .iov_limit = 2, .cq_data_size = 4, .key_size = 4, .max_send = 8928},
  {"efa", "efa", "efa0-rdm", FI_EP_RDM, FI_ADDR_EFA, .caps = ALL_CALLS | FI_HMEM,
   .levels = EFA_LEVELS, .msg_order = FI_ORDER_SAS | ATOMIC_ORDER,
   .mr_mode = EFA_MR_MODE | FI_MR_HMEM, .unordered = true,
   .inject_size = 4096, .iov_limit = 4, .cq_data_size = 4, .key_size = 4, .max_send = MAX_BYTES},
  {"efa", "efa", "efa0-dgrm", FI_EP_DGRAM, FI_ADDR_EFA, .caps = FI_MSG,
   .mode = FI_MSG_PREFIX | FI_CONTEXT2, .levels = FI_TRANSMIT_COMPLETE,
   .mr_mode = EFA_MR_MODE, .unordered = true,
   .iov_limit = 2, .key_size = 4, .max_send = 8928, .prefix = 40},
  {"null", "null", "null", FI_EP_RDM, FI_FORMAT_UNSPEC, .caps = ALL_CALLS, .levels = LEVELS,
   .msg_order = FI_ORDER_SAS | FI_ORDER_WAW | FI_ORDER_RMA_WAW | ATOMIC_ORDER, .null = true,
   .inject_size = 64, .iov_limit = 4, .cq_data_size = 8, .key_size = 8, .max_send = MAX_BYTES},
};
/* clang-format on */

static bool matches(const char* wanted, const char* name) {
  return !wanted || strcasecmp(wanted, name) == 0;
}

static bool is_named(const struct model* model, const struct fi_fabric_attr* fabric,
                     const char* domain) {
  return matches(fabric->prov_name, model->provider) && matches(fabric->name, model->fabric) &&
         matches(domain, model->domain);
}

const struct model* find_model(const struct fi_fabric_attr* fabric, const char* domain) {
  for (const struct model* each = models; each < models + COUNT(models); ++each)
    if (fabric->prov_name && fabric->name && is_named(each, fabric, domain)) return each;
  return NULL;
}

static void* copy(const void* from, size_t bytes) {
  return from ? memcpy(allocate(bytes), from, bytes) : NULL;
}

static char* copy_text(const char* text) { return text ? strdup(text) : NULL; }

/* A missing set of attributes reads as one that is all zero. */
#define OR_ZERO(attr) ((attr) ?: &(__typeof__(*(attr))){0})

struct fi_info* strict_dupinfo(const struct fi_info* from) {
  struct fi_info* info = copy(OR_ZERO(from), sizeof(*info));
  info->next = NULL;
  info->src_addr = copy(info->src_addr, info->src_addrlen);
  info->dest_addr = copy(info->dest_addr, info->dest_addrlen);
  info->tx_attr = copy(OR_ZERO(info->tx_attr), sizeof(*info->tx_attr));
  info->rx_attr = copy(OR_ZERO(info->rx_attr), sizeof(*info->rx_attr));
  info->ep_attr = copy(OR_ZERO(info->ep_attr), sizeof(*info->ep_attr));
  info->domain_attr = copy(OR_ZERO(info->domain_attr), sizeof(*info->domain_attr));
  info->fabric_attr = copy(OR_ZERO(info->fabric_attr), sizeof(*info->fabric_attr));
  info->domain_attr->name = copy_text(info->domain_attr->name);
  info->fabric_attr->name = copy_text(info->fabric_attr->name);
  info->fabric_attr->prov_name = copy_text(info->fabric_attr->prov_name);
  ++open_infos;
  return info;
}

void strict_freeinfo(struct fi_info* info) {
  for (struct fi_info* next; info; info = next, --open_infos) {
    next = info->next;
    const struct fi_fabric_attr fabric = *OR_ZERO(info->fabric_attr);
    void* const parts[] = {OR_ZERO(info->domain_attr)->name,
                           fabric.name,
                           fabric.prov_name,
                           info->src_addr,
                           info->dest_addr,
                           info->tx_attr,
                           info->rx_attr,
                           info->ep_attr,
                           info->domain_attr,
                           info->fabric_attr,
                           info};
    for (size_t i = 0; i < COUNT(parts); ++i) free(parts[i]);
  }
}

/* A capability with none of its modifiers has all of them. */
static uint64_t with_modifiers(uint64_t caps) {
  if ((caps & (FI_MSG | FI_TAGGED)) && !(caps & MSG_MODIFIERS)) caps |= MSG_MODIFIERS;
  if ((caps & (FI_RMA | FI_ATOMIC)) && !(caps & RMA_MODIFIERS)) caps |= RMA_MODIFIERS;
  return caps | SECONDARY;
}

static struct fi_info* describe(const struct model* model, const struct fi_info* hints,
                                uint32_t version) {
  const uint64_t caps = with_modifiers((hints->caps & ~SECONDARY) ?: model->caps);
  const uint64_t order = hints->tx_attr->msg_order | hints->rx_attr->msg_order;
  /* clang-format off */
  return strict_dupinfo(&(struct fi_info){
    .caps = caps, .mode = model->mode, .addr_format = model->addr_format,
    .tx_attr = &(struct fi_tx_attr){
      .caps = caps & ~(FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE),
      .mode = model->mode & ~FI_RX_CQ_DATA, .op_flags = hints->tx_attr->op_flags,
      .msg_order = order, .inject_size = model->inject_size, .size = TX_SIZE,
      .iov_limit = model->iov_limit, .rma_iov_limit = model->caps & FI_RMA ? 1 : 0},
    .rx_attr = &(struct fi_rx_attr){
      .caps = caps & ~(FI_SEND | FI_READ | FI_WRITE), .mode = model->mode,
      .op_flags = hints->rx_attr->op_flags, .msg_order = order, .comp_order = model->rx_comp_order,
      .size = RX_SIZE, .iov_limit = model->iov_limit},
    .ep_attr = &(struct fi_ep_attr){
      .type = model->like_opx ? hints->ep_attr->type : model->type,
      .max_msg_size = caps & FI_RMA ? MAX_BYTES : model->max_send,
      .msg_prefix_size = model->prefix, .mem_tag_format = caps & FI_TAGGED ? UINT64_MAX : 0,
      .max_order_waw_size = order & (FI_ORDER_WAW | FI_ORDER_RMA_WAW) ? MAX_BYTES : 0,
      .tx_ctx_cnt = 1, .rx_ctx_cnt = 1},
    .domain_attr = &(struct fi_domain_attr){
      .name = model->domain, .threading = FI_THREAD_DOMAIN, .control_progress = FI_PROGRESS_AUTO,
      .data_progress = FI_PROGRESS_MANUAL, .resource_mgmt = FI_RM_ENABLED, .av_type = FI_AV_TABLE,
      .mr_mode = caps & FI_HMEM ? model->mr_mode : model->mr_mode & ~FI_MR_HMEM,
      .mr_key_size = model->key_size, .cq_data_size = model->cq_data_size, .cq_cnt = 1024,
      .ep_cnt = 1024, .tx_ctx_cnt = 1024, .rx_ctx_cnt = 1024, .max_ep_tx_ctx = 1,
      .max_ep_rx_ctx = 1, .mr_iov_limit = 1, .mr_cnt = 65536, .caps = SECONDARY},
    .fabric_attr = &(struct fi_fabric_attr){
      .name = model->fabric, .prov_name = model->provider, .prov_version = FI_VERSION(1, 0),
      .api_version = version}});
  /* clang-format on */
}

static bool within(uint64_t bits, uint64_t allowed) { return (bits & ~allowed) == 0; }
static bool unset_or(uint64_t wanted, uint64_t value) { return !wanted || wanted == value; }

static bool offers(const struct model* model, const struct fi_info* info,
                   const struct fi_info* hints) {
  const struct fi_tx_attr* tx = hints->tx_attr;
  const struct fi_rx_attr* rx = hints->rx_attr;
  const struct fi_domain_attr* domain = hints->domain_attr;
  const uint64_t other_flags = model->type == FI_EP_DGRAM ? 0 : FI_COMPLETION | FI_INJECT;
  return is_named(model, hints->fabric_attr, domain->name) &&
         (model->like_opx || unset_or(hints->ep_attr->type, model->type)) &&
         unset_or(hints->addr_format, model->addr_format) &&
         within(hints->caps | tx->caps | rx->caps | domain->caps, with_modifiers(model->caps)) &&
         within(tx->msg_order | rx->msg_order, model->msg_order) && tx->comp_order == 0 &&
         within(rx->comp_order, model->rx_comp_order) &&
         within(tx->op_flags, model->levels | other_flags) &&
         within(rx->op_flags, other_flags & FI_COMPLETION) && tx->size <= TX_SIZE &&
         rx->size <= RX_SIZE && tx->inject_size <= model->inject_size &&
         tx->iov_limit <= model->iov_limit && rx->iov_limit <= model->iov_limit &&
         domain->cq_data_size <= model->cq_data_size &&
         hints->ep_attr->max_msg_size <= info->ep_attr->max_msg_size &&
         unset_or(domain->threading, FI_THREAD_DOMAIN) && unset_or(domain->av_type, FI_AV_TABLE) &&
         unset_or(domain->data_progress, FI_PROGRESS_MANUAL);
}

static bool obeys(const struct fi_info* hints, const struct fi_info* info) {
  return within(info->mode, hints->mode) &&
         within(info->tx_attr->mode, hints->tx_attr->mode ?: hints->mode) &&
         within(info->rx_attr->mode, hints->rx_attr->mode ?: hints->mode) &&
         within(info->domain_attr->mr_mode, hints->domain_attr->mr_mode);
}

int strict_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
                   const struct fi_info* given, struct fi_info** list) {
  REQUIRE(!node && !service && !flags, "fi_getinfo with a node, a service or flags");
  *list = NULL;
  if (version > fi_version()) return -FI_ENOSYS;
  struct fi_info* hints = strict_dupinfo(given);
  struct fi_info** end = list;
  for (const struct model* each = models; each < models + COUNT(models); ++each) {
    struct fi_info* info = describe(each, hints, version);
    if (offers(each, info, hints) && (!given || obeys(hints, info))) {
      *end = info;
      end = &info->next;
    } else {
      strict_freeinfo(info);
    }
  }
  strict_freeinfo(hints);
  return *list ? 0 : -FI_ENODATA;
}

uint32_t fi_version(void) { return FI_VERSION(2, 6); }

const char* fi_strerror(int code) {
  if (code == FI_ETRUNC) return "Truncation error";
  if (code == FI_EAVAIL) return "Error available";
  return code < FI_ERRNO_OFFSET ? strerror(code) : "Unspecified error";
}

/* The default versions of a newer library take larger structures than the caller knows. */
void newer_getinfo(void) { breach("fi_getinfo was not looked up at version FABRIC_1.3"); }
void newer_freeinfo(void) { breach("fi_freeinfo was not looked up at version FABRIC_1.3"); }
void newer_dupinfo(void) { breach("fi_dupinfo was not looked up at version FABRIC_1.3"); }

#define EXPORT(name)                                            \
  __asm__(".symver strict_" #name ", fi_" #name "@FABRIC_1.3"); \
  __asm__(".symver newer_" #name ", fi_" #name "@@FABRIC_1.9")
EXPORT(getinfo);
EXPORT(freeinfo);
EXPORT(dupinfo);
