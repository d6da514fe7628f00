/* Checks a request and queues it. Nothing moves here. */
#include "mock.h"

static void check_call(const struct endpoint* ep, const struct call* call, int side) {
  const struct model* model = ep->model;
  uint64_t allowed = FI_COMPLETION | FI_MORE;
  if (side == TX) allowed |= model->levels | FI_INJECT_COMPLETE;
  if (side == TX && call->kind != (FI_RMA | FI_READ)) allowed |= FI_INJECT;
  if ((call->kind & (FI_SEND | FI_WRITE)) && model->cq_data_size) allowed |= FI_REMOTE_CQ_DATA;
  REQUIRE(ep->enabled, "%s before fi_enable", call->name);
  REQUIRE((ep->caps & call->kind) == call->kind, "%s needs a capability that is not enabled",
          call->name);
  REQUIRE(!(call->flags & ~allowed), "%s has the unsupported flags %#llx", call->name,
          (unsigned long long)(call->flags & ~allowed));
  REQUIRE(!ep->unread[side], "%s follows -FI_EAGAIN before both CQs were read", call->name);
  REQUIRE((call->kind & FI_ATOMIC) || call->count <= model->iov_limit,
          "%s has more iovs than iov_limit", call->name);
  REQUIRE(side == RX || call->peer < ep->av->count, "%s to an address that is not in the AV",
          call->name);
}

/* These are calls that the manual allows, and that the real provider gets wrong. */
static void check_faults(const struct model* model, const struct call* call) {
  const bool writes_data = (call->kind & FI_WRITE) && (call->flags & FI_REMOTE_CQ_DATA);
  const bool takes_structure = strstr(call->name, "msg");
  const char* enabled = getenv("FI_CXI_ENABLE_WRITEDATA");
  REQUIRE(!model->like_cxi || !writes_data || (!takes_structure && enabled && *enabled == '1'),
          "cxi does not take this %s with remote CQ data", call->name);
  if (!model->like_opx) return;
  REQUIRE(!writes_data || !call->silent, "opx has no %s", call->name);
  REQUIRE(!(call->kind & FI_SEND) || !takes_structure || !call->desc,
          "opx misreads the descriptors of %s", call->name);
}

/* Checks the buffers, and keeps them without the prefix. */
static void take_spans(struct endpoint* ep, const struct call* call, struct request* request) {
  const struct model* model = ep->model;
  const bool atomic = call->kind & FI_ATOMIC;
  for (size_t i = 0; i < call->count; ++i) {
    const struct span span = {call->iov[i].iov_base, call->iov[i].iov_len,
                              call->desc ? call->desc[i] : NULL};
    const uint64_t access = call->kind & (FI_SEND | FI_RECV | FI_READ | FI_WRITE);
    check_span(ep, call, span, atomic && i > 0 ? FI_WRITE : access);
    request->spans[i] = span;
    if (!atomic || i == 0) request->bytes += span.bytes;
  }
  REQUIRE(
      !(call->flags & FI_INJECT) || (model->inject_size && request->bytes <= model->inject_size),
      "%s injects more than inject_size", call->name);
  if (model->prefix) {
    REQUIRE(request->spans->bytes >= model->prefix, "%s has no room for the prefix", call->name);
    memset(request->spans->address, 0xef, model->prefix);
    request->spans->address += model->prefix;
    request->spans->bytes -= model->prefix;
    request->bytes -= model->prefix;
  }
  const size_t limit = call->kind & FI_SEND ? model->max_send : MAX_BYTES;
  REQUIRE((call->kind & FI_RECV) || request->bytes <= limit, "%s is longer than %zu bytes",
          call->name, limit);
}

static bool may_overtake(const struct endpoint* ep, const struct request* earlier,
                         const struct request* later) {
  const uint64_t kind = later->call.kind;
  if (!ep->model->unordered || !earlier || earlier->call.kind != kind) return false;
  if (kind & FI_SEND) return !(ep->msg_order & FI_ORDER_SAS);
  return (kind & FI_ATOMIC) && !(ep->msg_order & ATOMIC_ORDER);
}

static void queue_transmit(struct endpoint* ep, struct request* request) {
  if (!request->call.silent) tally(ep, level_name(request->call.flags));
  request->id = ++ep->last_id;
  choose_fault(ep, request);
  /* Other buffers are read only during progress, which exposes a caller that reuses one early. */
  if (request->call.flags & FI_INJECT) request->packet = pack(ep, request);
  struct request* last = TAILQ_LAST(&ep->queued, requests);
  if (may_overtake(ep, last, request) && one_in(4, &ep->order_state))
    TAILQ_INSERT_BEFORE(last, request, node);
  else
    TAILQ_INSERT_TAIL(&ep->queued, request, node);
}

/* It is not inlined, so that the null provider does not pay for its stack frame. */
__attribute__((noinline)) static ssize_t post_strict(struct endpoint* ep, const struct call* call,
                                                     int side) {
  INSIDE(ep->domain);
  check_call(ep, call, side);
  check_faults(ep->model, call);
  struct request checked = {.call = *call};
  take_spans(ep, call, &checked);
  ep->more[side] = false;
  if (one_in(8, &ep->refusal_state) || ep->depth[side] == (side == TX ? TX_SIZE : RX_SIZE)) {
    ep->unread[side] = (1U << TX) | (1U << RX);
    tally(ep, "eagain");
    return -FI_EAGAIN;
  }
  if (!call->silent) claim_context(ep, call);
  tally(ep, call->name);
  if ((ep->more[side] = call->flags & FI_MORE)) tally(ep, "more");
  ++ep->depth[side];
  struct request* request = memcpy(allocate(sizeof(checked)), &checked, sizeof(checked));
  if (side == TX)
    queue_transmit(ep, request);
  else
    TAILQ_INSERT_TAIL(&ep->receives, request, node);
  return 0;
}

ssize_t post(struct fid_ep* fid, const struct call* call) {
  struct endpoint* ep = (struct endpoint*)fid;
  const int side = call->kind & FI_RECV ? RX : TX;
  if (!ep->model->null) return post_strict(ep, call, side);
  if (call->silent) return 0;
  size_t bytes = 0;
  for (size_t i = 0; side == RX && i < call->count; ++i) bytes += call->iov[i].iov_len;
  push(ep->cqs[side])->entry =
      (struct fi_cq_tagged_entry){call->context, call->kind, bytes, .tag = call->tag};
  return 0;
}
