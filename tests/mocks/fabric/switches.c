/* Implements the STRICT_FABRIC_ environment variables: the seed, the faults and the log. */
#include "mock.h"

void seed(struct endpoint* ep) {
  static atomic_ulong endpoints;
  const uint64_t chosen = strtoull(getenv("STRICT_FABRIC_SEED") ?: "1", NULL, 10);
  ep->refusal_state = (chosen * 1000003) + endpoints++;
  ep->order_state = ~ep->refusal_state;
}

bool one_in(unsigned odds, uint64_t* state) {
  *state = (*state * 6364136223846793005U) + 1442695040888963407U;
  return (*state >> 40) % odds == 0;
}

static void hang_if(bool hangs) {
  if (!hangs) return;
  for (;;) pause();
}

void choose_fault(const struct endpoint* ep, struct request* request) {
  static atomic_ulong counted;
  const char* fault = getenv("STRICT_FABRIC_FAULT");
  if (!fault || !*fault) return;
  const unsigned long nth = strtoul((strchr(fault, ':') ?: ":") + 1, NULL, 10);
  if (nth && strncmp(fault, "flip:", 5) == 0)
    request->flip = request->bytes > 0 && ++counted == nth;
  else if (nth && strncmp(fault, "drop:", 5) == 0)
    request->drop = ep->model->type == FI_EP_DGRAM && ++counted % nth == 0;
  else if (nth && strncmp(fault, "error:", 6) == 0)
    request->fail = ++counted == nth;
  else if (nth && strncmp(fault, "hang:", 5) == 0)
    hang_if(++counted == nth);
  else
    breach("STRICT_FABRIC_FAULT=%s is not flip:N, drop:N, error:N or hang:N", fault);
}

void tally(struct endpoint* ep, const char* name) {
  struct tally* each = ep->tallies;
  while (each->name && strcmp(each->name, name) != 0) ++each;
  *each = (struct tally){name, each->count + 1};
}

const char* level_name(uint64_t flags) {
  if (flags & FI_DELIVERY_COMPLETE) return "level_delivery";
  if (flags & FI_TRANSMIT_COMPLETE) return "level_transmit";
  return flags & FI_INJECT_COMPLETE ? "level_inject" : "level_none";
}

void write_log(const struct endpoint* ep) {
  static const struct {
    uint64_t bit;
    const char* name;
  } caps[] = {{FI_MSG, "msg"},
              {FI_TAGGED, "tagged"},
              {FI_RMA, "rma"},
              {FI_ATOMIC, "atomic"},
              {FI_HMEM, "hmem"}};
  static const char* const ifaces[] = {"system", "cuda", "rocr"};
  const char* path = getenv("STRICT_FABRIC_LOG");
  FILE* log = path ? fopen(path, "ae") : NULL;
  if (!log) return;
  /* The line fits stdio's buffer, so it is one write and does not mix with another process's. */
  fprintf(log, "provider=%s fabric=%s domain=%s caps", ep->model->provider, ep->model->fabric,
          ep->model->domain);
  for (size_t i = 0, shown = 0; i < COUNT(caps); ++i)
    if (ep->caps & caps[i].bit) fprintf(log, "%c%s", shown++ ? ',' : '=', caps[i].name);
  fprintf(log, " op_flags=%s", level_name(ep->op_flags) + strlen("level_"));
  for (const struct tally* each = ep->tallies; each->name; ++each)
    fprintf(log, " %s=%zu", each->name, each->count);
  for (size_t i = 0; i < COUNT(ifaces); ++i)
    if (ep->domain->registered[i])
      fprintf(log, " hmem_%s=%zu", ifaces[i], ep->domain->registered[i]);
  fputc('\n', log);
  fclose(log);
}
