/* Turns each data transfer call into a `struct call`. */
#include <rdma/fi_collective.h>

#include "mock.h"

#define SEND (FI_MSG | FI_SEND)
#define RECV (FI_MSG | FI_RECV)
#define TSEND (FI_TAGGED | FI_SEND)
#define TRECV (FI_TAGGED | FI_RECV)
#define WRITE (FI_RMA | FI_WRITE)
#define READ (FI_RMA | FI_READ)
#define DEFAULTS (((struct endpoint*)ep)->op_flags)
#define DATA FI_REMOTE_CQ_DATA

/* Defines a call with one buffer. `parameters` lists those after its length, in parentheses. */
#define LIST(...) __VA_ARGS__
#define SINGLE(function, what, how, buffer_type, parameters, ...)                              \
  static ssize_t call_##function(struct fid_ep* ep, buffer_type buffer, size_t bytes,          \
                                 LIST parameters) {                                            \
    const struct iovec iov = {(void*)buffer, bytes};                                           \
    return post(ep, &(struct call){"fi_" #function, what, how, &iov, .count = 1, .peer = peer, \
                                   __VA_ARGS__});                                              \
  }
#define POSTED(function, what, how, buffer_type, parameters, ...)                        \
  SINGLE(function, what, how, buffer_type, (void* desc, LIST parameters, void* context), \
         .desc = &desc, .context = context, __VA_ARGS__)
#define INJECTED(function, what, how, parameters, ...) \
  SINGLE(function, what, FI_INJECT | (how), const void*, parameters, .silent = true, __VA_ARGS__)
#define MESSAGE(function, what, message_type, ...)                                                \
  static ssize_t call_##function(struct fid_ep* ep, const struct message_type* msg,               \
                                 uint64_t flags) {                                                \
    return post(                                                                                  \
        ep, &(struct call){"fi_" #function, what, flags, msg->msg_iov, msg->desc, msg->iov_count, \
                           msg->addr, msg->context, .data = msg->data, __VA_ARGS__});             \
  }

static const struct fi_rma_iov* target(const struct fi_msg_rma* msg) {
  size_t bytes = 0;
  for (size_t i = 0; i < msg->iov_count; ++i) bytes += msg->msg_iov[i].iov_len;
  REQUIRE(msg->rma_iov_count == 1 && msg->rma_iov->len == bytes,
          "a read or write needs one remote iov, as long as the local ones together");
  return msg->rma_iov;
}

/* clang-format off */
#define PEER fi_addr_t peer
#define REMOTE fi_addr_t peer, uint64_t address, uint64_t key
#define AT .address = address, .key = key
POSTED(recv, RECV, 0, void*, (PEER), )
POSTED(send, SEND, DEFAULTS, const void*, (PEER), )
POSTED(senddata, SEND, DEFAULTS | DATA, const void*, (uint64_t data, PEER), .data = data)
POSTED(trecv, TRECV, 0, void*, (PEER, uint64_t tag, uint64_t ignore), .tag = tag, .ignore = ignore)
POSTED(tsend, TSEND, DEFAULTS, const void*, (PEER, uint64_t tag), .tag = tag)
POSTED(tsenddata, TSEND, DEFAULTS | DATA, const void*, (uint64_t data, PEER, uint64_t tag),
       .data = data, .tag = tag)
POSTED(read, READ, DEFAULTS & ~FI_INJECT, void*, (REMOTE), AT)
POSTED(write, WRITE, DEFAULTS, const void*, (REMOTE), AT)
POSTED(writedata, WRITE, DEFAULTS | DATA, const void*, (uint64_t data, REMOTE), .data = data, AT)
INJECTED(inject, SEND, 0, (PEER), )
INJECTED(injectdata, SEND, DATA, (uint64_t data, PEER), .data = data)
INJECTED(tinject, TSEND, 0, (PEER, uint64_t tag), .tag = tag)
INJECTED(tinjectdata, TSEND, DATA, (uint64_t data, PEER, uint64_t tag), .data = data, .tag = tag)
INJECTED(inject_write, WRITE, 0, (REMOTE), AT)
INJECTED(inject_writedata, WRITE, DATA, (uint64_t data, REMOTE), .data = data, AT)
MESSAGE(recvmsg, RECV, fi_msg, )
MESSAGE(sendmsg, SEND, fi_msg, )
MESSAGE(trecvmsg, TRECV, fi_msg_tagged, .tag = msg->tag, .ignore = msg->ignore)
MESSAGE(tsendmsg, TSEND, fi_msg_tagged, .tag = msg->tag)
MESSAGE(readmsg, READ, fi_msg_rma, .address = target(msg)->addr, .key = msg->rma_iov->key)
MESSAGE(writemsg, WRITE, fi_msg_rma, .address = target(msg)->addr, .key = msg->rma_iov->key)
/* clang-format on */

/* `compare` is null for a fetch-and-add. */
static ssize_t post_atomic(struct fid_ep* ep, struct call call, enum fi_datatype type,
                           enum fi_op op, void* result, const void* operand, const void* compare) {
  REQUIRE(has_atomic(((struct endpoint*)ep)->model, type, op, compare),
          "%s with an unsupported type or operation", call.name);
  const struct iovec iov[] = {{result, 8}, {(void*)operand, 8}, {(void*)compare, 8}};
  call.kind = FI_ATOMIC | FI_READ;
  call.iov = iov;
  call.count = compare ? 3 : 2;
  return post(ep, &call);
}

static ssize_t call_compare(struct fid_ep* ep, const void* operand, size_t count, void* desc,
                            const void* compare, void* compare_desc, void* result,
                            void* result_desc, REMOTE, enum fi_datatype type, enum fi_op op,
                            void* context) {
  REQUIRE(count == 1, "an atomic on other than one element");
  void* descs[] = {result_desc, desc, compare_desc};
  const struct call call = {compare ? "fi_compare_atomic" : "fi_fetch_atomic",
                            .flags = DEFAULTS,
                            .desc = descs,
                            .peer = peer,
                            .context = context,
                            AT};
  return post_atomic(ep, call, type, op, result, operand, compare);
}

static ssize_t call_fetch(struct fid_ep* ep, const void* operand, size_t count, void* desc,
                          void* result, void* result_desc, REMOTE, enum fi_datatype type,
                          enum fi_op op, void* context) {
  return call_compare(ep, operand, count, desc, NULL, NULL, result, result_desc, peer, address, key,
                      type, op, context);
}

static void* element(const struct fi_ioc* ioc, size_t count) {
  REQUIRE(count == 1 && ioc->count == 1, "an atomic on other than one element");
  return ioc->addr;
}

static void* first(void** descs) { return descs ? *descs : NULL; }

static ssize_t call_comparemsg(struct fid_ep* ep, const struct fi_msg_atomic* msg,
                               const struct fi_ioc* compare, void** compare_desc, size_t compares,
                               struct fi_ioc* result, void** result_desc, size_t results,
                               uint64_t flags) {
  REQUIRE(msg->rma_iov_count == 1 && msg->rma_iov->count == 1,
          "an atomic on other than one element");
  void* descs[] = {first(result_desc), first(msg->desc), first(compare_desc)};
  const struct call call = {compare ? "fi_compare_atomicmsg" : "fi_fetch_atomicmsg",
                            .flags = flags,
                            .desc = descs,
                            .peer = msg->addr,
                            .context = msg->context,
                            .address = msg->rma_iov->addr,
                            .key = msg->rma_iov->key};
  return post_atomic(ep, call, msg->datatype, msg->op, element(result, results),
                     element(msg->msg_iov, msg->iov_count),
                     compare ? element(compare, compares) : NULL);
}

static ssize_t call_fetchmsg(struct fid_ep* ep, const struct fi_msg_atomic* msg,
                             struct fi_ioc* result, void** result_desc, size_t results,
                             uint64_t flags) {
  return call_comparemsg(ep, msg, NULL, NULL, 0, result, result_desc, results, flags);
}

static int fetch_valid(struct fid_ep* ep, enum fi_datatype type, enum fi_op op, size_t* count) {
  return *count = 1,
         has_atomic(((struct endpoint*)ep)->model, type, op, false) ? 0 : -FI_EOPNOTSUPP;
}

static int compare_valid(struct fid_ep* ep, enum fi_datatype type, enum fi_op op, size_t* count) {
  return *count = 1, has_atomic(((struct endpoint*)ep)->model, type, op, true) ? 0 : -FI_EOPNOTSUPP;
}

/* clang-format off */
static struct fi_ops_msg msg_ops = {
  .recv = call_recv, .recvmsg = call_recvmsg, .send = call_send, .sendmsg = call_sendmsg,
  .inject = call_inject, .senddata = call_senddata, .injectdata = call_injectdata};
static struct fi_ops_tagged tagged_ops = {
  .recv = call_trecv, .recvmsg = call_trecvmsg, .send = call_tsend, .sendmsg = call_tsendmsg,
  .inject = call_tinject, .senddata = call_tsenddata, .injectdata = call_tinjectdata};
static struct fi_ops_rma rma_ops = {
  .read = call_read, .readmsg = call_readmsg, .write = call_write, .writemsg = call_writemsg,
  .inject = call_inject_write, .writedata = call_writedata, .injectdata = call_inject_writedata};
static struct fi_ops_atomic atomic_ops = {
  .readwrite = call_fetch, .readwritemsg = call_fetchmsg, .readwritevalid = fetch_valid,
  .compwrite = call_compare, .compwritemsg = call_comparemsg, .compwritevalid = compare_valid};
/* clang-format on */
static struct fi_ops_collective collective_ops;

void set_transfer_ops(struct fid_ep* ep) {
  ep->msg = &msg_ops;
  ep->tagged = &tagged_ops;
  ep->rma = &rma_ops;
  ep->atomic = &atomic_ops;
  ep->collective = &collective_ops;
}

__attribute__((constructor)) static void fill_transfer_tables(void) {
  FILL(msg_ops), FILL(tagged_ops), FILL(rma_ops), FILL(atomic_ops), FILL(collective_ops);
}
