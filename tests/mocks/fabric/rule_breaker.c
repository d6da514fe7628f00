/*
 * Shows that each of the mock's checks can fail. It runs one correct exchange between two
 * endpoints, and departs from it in the one way that its argument names.
 *   rule_breaker list | none | NAME
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The names are grouped by a fabric that has the rule. */
static const struct group {
  const char *fabric, *names;
} groups[] = {
    {"cxi",
     " plain-dlsym leaked-info leaked-object unsupported-call two-threads busy-fabric busy-domain"
     " busy-av busy-cq busy-endpoint bind-before-enable enable-before-bind disabled-region"
     " early-key other-endpoints-region virtual-address cq-overrun early-retry dangling-more"
     " unasked-capability unknown-peer null-context shared-context too-many-iovs long-inject"
     " device-inject device-inject-flag device-no-descriptor device-wrong-iface device-no-hmem"
     " host-with-iface "},
    {"ordered", " changed-context unsupported-level "},
    {"efa",
     " shared-memory no-descriptor wrong-descriptor outside-region local-access closed-region"
     " wrong-key offset-address remote-access misaligned-atomic "},
    {"efa-direct", " long-send "},
};

static const char* chosen;
static bool is(const char* name) { return strcmp(chosen, name) == 0; }

#define EXPECT(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _Exit(1)))
#define OK(call) EXPECT((call) == 0)
#define POST(call) \
  for (ssize_t status; (status = (call)) != 0; poll_both()) EXPECT(status == -FI_EAGAIN)

enum { WORDS = 2048, ALL_ACCESS = FI_SEND | FI_RECV | FI_READ | FI_WRITE };

static struct fi_info* info;
static struct fid_fabric* fabric;
static struct fid_domain* domain;
static struct fid_av* av;
static struct side {
  struct fid_ep* ep;
  struct fid_cq *tx, *rx;
  struct fid_mr* mr;
  fi_addr_t address;
  uint64_t words[WORDS];
} ours, theirs;
static struct fi_context2 contexts[3];
static uint64_t early_key;
static int completed;

static void poll_one(struct fid_cq* cq) {
  const ssize_t count = fi_cq_read(cq, &(struct fi_cq_entry){0}, is("cq-overrun") ? 0 : 1);
  EXPECT(count >= 0 || count == -FI_EAGAIN);
  completed += count > 0;
}

static void poll_both(void) {
  poll_one(ours.tx);
  if (!is("early-retry")) poll_one(ours.rx);
  poll_one(theirs.tx);
  poll_one(theirs.rx);
}

static void await(int count) {
  for (int tries = 0; completed < count; poll_both()) EXPECT(++tries < 1000);
  completed -= count;
}

static struct fid_mr* enroll(struct fid_ep* ep, void* address, size_t bytes, uint64_t access,
                             enum fi_hmem_iface iface) {
  static uint64_t key;
  struct fid_mr* mr;
  const struct iovec iov = {address, bytes};
  const struct fi_mr_attr attr = {.mr_iov = &iov, 1, access, 0, ++key, .iface = iface};
  OK(fi_mr_regattr(domain, &attr, 0, &mr));
  early_key = fi_mr_key(mr);
  if (!(info->domain_attr->mr_mode & FI_MR_ENDPOINT) || is("disabled-region")) return mr;
  if (!is("enable-before-bind")) OK(fi_mr_bind(mr, &ep->fid, 0));
  OK(fi_mr_enable(mr));
  return mr;
}

static void open_side(struct side* side) {
  struct fi_cq_attr attr = {.size = is("cq-overrun") ? 1 : 8, .format = FI_CQ_FORMAT_CONTEXT};
  OK(fi_cq_open(domain, &attr, &side->tx, NULL));
  OK(fi_cq_open(domain, &attr, &side->rx, NULL));
  OK(fi_endpoint(domain, info, &side->ep, NULL));
  OK(fi_ep_bind(side->ep, &av->fid, 0));
  OK(fi_ep_bind(side->ep, &side->tx->fid, FI_TRANSMIT));
  OK(fi_ep_bind(side->ep, &side->rx->fid, FI_RECV));
  if (!is("bind-before-enable")) OK(fi_enable(side->ep));
  uint64_t access = is("local-access") ? FI_RECV : ALL_ACCESS;
  if (!is("remote-access")) access |= FI_REMOTE_READ | FI_REMOTE_WRITE;
  side->mr = enroll(side->ep, side->words, sizeof(side->words), access,
                    is("host-with-iface") ? FI_HMEM_CUDA : FI_HMEM_SYSTEM);
  char name[64];
  OK(fi_getname(&side->ep->fid, name, &(size_t){sizeof(name)}));
  EXPECT(fi_av_insert(av, name, 1, &side->address, 0, NULL) == 1);
}

/* Device memory is made as the mock GPU runtimes make it. */
static void* use_device(void** desc) {
  void* address = mmap(NULL, 4096, PROT_NONE, MAP_SHARED, memfd_create("gpu", 0), 0);
  const enum fi_hmem_iface iface = is("device-wrong-iface") ? FI_HMEM_SYSTEM : FI_HMEM_CUDA;
  *desc = fi_mr_desc(enroll(ours.ep, address, 4096, ALL_ACCESS, iface));
  if (is("device-no-descriptor")) *desc = NULL;
  if (is("device-inject")) POST(fi_inject(ours.ep, address, 8, theirs.address));
  return address;
}

static void* poll_for_ever(void* cq) {
  for (;;) poll_one(cq);
  return NULL;
}

static void make_stray_call(void) {
  if (is("unsupported-call")) fi_cq_signal(ours.tx);
  if (is("unasked-capability")) fi_tinject(ours.ep, ours.words, 8, theirs.address, 0);
  if (is("long-inject")) fi_inject(ours.ep, ours.words, info->tx_attr->inject_size + 1, 1);
  if (is("busy-fabric")) fi_close(&fabric->fid);
  if (is("busy-domain")) fi_close(&domain->fid);
  if (is("busy-av")) fi_close(&av->fid);
  if (is("busy-cq")) fi_close(&ours.tx->fid);
  if (is("busy-endpoint")) fi_close(&ours.ep->fid);
  for (int i = 0; is("early-retry") && i < 200; ++i) POST(fi_inject(ours.ep, ours.words, 8, 1));
  if (!is("two-threads")) return;
  OK(pthread_create(&(pthread_t){0}, NULL, poll_for_ever, ours.tx));
  poll_for_ever(theirs.tx);
}

static void send_a_word(void) {
  struct iovec iov[] = {{ours.words, is("long-send") ? 8929 : 8}, {ours.words, 8}};
  void* descs[] = {fi_mr_desc(is("other-endpoints-region") ? theirs.mr : ours.mr), NULL};
  struct fi_msg msg = {iov, descs, is("too-many-iovs") ? 2 : 1, theirs.address, contexts, 0};
  uint64_t flags = is("unsupported-level") ? FI_DELIVERY_COMPLETE : FI_TRANSMIT_COMPLETE;
  if (strncmp(chosen, "device-", 7) == 0) iov->iov_base = use_device(descs);
  if (is("device-inject-flag")) flags |= FI_INJECT;
  if (is("dangling-more")) flags |= FI_MORE;
  if (is("no-descriptor")) descs[0] = NULL;
  if (is("wrong-descriptor")) descs[0] = ours.mr;
  if (is("outside-region")) iov->iov_base = (char*)(ours.words + WORDS) - 4;
  if (is("unknown-peer")) msg.addr = 2;
  if (is("null-context")) msg.context = NULL;
  ours.words[0] = 11;
  POST(fi_recv(theirs.ep, theirs.words, 8, fi_mr_desc(theirs.mr), FI_ADDR_UNSPEC, &contexts[1]));
  if (is("shared-context")) msg.context = &contexts[1];
  POST(fi_sendmsg(ours.ep, &msg, flags));
  if (is("changed-context")) contexts->internal[7] = NULL;
  if (is("closed-region")) OK(fi_close(&theirs.mr->fid));
  if (is("cq-overrun")) POST(fi_send(ours.ep, ours.words, 8, NULL, 1, &contexts[2]));
  await(2);
  EXPECT(theirs.words[0] == 11);
}

static void access_remotely(void) {
  bool virtual = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
  if (is("virtual-address") || is("offset-address")) virtual = !virtual;
  const uint64_t at = (virtual ? (uintptr_t)theirs.words : 0) + is("misaligned-atomic");
  const uint64_t key = is("early-key") ? early_key : fi_mr_key(theirs.mr) + is("wrong-key");
  const fi_addr_t peer = theirs.address;
  void* desc = fi_mr_desc(ours.mr);
  uint64_t* words = ours.words;
  words[0] = 20;
  POST(fi_write(ours.ep, words, 8, desc, peer, at, key, contexts));
  await(1);
  POST(fi_read(ours.ep, words + 1, 8, desc, peer, at, key, contexts));
  await(1);
  EXPECT(words[1] == 20);
  if (!(info->caps & FI_ATOMIC)) return;
  POST(fi_fetch_atomic(ours.ep, words, 1, desc, words + 2, desc, peer, at, key, FI_UINT64, FI_SUM,
                       contexts));
  await(1);
  EXPECT(words[2] == 20 && theirs.words[0] == 40);
  words[1] = 40;
  POST(fi_compare_atomic(ours.ep, words, 1, desc, words + 1, desc, words + 2, desc, peer, at, key,
                         FI_UINT64, FI_CSWAP, contexts));
  await(1);
  EXPECT(words[2] == 40 && theirs.words[0] == 20);
}

static void close_side(struct side* side) {
  OK(fi_close(&side->mr->fid));
  OK(fi_close(&side->ep->fid));
  OK(fi_close(&side->tx->fid));
  OK(fi_close(&side->rx->fid));
}

#define FIND(name, version)                                        \
  ((__typeof__(&(name)))(is("plain-dlsym") ? dlsym(library, #name) \
                                           : dlvsym(library, #name, version)))

static void run(void* library, const char* name) {
  struct fi_info* hints = FIND(fi_dupinfo, "FABRIC_1.3")(NULL);
  hints->fabric_attr->name = strdup(name);
  hints->ep_attr->type = FI_EP_RDM;
  hints->caps = FI_MSG | FI_RMA | (strcmp(name, "efa-direct") == 0 ? 0 : FI_ATOMIC);
  if (strcmp(name, "cxi") == 0 && !is("device-no-hmem")) hints->caps |= FI_HMEM;
  hints->mode = FI_CONTEXT2 | FI_RX_CQ_DATA;
  hints->tx_attr->op_flags = FI_TRANSMIT_COMPLETE;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  OK(FIND(fi_getinfo, "FABRIC_1.3")(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
  OK(FIND(fi_fabric, "FABRIC_1.1")(info->fabric_attr, &fabric, NULL));
  OK(fi_domain(fabric, info, &domain, NULL));
  OK(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
  open_side(&ours);
  open_side(&theirs);
  make_stray_call();
  send_a_word();
  access_remotely();
  close_side(&ours);
  close_side(&theirs);
  OK(fi_close(&av->fid));
  OK(fi_close(&domain->fid));
  if (!is("leaked-object")) OK(fi_close(&fabric->fid));
  if (!is("leaked-info")) FIND(fi_freeinfo, "FABRIC_1.3")(info);
  FIND(fi_freeinfo, "FABRIC_1.3")(hints);
}

int main(int argc, char** argv) {
  chosen = argc == 2 ? argv[1] : "";
  setenv("FI_EFA_ENABLE_SHM_TRANSFER", is("shared-memory") ? "1" : "0", 1);
  char word[64];
  snprintf(word, sizeof(word), " %s ", chosen);
  bool known = is("list");
  for (const struct group* each = groups; each < groups + (sizeof(groups) / sizeof(*each));
       ++each) {
    for (const char* letter = each->names + 1; is("list") && *letter; ++letter)
      putchar(*letter == ' ' ? '\n' : *letter);
    if (!is("none") && !strstr(each->names, word)) continue;
    void* library = dlopen("libfabric.so.1", RTLD_NOW);
    EXPECT(library);
    run(library, each->fabric);
    known = true;
  }
  if (!known) fputs("usage: rule_breaker list | none | NAME\n", stderr);
  return known ? 0 : 2;
}
