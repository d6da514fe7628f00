/*
 * ece: gives any provider's QPs enhanced connection establishment, as libmlx5 has it. Options that
 * are set take effect, masked with those of $ECE_OPTIONS, and are added to the file $ECE_LOG with
 * the QP's state. $ECE_VENDOR is the vendor. It suits a process with one QP at a time in set-up.
 */
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

static const struct ibv_qp* negotiated_qp;
static uint32_t negotiated_options;

static uint32_t setting(const char* name) {
  return (uint32_t)strtoul(getenv(name) ?: "1", NULL, 0);
}

int ibv_query_ece(struct ibv_qp* qp, struct ibv_ece* ece) {
  *ece = (struct ibv_ece){
      .vendor_id = setting("ECE_VENDOR"),
      .options = qp == negotiated_qp ? negotiated_options : setting("ECE_OPTIONS")};
  return 0;
}

int ibv_set_ece(struct ibv_qp* qp, struct ibv_ece* ece) {
  if (ece->vendor_id != setting("ECE_VENDOR")) return EINVAL;
  negotiated_qp = qp;
  negotiated_options = ece->options & setting("ECE_OPTIONS");
  FILE* const log = fopen(getenv("ECE_LOG") ?: "/dev/null", "ae");
  if (!log) return errno;
  (void)fprintf(log, "options=%u %s\n", negotiated_options,
                qp->state < IBV_QPS_RTR ? "in-time" : "late");
  return fclose(log);
}
