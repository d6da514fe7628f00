/* Implements completion queues. Reading one is the only thing that makes progress. */
#include <sched.h>

#include "mock.h"

static struct completion* at(const struct cq* cq, size_t index) {
  return &cq->ring[index & (cq->capacity - 1)];
}

__attribute__((noinline)) static void grow(struct cq* cq) {
  const size_t capacity = cq->capacity ? 2 * cq->capacity : 1024;
  struct completion* ring = allocate(capacity * sizeof(*ring));
  for (size_t i = cq->head; i < cq->tail; ++i) ring[i & (capacity - 1)] = *at(cq, i);
  free(cq->ring);
  cq->ring = ring;
  cq->capacity = capacity;
}

struct completion* push(struct cq* cq) {
  if (cq->tail - cq->head == cq->capacity) grow(cq);
  return at(cq, cq->tail++);
}

void complete(struct endpoint* ep, int side, struct completion completion) {
  struct cq* cq = ep->cqs[side];
  if (completion.entry.op_context) completion.owner = ep;
  struct completion* place = push(cq);
  /* The application cannot limit the entries that answer no request of its own. */
  cq->unsolicited += completion.unsolicited;
  REQUIRE(cq->tail - cq->head - cq->unsolicited <= cq->size, "a CQ of %zu entries overran",
          cq->size);
  if (cq->tail - cq->head > 1 && one_in(4, &ep->order_state)) {
    *place = *at(cq, cq->tail - 2);
    place = at(cq, cq->tail - 2);
  }
  *place = completion;
}

/* Closing an endpoint returns its contexts to the application, though the entries remain. */
void disown(struct cq* cq, struct endpoint* ep) {
  for (size_t i = cq->head; i < cq->tail; ++i) {
    if (at(cq, i)->owner != ep) continue;
    release_context(ep, at(cq, i)->entry.op_context);
    at(cq, i)->owner = NULL;
  }
}

static const struct completion* pop(struct cq* cq) {
  const struct completion* first = at(cq, cq->head++);
  cq->unsolicited -= first->unsolicited;
  if (first->owner) {
    check_context(first->owner, first->entry.op_context);
    release_context(first->owner, first->entry.op_context);
  }
  return first;
}

static ssize_t read_null(struct fid_cq* fid, void* entries, size_t count) {
  struct cq* cq = (struct cq*)fid;
  if (cq->head == cq->tail) return -FI_EAGAIN;
  if (count > cq->tail - cq->head) count = cq->tail - cq->head;
  /* A call to memcpy would be counted among the caller's own instructions. */
  char* out = entries;
  for (size_t i = 0; i < count; ++i) {
    const char* entry = (const char*)&at(cq, cq->head++)->entry;
    for (size_t byte = 0; byte < cq->entry_size; byte += 8, out += 8)
      __builtin_memcpy(out, entry + byte, 8);
  }
  return (ssize_t)count;
}

static ssize_t read_strict(struct fid_cq* fid, void* entries, size_t count) {
  struct cq* cq = (struct cq*)fid;
  INSIDE(cq->domain);
  FOR_EACH(ep, &cq->domain->endpoints) {
    const unsigned sides = (ep->cqs[TX] == cq ? 1U << TX : 0) | (ep->cqs[RX] == cq ? 1U << RX : 0);
    if (!sides || !ep->enabled) continue;
    REQUIRE(!ep->more[TX] && !ep->more[RX], "no request followed one with FI_MORE");
    ep->unread[TX] &= ~sides;
    ep->unread[RX] &= ~sides;
    progress(ep);
  }
  if (cq->head == cq->tail) {
    /* The peer may be waiting for this CPU, and nothing moves until it runs. */
    if (++cq->empty_reads % 16 == 0) sched_yield();
    return -FI_EAGAIN;
  }
  if (at(cq, cq->head)->error) return -FI_EAVAIL;
  size_t taken = 0;
  for (; taken < count && cq->head < cq->tail && !at(cq, cq->head)->error; ++taken)
    memcpy((char*)entries + (taken * cq->entry_size), &pop(cq)->entry, cq->entry_size);
  return (ssize_t)taken;
}

static ssize_t read_error(struct fid_cq* fid, struct fi_cq_err_entry* out, uint64_t flags) {
  (void)flags;
  struct cq* cq = (struct cq*)fid;
  INSIDE(cq->domain);
  if (cq->head == cq->tail || !at(cq, cq->head)->error) return -FI_EAGAIN;
  const struct completion* first = pop(cq);
  memcpy(out, &first->entry, sizeof(first->entry));
  out->olen = first->overflow;
  out->err = out->prov_errno = first->error;
  if (out->err_data_size == 0) out->err_data = NULL;
  out->err_data_size = 0;
  return 1;
}

static const char* error_text(struct fid_cq* fid, int code, const void* data, char* text,
                              size_t room) {
  (void)fid, (void)data;
  if (!text || !room) return fi_strerror(code);
  snprintf(text, room, "%s", fi_strerror(code));
  return text;
}

static int close_cq(struct fid* fid) {
  struct cq* cq = (struct cq*)fid;
  INSIDE(cq->domain);
  --cq->domain->users;
  free(cq->ring);
  return close_object(cq, cq->users, "a CQ");
}

static struct fi_ops cq_base = {.close = close_cq};
static struct fi_ops_cq strict_ops = {
    .read = read_strict, .readerr = read_error, .strerror = error_text};
static struct fi_ops_cq null_ops = {
    .read = read_null, .readerr = read_error, .strerror = error_text};

int open_cq(struct fid_domain* fid, struct fi_cq_attr* attr, struct fid_cq** out, void* context) {
  static const size_t entry_sizes[] = {[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
                                       [FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
                                       [FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
                                       [FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry)};
  INSIDE((struct domain*)fid);
  if (attr->wait_obj != FI_WAIT_NONE) return -FI_ENOSYS;
  REQUIRE(attr->format < COUNT(entry_sizes) && entry_sizes[attr->format],
          "fi_cq_open with no format, or an unsupported one");
  struct cq* cq = open_object(sizeof(*cq), FI_CLASS_CQ, &cq_base, context);
  cq->domain = inside;
  cq->fid.ops = cq->domain->model->null ? &null_ops : &strict_ops;
  cq->entry_size = entry_sizes[attr->format];
  cq->size = attr->size ?: 1024;
  ++cq->domain->users;
  return *out = &cq->fid, 0;
}

__attribute__((constructor)) static void fill_cq_tables(void) {
  FILL(cq_base), FILL(strict_ops), FILL(null_ops);
}
