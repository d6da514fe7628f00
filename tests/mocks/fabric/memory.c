/* Registers memory, checks each local and remote access, and reaches the mock GPUs' memory. */
#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "mock.h"

struct region {
  struct fid_mr fid;
  TAILQ_ENTRY(region) node;
  struct domain* domain;
  struct endpoint* bound;
  char *address, *reachable; /* They differ only for device memory. */
  size_t bytes;
  uint64_t access, key;
  bool enabled;
};

/* The memory of the mock GPUs is mapped with no access, so the kernel cannot read it either. */
static bool is_device(void* address) {
  char byte;
  const struct iovec to = {&byte, 1}, from = {address, 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
}

/* This is also true of their pinned and managed memory, which the CPU can read. */
static bool is_from_gpu_runtime(const void* address) {
  FILE* maps = fopen("/proc/self/maps", "re");
  REQUIRE(maps, "cannot read /proc/self/maps");
  bool found = false;
  for (char line[512], *end; !found && fgets(line, sizeof(line), maps);)
    found = strstr(line, "/memfd:gpu ") && strtoull(line, &end, 16) <= (uintptr_t)address &&
            (uintptr_t)address < strtoull(end + 1, NULL, 16);
  fclose(maps);
  return found;
}

static int is_library(struct dl_phdr_info* library, size_t size, void* name) {
  (void)size;
  return strstr(library->dlpi_name, name) != NULL;
}

/* One mock serves as both GPU runtimes, so only the name it was loaded by tells the vendor. */
static bool is_right_iface(enum fi_hmem_iface iface) {
  const bool cuda = dl_iterate_phdr(is_library, "libcuda.so");
  const bool hip = dl_iterate_phdr(is_library, "libamdhip64.so");
  return (iface == FI_HMEM_CUDA && (cuda || !hip)) || (iface == FI_HMEM_ROCR && (hip || !cuda));
}

static size_t page_offset(const char* address) { return (uintptr_t)address % getpagesize(); }

/* With an old size of zero, mremap maps shared pages again. The first mapping still faults. */
static char* map_again(char* address, size_t bytes) {
  const size_t offset = page_offset(address);
  char* pages = mremap(address - offset, 0, offset + bytes, MREMAP_MAYMOVE);
  REQUIRE(pages != MAP_FAILED && mprotect(pages, offset + bytes, PROT_READ | PROT_WRITE) == 0,
          "cannot map device memory");
  return pages + offset;
}

static struct region* by_key(const struct domain* domain, uint64_t key) {
  FOR_EACH(each, &domain->regions)
  if (each->key == key) return each;
  return NULL;
}

static struct region* by_desc(const struct domain* domain, const void* desc) {
  FOR_EACH(each, &domain->regions)
  if (each->fid.mem_desc == desc) return each;
  return NULL;
}

static int close_region(struct fid* fid) {
  struct region* region = (struct region*)fid;
  INSIDE(region->domain);
  const size_t offset = page_offset(region->address);
  if (region->reachable != region->address)
    munmap(region->reachable - offset, offset + region->bytes);
  if (region->bound) --region->bound->users;
  --region->domain->users;
  TAILQ_REMOVE(&region->domain->regions, region, node);
  return close_object(region, 0, "a region");
}

static int bind_region(struct fid* fid, struct fid* to, uint64_t flags) {
  struct region* region = (struct region*)fid;
  struct endpoint* ep = (struct endpoint*)to;
  INSIDE(region->domain);
  REQUIRE(!region->enabled && !region->bound,
          "fi_mr_bind without FI_MR_ENDPOINT, or of a region that is already bound");
  REQUIRE(to->fclass == FI_CLASS_EP && ep->domain == region->domain && ep->enabled && !flags,
          "fi_mr_bind needs an enabled endpoint of the same domain, and no flags");
  region->bound = ep;
  ++ep->users;
  return 0;
}

static int enable_region(struct fid* fid, int command, void* argument) {
  (void)argument;
  struct region* region = (struct region*)fid;
  INSIDE(region->domain);
  REQUIRE(command == FI_ENABLE, "fi_control of a region with an unsupported command");
  REQUIRE(region->bound, "fi_mr_enable of a region that is not bound to an endpoint");
  region->enabled = true;
  region->fid.key = region->key;
  return 0;
}

static struct fi_ops region_base = {
    .close = close_region, .bind = bind_region, .control = enable_region};

static int register_attr(struct fid* fid, const struct fi_mr_attr* attr, uint64_t flags,
                         struct fid_mr** out) {
  static atomic_ulong registrations;
  struct domain* domain = (struct domain*)fid;
  INSIDE(domain);
  REQUIRE(attr->iov_count == 1 && !attr->offset && !(flags & ~FI_HMEM_DEVICE_ONLY),
          "a registration with several iovs, an offset or unsupported flags");
  const struct model* model = domain->model;
  char* const address = attr->mr_iov->iov_base;
  const size_t bytes = attr->mr_iov->iov_len;
  const bool device = !model->null && bytes && is_device(address);
  if (!model->null && (device || attr->iface != FI_HMEM_SYSTEM)) {
    REQUIRE(is_from_gpu_runtime(address), "a registration of %s",
            device ? "unreadable memory" : "host memory with a device's iface");
    REQUIRE(domain->caps & FI_HMEM, "device memory is registered without FI_HMEM");
    REQUIRE(is_right_iface(attr->iface), "device memory is registered with the wrong iface");
  }
  const uint64_t serial = ++registrations;
  uint64_t key = attr->requested_key;
  if (model->mr_mode & FI_MR_PROV_KEY)
    key = (model->key_size > 4 ? 0x5a17ULL << 40 : 0x5a000000) + serial;
  else if (!model->null && by_key(domain, key))
    return -FI_ENOKEY;
  struct region* region = open_object(sizeof(*region), FI_CLASS_MR, &region_base, attr->context);
  region->domain = domain;
  region->address = address;
  region->reachable = device ? map_again(address, bytes) : address;
  region->bytes = bytes;
  region->access = attr->access;
  region->key = key;
  region->enabled = !(model->mr_mode & FI_MR_ENDPOINT);
  region->fid.key = region->enabled ? key : FI_KEY_NOTAVAIL;
  /* A descriptor is never reused, so that of a closed region stays invalid. */
  region->fid.mem_desc = (void*)(uintptr_t)(0xde5c0000 + serial);
  TAILQ_INSERT_TAIL(&domain->regions, region, node);
  if (!model->null) ++domain->registered[attr->iface];
  ++domain->users;
  return *out = &region->fid, 0;
}

static int register_plain(struct fid* fid, const void* address, size_t bytes, uint64_t access,
                          uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr** out,
                          void* context) {
  const struct iovec iov = {(void*)address, bytes};
  const struct fi_mr_attr attr = {.mr_iov = &iov, 1, access, offset, key, .context = context};
  return register_attr(fid, &attr, flags, out);
}

struct fi_ops_mr registration_ops = {.reg = register_plain, .regattr = register_attr};

static void check_use(const struct endpoint* ep, const struct region* region, const char* user,
                      uint64_t offset, size_t bytes, uint64_t access) {
  REQUIRE(region->enabled, "%s uses a region that is not enabled", user);
  REQUIRE(!region->bound || region->bound == ep, "%s uses another endpoint's region", user);
  REQUIRE(offset <= region->bytes && bytes <= region->bytes - offset, "%s is outside its region",
          user);
  REQUIRE((region->access & access) == access, "%s uses a region that lacks the access bit", user);
}

void check_span(struct endpoint* ep, const struct call* call, struct span span, uint64_t access) {
  if (span.bytes == 0) return;
  const struct region* region = by_desc(ep->domain, span.desc);
  REQUIRE(region || !span.desc, "%s has a wrong descriptor", call->name);
  if (region)
    check_use(ep, region, call->name, (uintptr_t)span.address - (uintptr_t)region->address,
              span.bytes, access);
  const bool device = region ? region->reachable != region->address : is_device(span.address);
  /* FI_INJECT does not apply to the buffer that takes an atomic's result. */
  REQUIRE(!device || !(call->flags & FI_INJECT) || access == FI_READ,
          "%s injects from device memory", call->name);
  REQUIRE(!device || (ep->caps & FI_HMEM), "%s uses device memory without FI_HMEM", call->name);
  REQUIRE(region || call->silent || !(device || (ep->model->mr_mode & FI_MR_LOCAL)),
          "%s has no descriptor", call->name);
}

char* reach_local(const struct endpoint* ep, struct span span) {
  if (!span.desc) return span.address;
  const struct region* region = by_desc(ep->domain, span.desc);
  REQUIRE(region, "a region was closed before a request used it");
  return region->reachable + (span.address - region->address);
}

char* reach_remote(const struct endpoint* ep, const struct header* header, uint64_t access) {
  const struct region* region = by_key(ep->domain, header->key);
  REQUIRE(region, "a remote access has the wrong key %#llx", (unsigned long long)header->key);
  const uint64_t base = ep->model->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)region->address : 0;
  check_use(ep, region, "a remote access", header->address - base, header->wanted, access);
  return region->reachable + (header->address - base);
}

__attribute__((constructor)) static void fill_memory_tables(void) {
  FILL(region_base), FILL(registration_ops);
}
