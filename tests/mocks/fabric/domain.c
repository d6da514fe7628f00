/* Implements fabrics, domains and address vectors. */
#include "mock.h"

/* Endpoints can talk to each other only if this is the same for both. */
uint64_t protocol_of(const struct model* model) {
  return model->mode | ((uint64_t)model->addr_format << 8) | model->type;
}

static int insert(struct fid_av* fid, const void* names, size_t count, fi_addr_t* out,
                  uint64_t flags, void* context) {
  (void)context;
  struct av* av = (struct av*)fid;
  INSIDE(av->domain);
  REQUIRE(!(flags & ~FI_MORE), "fi_av_insert with unsupported flags");
  struct name* grown = realloc(av->names, (av->count + count + 1) * sizeof(*grown));
  REQUIRE(grown, "out of memory");
  av->names = grown;
  int inserted = 0;
  for (size_t i = 0; i < count; ++i) {
    memcpy(&grown[av->count], (const char*)names + (i * sizeof(*grown)), sizeof(*grown));
    const struct model* model = av->domain->model;
    const bool valid = model->null || grown[av->count].protocol == protocol_of(model);
    if (out) out[i] = valid ? av->count : FI_ADDR_NOTAVAIL;
    av->count += valid;
    inserted += valid;
  }
  return inserted;
}

static int close_av(struct fid* fid) {
  struct av* av = (struct av*)fid;
  INSIDE(av->domain);
  --av->domain->users;
  free(av->names);
  return close_object(av, av->users, "an address vector");
}

static struct fi_ops av_base = {.close = close_av};
static struct fi_ops_av av_ops = {.insert = insert};

static int open_av(struct fid_domain* fid, struct fi_av_attr* attr, struct fid_av** out,
                   void* context) {
  INSIDE((struct domain*)fid);
  REQUIRE((attr->type == FI_AV_TABLE || attr->type == FI_AV_UNSPEC) && !attr->flags && !attr->name,
          "fi_av_open of anything but a plain FI_AV_TABLE");
  attr->type = FI_AV_TABLE;
  struct av* av = open_object(sizeof(*av), FI_CLASS_AV, &av_base, context);
  av->fid.ops = &av_ops;
  av->domain = inside;
  ++av->domain->users;
  return *out = &av->fid, 0;
}

bool has_atomic(const struct model* model, enum fi_datatype type, enum fi_op op, bool compare) {
  return (model->caps & FI_ATOMIC) && type == FI_UINT64 && op == (compare ? FI_CSWAP : FI_SUM);
}

static int query_atomic(struct fid_domain* fid, enum fi_datatype type, enum fi_op op,
                        struct fi_atomic_attr* attr, uint64_t flags) {
  *attr = (struct fi_atomic_attr){.count = 1, .size = sizeof(uint64_t)};
  if (flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC) return -FI_EOPNOTSUPP;
  const struct model* model = ((struct domain*)fid)->model;
  return has_atomic(model, type, op, flags == FI_COMPARE_ATOMIC) ? 0 : -FI_EOPNOTSUPP;
}

static int close_domain(struct fid* fid) {
  struct domain* domain = enter((struct domain*)fid);
  --domain->fabric->users;
  return close_object(domain, domain->users, "a domain");
}

static struct fi_ops domain_base = {.close = close_domain};
static struct fi_ops_domain domain_ops = {.av_open = open_av,
                                          .cq_open = open_cq,
                                          .endpoint = open_endpoint,
                                          .query_atomic = query_atomic};

static int open_domain(struct fid_fabric* fid, struct fi_info* info, struct fid_domain** out,
                       void* context) {
  struct fabric* fabric = (struct fabric*)fid;
  const struct model* model = find_model(info->fabric_attr, info->domain_attr->name);
  REQUIRE(model && fabric->model == find_model(info->fabric_attr, NULL),
          "fi_domain with an fi_info of another fabric");
  struct domain* domain = open_object(sizeof(*domain), FI_CLASS_DOMAIN, &domain_base, context);
  domain->fid.ops = &domain_ops;
  domain->fid.mr = &registration_ops;
  domain->fabric = fabric;
  domain->model = model;
  domain->caps = info->caps & model->caps;
  TAILQ_INIT(&domain->regions);
  TAILQ_INIT(&domain->endpoints);
  ++fabric->users;
  return *out = &domain->fid, 0;
}

static int close_fabric(struct fid* fid) {
  return close_object(fid, ((struct fabric*)fid)->users, "a fabric");
}

static struct fi_ops fabric_base = {.close = close_fabric};
static struct fi_ops_fabric fabric_ops = {.domain = open_domain};

int fi_fabric(struct fi_fabric_attr* attr, struct fid_fabric** out, void* context) {
  const struct model* model = find_model(attr, NULL);
  if (!model) return -FI_ENODEV;
  struct fabric* fabric = open_object(sizeof(*fabric), FI_CLASS_FABRIC, &fabric_base, context);
  fabric->fid.ops = &fabric_ops;
  fabric->fid.api_version = attr->api_version;
  fabric->model = model;
  return *out = &fabric->fid, 0;
}

__attribute__((constructor)) static void fill_domain_tables(void) {
  FILL(av_base), FILL(av_ops), FILL(domain_base), FILL(domain_ops);
  FILL(fabric_base), FILL(fabric_ops);
}
