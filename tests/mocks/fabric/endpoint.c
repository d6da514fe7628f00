/* Opens, binds, enables and closes endpoints. */
#include "mock.h"

static int bind_endpoint(struct fid* fid, struct fid* to, uint64_t flags) {
  struct endpoint* ep = (struct endpoint*)fid;
  INSIDE(ep->domain);
  REQUIRE(!ep->enabled, "fi_ep_bind after fi_enable");
  if (to->fclass == FI_CLASS_AV) {
    struct av* av = (struct av*)to;
    REQUIRE(av->domain == ep->domain && !ep->av && !flags, "a wrong fi_ep_bind of an AV");
    ep->av = av;
    ++av->users;
    return 0;
  }
  struct cq* cq = (struct cq*)to;
  REQUIRE(to->fclass == FI_CLASS_CQ && cq->domain == ep->domain && flags &&
              !(flags & ~(FI_TRANSMIT | FI_RECV)),
          "fi_ep_bind takes only an AV, or a CQ with FI_TRANSMIT or FI_RECV, of the same domain");
  for (int side = TX; side <= RX; ++side) {
    if (!(flags & (side == TX ? FI_TRANSMIT : FI_RECV))) continue;
    REQUIRE(!ep->cqs[side], "fi_ep_bind of a second CQ for one direction");
    ep->cqs[side] = cq;
    ++cq->users;
  }
  return 0;
}

static int enable_endpoint(struct fid* fid, int command, void* argument) {
  (void)argument;
  struct endpoint* ep = (struct endpoint*)fid;
  INSIDE(ep->domain);
  REQUIRE(command == FI_ENABLE, "fi_control of an endpoint with an unsupported command");
  REQUIRE(ep->av && ep->cqs[TX] && ep->cqs[RX], "fi_enable before an AV and both CQs are bound");
  if (!ep->enabled && !ep->model->null) listen_on_wire(ep);
  ep->enabled = true;
  return 0;
}

static int get_name(struct fid* fid, void* name, size_t* bytes) {
  struct endpoint* ep = (struct endpoint*)fid;
  INSIDE(ep->domain);
  REQUIRE(ep->enabled, "fi_getname before fi_enable");
  const size_t room = *bytes;
  *bytes = sizeof(ep->name);
  if (room < sizeof(ep->name)) return -FI_ETOOSMALL;
  memcpy(name, &ep->name, sizeof(ep->name));
  return 0;
}

static int set_option(struct fid* fid, int level, int option, const void* value, size_t bytes) {
  (void)fid, (void)level, (void)option, (void)value, (void)bytes;
  return -FI_ENOPROTOOPT;
}

/* With FI_RMA, this is the only way to learn that efa-direct's sends have a lower limit. */
static int get_option(struct fid* fid, int level, int option, void* value, size_t* bytes) {
  enum { MAX_MSG_SIZE = 12 }; /* The 1.17 headers lack FI_OPT_MAX_MSG_SIZE. */
  if (level != FI_OPT_ENDPOINT || option != MAX_MSG_SIZE) return -FI_ENOPROTOOPT;
  if (*bytes < sizeof(size_t)) return -FI_ETOOSMALL;
  *bytes = sizeof(size_t);
  memcpy(value, &((struct endpoint*)fid)->model->max_send, sizeof(size_t));
  return 0;
}

static void discard(struct endpoint* ep, struct requests* requests) {
  FOR_EACH(each, requests) {
    if (!each->completed) release_context(ep, each->call.context);
    free(each->packet);
    free(each);
  }
}

static int close_endpoint(struct fid* fid) {
  struct endpoint* ep = (struct endpoint*)fid;
  INSIDE(ep->domain);
  write_log(ep);
  discard(ep, &ep->queued);
  discard(ep, &ep->flying);
  discard(ep, &ep->receives);
  close_wire(ep);
  for (int side = TX; side <= RX; ++side) {
    if (!ep->cqs[side]) continue;
    disown(ep->cqs[side], ep);
    --ep->cqs[side]->users;
  }
  if (ep->av) --ep->av->users;
  --ep->domain->users;
  TAILQ_REMOVE(&ep->domain->endpoints, ep, node);
  return close_object(ep, ep->users, "an endpoint");
}

static struct fi_ops endpoint_base = {
    .close = close_endpoint, .bind = bind_endpoint, .control = enable_endpoint};
static struct fi_ops_ep endpoint_ops = {.getopt = get_option, .setopt = set_option};
static struct fi_ops_cm cm_ops = {.getname = get_name};

int open_endpoint(struct fid_domain* fid, struct fi_info* info, struct fid_ep** out,
                  void* context) {
  INSIDE((struct domain*)fid);
  const struct model* model = inside->model;
  REQUIRE(find_model(info->fabric_attr, info->domain_attr->name) == model &&
              info->ep_attr->type == model->type,
          "fi_endpoint with an fi_info of another domain");
  REQUIRE(!(info->caps & (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_HMEM) & ~model->caps) &&
              !(info->tx_attr->msg_order & ~model->msg_order) &&
              !(info->tx_attr->op_flags & LEVELS & ~model->levels) &&
              info->tx_attr->size <= TX_SIZE && info->rx_attr->size <= RX_SIZE,
          "fi_endpoint asks for more than fi_getinfo offered");
  REQUIRE(strcmp(model->provider, "efa") != 0 ||
              strcmp(getenv("FI_EFA_ENABLE_SHM_TRANSFER") ?: "", "0") == 0,
          "an efa endpoint is opened while FI_EFA_ENABLE_SHM_TRANSFER is not 0");
  struct endpoint* ep = open_object(sizeof(*ep), FI_CLASS_EP, &endpoint_base, context);
  ep->fid.ops = &endpoint_ops;
  ep->fid.cm = &cm_ops;
  set_transfer_ops(&ep->fid);
  ep->domain = inside;
  ep->model = model;
  ep->caps = info->caps;
  ep->op_flags = info->tx_attr->op_flags;
  ep->msg_order = info->tx_attr->msg_order;
  ep->listener = -1;
  seed(ep);
  TAILQ_INIT(&ep->queued);
  TAILQ_INIT(&ep->flying);
  TAILQ_INIT(&ep->receives);
  TAILQ_INIT(&ep->arrivals);
  TAILQ_INIT(&ep->links);
  TAILQ_INSERT_TAIL(&ep->domain->endpoints, ep, node);
  ++ep->domain->users;
  return *out = &ep->fid, 0;
}

__attribute__((constructor)) static void fill_endpoint_tables(void) {
  FILL(endpoint_base), FILL(endpoint_ops), FILL(cm_ops);
}
