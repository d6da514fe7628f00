/* Reports breaches, and holds the rules on object lifetime, threads and contexts. */
#include <search.h>
#include <stdarg.h>

#include "mock.h"

atomic_int open_objects, open_infos;
static pid_t loaded_by;

void breach(const char* format, ...) {
  char text[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof(text), format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "strict libfabric: %s\n", text);
  _exit(99);
}

__attribute__((constructor)) static void note_process(void) { loaded_by = getpid(); }

/* A forked child is not responsible for its parent's objects. */
__attribute__((destructor)) static void check_leaks(void) {
  if (getpid() != loaded_by || (open_objects == 0 && open_infos == 0)) return;
  fflush(stdout);
  breach("%d objects and %d fi_info entries are still open at exit", open_objects, open_infos);
}

void* allocate(size_t bytes) { return calloc(1, bytes) ?: (breach("out of memory"), NULL); }

void* open_object(size_t bytes, size_t class, struct fi_ops* ops, void* context) {
  struct fid* fid = allocate(bytes);
  *fid = (struct fid){.fclass = class, .context = context, .ops = ops};
  ++open_objects;
  return fid;
}

int close_object(void* object, int users, const char* what) {
  REQUIRE(users == 0, "fi_close of %s that %d other objects depend on", what, users);
  free(object);
  --open_objects;
  return 0;
}

static void unsupported(void) { breach("a call that the mock does not support"); }

/* Every table of operations is its size followed by function pointers. */
void fill_table(void* table, size_t bytes) {
  memcpy(table, &bytes, sizeof(bytes));
  void (*slot)(void);
  for (size_t offset = sizeof(bytes); offset < bytes; offset += sizeof(slot)) {
    memcpy(&slot, (char*)table + offset, sizeof(slot));
    if (!slot) slot = unsupported;
    memcpy((char*)table + offset, &slot, sizeof(slot));
  }
}

struct domain* enter(struct domain* domain) {
  REQUIRE(!atomic_exchange(&domain->busy, true), "two threads are inside one domain");
  return domain;
}

void leave(struct domain** domain) { (*domain)->busy = false; }

static int by_address(const void* left, const void* right) {
  return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

enum { CONTEXT_FILL = 0xc7 };

void claim_context(struct endpoint* ep, const struct call* call) {
  REQUIRE(call->context, "%s has no context", call->name);
  REQUIRE(!tfind(call->context, &ep->domain->contexts, by_address),
          "%s has a context that another request is using", call->name);
  tsearch(call->context, &ep->domain->contexts, by_address);
  if (ep->model->mode & FI_CONTEXT2)
    memset(call->context, CONTEXT_FILL, sizeof(struct fi_context2));
}

void check_context(const struct endpoint* ep, const void* context) {
  if (!(ep->model->mode & FI_CONTEXT2)) return;
  for (size_t i = 0; i < sizeof(struct fi_context2); ++i)
    REQUIRE(((const unsigned char*)context)[i] == CONTEXT_FILL,
            "a context was changed before its completion was read");
}

void release_context(struct endpoint* ep, void* context) {
  tdelete(context, &ep->domain->contexts, by_address);
}
