/* What the files of the strict libfabric mock share. README.md describes its behaviour. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LEVELS (FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)
#define ATOMIC_ORDER \
  (FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)

/* The body may remove `each` from the list. */
#define FOR_EACH(each, list)                                                  \
  for (__typeof__(*TAILQ_FIRST(list))*following, *(each) = TAILQ_FIRST(list); \
       (each) && (following = TAILQ_NEXT(each, node), true); (each) = following)

enum { TX, RX };
enum { TX_SIZE = 256, RX_SIZE = 512, MAX_SPANS = 4, MAX_BYTES = 8 << 20 };

/* One entry that fi_getinfo can return. */
struct model {
  char *provider, *fabric, *domain;
  enum fi_ep_type type;
  uint32_t addr_format;
  uint64_t caps, mode, levels, msg_order, rx_comp_order;
  int mr_mode;
  size_t inject_size, iov_limit, cq_data_size, key_size, max_send, prefix;
  bool unordered, null;
  bool like_cxi, like_opx; /* They have the faults that README.md lists. */
};

struct fabric {
  struct fid_fabric fid;
  const struct model* model;
  atomic_int users;
};

struct domain {
  struct fid_domain fid;
  struct fabric* fabric;
  const struct model* model;
  uint64_t caps;
  int users;
  atomic_bool busy;
  void* contexts; /* This tsearch tree holds the contexts of unfinished requests. */
  size_t registered[FI_HMEM_ROCR + 1];
  TAILQ_HEAD(, region) regions;
  TAILQ_HEAD(, endpoint) endpoints;
};

/* An endpoint's address. It contains zero bytes, so it does not survive use as a string. */
struct name {
  uint64_t protocol, id;
};

struct av {
  struct fid_av fid;
  struct domain* domain;
  int users;
  struct name* names;
  size_t count;
};

struct completion {
  struct fi_cq_tagged_entry entry;
  struct endpoint* owner; /* It is null unless the entry's context is still to be released. */
  size_t overflow;
  int error;
  bool unsolicited;
};

struct cq {
  struct fid_cq fid;
  struct domain* domain;
  int users;
  struct completion* ring;
  size_t entry_size, size, capacity, head, tail, unsolicited, empty_reads;
};

struct span {
  char* address;
  size_t bytes;
  void* desc;
};

/* The arguments of any data transfer call. An atomic's iov is its result, operand and compare. */
struct call {
  const char* name;
  uint64_t kind; /* These are both the capabilities it needs and the flags of its completion. */
  uint64_t flags;
  const struct iovec* iov;
  void** desc;
  size_t count;
  fi_addr_t peer;
  void* context;
  uint64_t data, tag, ignore, address, key;
  bool silent; /* The inject calls have no descriptor, context or completion. */
};

struct request {
  TAILQ_ENTRY(request) node;
  struct call call;
  struct span spans[MAX_SPANS];
  size_t bytes;
  uint64_t id;
  struct link* link;
  struct packet* packet;
  bool completed, flip, drop, fail;
};

struct header {
  uint64_t kind, flags, id, bytes, wanted, data, tag, address, key;
};

struct packet {
  TAILQ_ENTRY(packet) node;
  struct link* link;
  size_t moved;
  bool begun, placed, answered;
  struct header header;
  char payload[];
};

/* A connection that carries requests one way and their replies the other way. */
struct link {
  TAILQ_ENTRY(link) node;
  uint64_t peer; /* It is zero if the other side made the connection. */
  int socket;    /* It is negative once the peer has gone. */
  time_t last_write;
  size_t backlog;
  TAILQ_HEAD(, packet) outgoing;
  struct packet* incoming;
};

struct endpoint {
  struct fid_ep fid;
  TAILQ_ENTRY(endpoint) node;
  struct domain* domain;
  const struct model* model;
  struct av* av;
  struct cq* cqs[2];
  uint64_t caps, op_flags, msg_order, last_id;
  /* Refusals have their own generator, so that timing does not change which posts they hit. */
  uint64_t refusal_state, order_state;
  struct name name;
  int users, listener;
  bool enabled, more[2];
  unsigned unread[2]; /* Each direction has a bit for each CQ that must be read before a retry. */
  size_t depth[2], waiting;
  TAILQ_HEAD(requests, request) queued, flying, receives;
  TAILQ_HEAD(, packet) arrivals;
  TAILQ_HEAD(, link) links;
  struct tally {
    const char* name;
    size_t count;
  } tallies[40];
};

/* rules.c */
extern atomic_int open_objects, open_infos;
__attribute__((noreturn, format(printf, 1, 2))) void breach(const char* format, ...);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : breach(__VA_ARGS__))
void* allocate(size_t bytes);
void* open_object(size_t bytes, size_t class, struct fi_ops* ops, void* context);
int close_object(void* object, int users, const char* what);
void fill_table(void* table, size_t bytes);
#define FILL(table) fill_table(&(table), sizeof(table))
struct domain* enter(struct domain* domain);
void leave(struct domain** domain);
/* Marks the domain as in use by this thread until the end of the block. */
#define INSIDE(owner) __attribute__((cleanup(leave), unused)) struct domain* inside = enter((owner))
void claim_context(struct endpoint* ep, const struct call* call);
void check_context(const struct endpoint* ep, const void* context);
void release_context(struct endpoint* ep, void* context);

/* switches.c */
void seed(struct endpoint* ep);
bool one_in(unsigned odds, uint64_t* state);
void choose_fault(const struct endpoint* ep, struct request* request);
void tally(struct endpoint* ep, const char* name);
const char* level_name(uint64_t flags);
void write_log(const struct endpoint* ep);

/* info.c */
const struct model* find_model(const struct fi_fabric_attr* fabric, const char* domain);

/* domain.c */
uint64_t protocol_of(const struct model* model);
bool has_atomic(const struct model* model, enum fi_datatype type, enum fi_op op, bool compare);

/* memory.c */
extern struct fi_ops_mr registration_ops;
void check_span(struct endpoint* ep, const struct call* call, struct span span, uint64_t access);
char* reach_local(const struct endpoint* ep, struct span span);
char* reach_remote(const struct endpoint* ep, const struct header* header, uint64_t access);

/* cq.c */
int open_cq(struct fid_domain* fid, struct fi_cq_attr* attr, struct fid_cq** out, void* context);
struct completion* push(struct cq* cq);
void complete(struct endpoint* ep, int side, struct completion completion);
void disown(struct cq* cq, struct endpoint* ep);

/* endpoint.c and calls.c */
int open_endpoint(struct fid_domain* fid, struct fi_info* info, struct fid_ep** out, void* context);
void set_transfer_ops(struct fid_ep* ep);

/* post.c and progress.c */
ssize_t post(struct fid_ep* fid, const struct call* call);
struct packet* pack(const struct endpoint* ep, const struct request* request);
void progress(struct endpoint* ep);

/* wire.c */
void listen_on_wire(struct endpoint* ep);
void accept_links(struct endpoint* ep);
struct link* link_to(struct endpoint* ep, uint64_t peer);
struct packet* new_packet(struct header header);
void enqueue(struct link* link, struct packet* packet);
void flush(struct link* link);
struct packet* next_packet(struct link* link);
void close_wire(struct endpoint* ep);
