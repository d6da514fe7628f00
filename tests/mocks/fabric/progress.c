/* Sends an endpoint's queued requests, serves those of its peers, and completes both. */
#include "mock.h"

/* These limits keep one call short, and keep a fast peer from using up our memory. */
enum { PACKETS_PER_CALL = 64, EAGER_BYTES = 64 << 10, MAX_WAITING = 1024, MAX_BACKLOG = 4 << 20 };

static bool is_datagram(const struct endpoint* ep) { return ep->model->type == FI_EP_DGRAM; }

static void scatter(const struct endpoint* ep, const struct request* request, const char* from,
                    size_t bytes) {
  for (const struct span* span = request->spans; bytes > 0; ++span) {
    const size_t part = bytes < span->bytes ? bytes : span->bytes;
    if (part) memcpy(reach_local(ep, *span), from, part);
    from += part;
    bytes -= part;
  }
}

struct packet* pack(const struct endpoint* ep, const struct request* request) {
  const struct call* call = &request->call;
  const uint64_t data = ep->model->cq_data_size == 4 ? (uint32_t)call->data : call->data;
  size_t first = 0, bytes = request->bytes;
  if (call->kind & FI_READ) {
    first = call->kind & FI_ATOMIC ? 1 : call->count;
    bytes = (call->count - first) * sizeof(uint64_t);
  }
  struct packet* packet =
      new_packet((struct header){call->kind, call->flags, request->id, bytes, request->bytes, data,
                                 call->tag, call->address, call->key});
  char* to = packet->payload;
  for (const struct span* span = request->spans + first; to < packet->payload + bytes; ++span) {
    if (span->bytes) memcpy(to, reach_local(ep, *span), span->bytes);
    to += span->bytes;
  }
  if (request->flip && !(call->kind & FI_READ)) packet->payload[bytes / 2] ^= 1;
  return packet;
}

static void report(struct endpoint* ep, struct request* request, int error) {
  const struct call* call = &request->call;
  if (!request->completed && (!call->silent || request->fail))
    complete(ep, ep->model->like_opx && (call->kind & FI_ATOMIC) ? RX : TX,
             (struct completion){{call->context, .flags = call->kind}, .error = error});
  request->completed = true;
}

static void finish(struct endpoint* ep, struct requests* list, struct request* request, int error) {
  report(ep, request, error);
  TAILQ_REMOVE(list, request, node);
  --ep->depth[TX];
  free(request->packet);
  free(request);
}

/* A peer that has stopped polling must not hold up a datagram's sender for ever. */
static bool loses_datagrams(const struct endpoint* ep, const struct link* link) {
  return is_datagram(ep) && link->backlog && time(NULL) - link->last_write > 1;
}

static void transmit(struct endpoint* ep) {
  FOR_EACH(request, &ep->queued) {
    struct link* link = link_to(ep, ep->av->names[request->call.peer].id);
    if (request->fail || request->drop || loses_datagrams(ep, link)) {
      finish(ep, &ep->queued, request, request->fail ? FI_EIO : 0);
      continue;
    }
    if (link->backlog) continue;
    enqueue(link, request->packet ?: pack(ep, request));
    flush(link);
    request->packet = NULL;
    request->link = link;
    TAILQ_REMOVE(&ep->queued, request, node);
    TAILQ_INSERT_TAIL(&ep->flying, request, node);
    const bool waits = request->call.flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE);
    if (!waits && !(request->call.kind & FI_READ)) report(ep, request, 0);
  }
}

/* Ends the requests that will get no reply: datagrams, and those whose peer has gone. */
static void finish_unanswered(struct endpoint* ep) {
  FOR_EACH(request, &ep->flying) {
    const struct link* link = request->link;
    if (is_datagram(ep) ? !link->backlog || loses_datagrams(ep, link) : link->socket < 0)
      finish(ep, &ep->flying, request, is_datagram(ep) ? 0 : FI_ECONNRESET);
  }
}

static void take_reply(struct endpoint* ep, struct packet* reply) {
  FOR_EACH(request, &ep->flying) {
    if (request->id != reply->header.id) continue;
    if (request->flip && reply->header.bytes) reply->payload[reply->header.bytes / 2] ^= 1;
    scatter(ep, request, reply->payload, reply->header.bytes);
    finish(ep, &ep->flying, request, 0);
    break;
  }
  free(reply);
}

static void answer(struct packet* packet, const void* payload, size_t bytes) {
  if (packet->answered) return;
  packet->answered = true;
  struct packet* reply = new_packet((struct header){.id = packet->header.id, .bytes = bytes});
  if (bytes) memcpy(reply->payload, payload, bytes);
  enqueue(packet->link, reply);
}

/* Completes the first receive that matches, and returns false if none does. */
static bool consume_receive(struct endpoint* ep, const struct packet* packet) {
  const struct header* header = &packet->header;
  FOR_EACH(receive, &ep->receives) {
    const struct call* call = &receive->call;
    if (((call->kind ^ header->kind) & FI_TAGGED) || ((call->tag ^ header->tag) & ~call->ignore))
      continue;
    const uint64_t has_data = header->flags & FI_REMOTE_CQ_DATA;
    struct completion done = {.entry = {call->context, FI_RMA | FI_REMOTE_WRITE | has_data,
                                        header->bytes, NULL, has_data ? header->data : 0,
                                        header->tag}};
    if (header->kind & FI_SEND) {
      const size_t fits = header->bytes < receive->bytes ? header->bytes : receive->bytes;
      const size_t prefix = ep->model->prefix;
      scatter(ep, receive, packet->payload, fits);
      if (prefix) memset(receive->spans->address - prefix, 0xee, prefix);
      done.entry.flags = call->kind | has_data;
      done.entry.len = prefix + fits;
      done.overflow = header->bytes - fits;
      done.error = done.overflow ? FI_ETRUNC : 0;
    }
    complete(ep, RX, done);
    TAILQ_REMOVE(&ep->receives, receive, node);
    --ep->depth[RX];
    free(receive);
    return true;
  }
  return false;
}

/* Each serve function returns false if the packet must wait for a later call. */
static bool serve_send(struct endpoint* ep, struct packet* packet) {
  if (consume_receive(ep, packet) || is_datagram(ep)) return true;
  if (!(packet->header.flags & FI_DELIVERY_COMPLETE) && packet->header.bytes <= EAGER_BYTES &&
      ep->waiting < MAX_WAITING)
    answer(packet, NULL, 0);
  return false;
}

static bool serve_write(struct endpoint* ep, struct packet* packet) {
  const struct header* header = &packet->header;
  if (!packet->placed && header->bytes) {
    char* to = reach_remote(ep, header, FI_REMOTE_WRITE);
    const size_t last = header->bytes - 1;
    if (ep->model->unordered && !packet->begun) {
      to[last] = packet->payload[last];
      packet->begun = true;
      return false;
    }
    memcpy(to, packet->payload, last);
    if (!packet->begun) __atomic_store_n(to + last, packet->payload[last], __ATOMIC_RELEASE);
  }
  packet->placed = true;
  if (!(header->flags & FI_REMOTE_CQ_DATA)) return true;
  if (ep->model->mode & FI_RX_CQ_DATA) return consume_receive(ep, packet);
  if (ep->cqs[RX]->unsolicited >= ep->cqs[RX]->size) return false;
  const struct fi_cq_tagged_entry entry = {
      .flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, header->bytes, .data = header->data};
  complete(ep, RX, (struct completion){entry, .unsolicited = true});
  return true;
}

static void serve_atomic(struct endpoint* ep, struct packet* packet) {
  char* address = reach_remote(ep, &packet->header, FI_REMOTE_READ | FI_REMOTE_WRITE);
  REQUIRE((uintptr_t)address % sizeof(uint64_t) == 0, "an atomic's target is not aligned");
  uint64_t values[2], *word = (uint64_t*)address;
  memcpy(values, packet->payload, packet->header.bytes);
  if (packet->header.bytes == sizeof(uint64_t))
    values[1] = __atomic_fetch_add(word, values[0], __ATOMIC_SEQ_CST);
  else
    values[1] = __sync_val_compare_and_swap(word, values[1], values[0]);
  answer(packet, &values[1], sizeof(uint64_t));
}

static bool serve(struct endpoint* ep, struct packet* packet) {
  const struct header* header = &packet->header;
  const uint64_t remote = header->kind & FI_READ ? FI_REMOTE_READ : FI_REMOTE_WRITE;
  const uint64_t needed = (header->kind & (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)) |
                          (header->kind & FI_SEND ? FI_RECV : remote);
  REQUIRE((ep->caps & needed) == needed, "a peer's request needs a capability that is not enabled");
  if (packet->link->backlog > MAX_BACKLOG) return false;
  if (header->kind & FI_SEND) return serve_send(ep, packet);
  if (header->kind & FI_WRITE) return serve_write(ep, packet);
  if (header->kind & FI_ATOMIC)
    serve_atomic(ep, packet);
  else if (header->wanted)
    answer(packet, reach_remote(ep, header, FI_REMOTE_READ), header->wanted);
  return true;
}

static void collect(struct endpoint* ep, struct link* link) {
  struct packet* packet;
  for (int i = 0; i < PACKETS_PER_CALL && (packet = next_packet(link)); ++i) {
    if (link->peer) {
      take_reply(ep, packet);
      continue;
    }
    TAILQ_INSERT_TAIL(&ep->arrivals, packet, node);
    ++ep->waiting;
  }
}

void progress(struct endpoint* ep) {
  accept_links(ep);
  FOR_EACH(link, &ep->links) collect(ep, link);
  FOR_EACH(packet, &ep->arrivals) {
    if (!serve(ep, packet)) continue;
    if (!is_datagram(ep)) answer(packet, NULL, 0);
    TAILQ_REMOVE(&ep->arrivals, packet, node);
    --ep->waiting;
    free(packet);
  }
  /* Replies leave in this call, because the application may never poll again. */
  FOR_EACH(link, &ep->links) flush(link);
  transmit(ep);
  finish_unanswered(ep);
}
