/* Carries packets over non-blocking Unix sockets. Their names are abstract and leave no files. */
#define _GNU_SOURCE
#include <errno.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "mock.h"

enum { SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC };

static int new_socket(uint64_t id, struct sockaddr_un* address) {
  *address = (struct sockaddr_un){.sun_family = AF_UNIX};
  snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "strict-libfabric-%llx",
           (unsigned long long)id);
  const int made = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
  REQUIRE(made >= 0, "cannot open a socket: %s", strerror(errno));
  return made;
}

void listen_on_wire(struct endpoint* ep) {
  ep->name.protocol = protocol_of(ep->model);
  REQUIRE(getrandom(&ep->name.id, sizeof(ep->name.id), 0) > 0, "cannot choose an address");
  struct sockaddr_un address;
  ep->listener = new_socket(ep->name.id, &address);
  REQUIRE(bind(ep->listener, (struct sockaddr*)&address, sizeof(address)) == 0 &&
              listen(ep->listener, SOMAXCONN) == 0,
          "cannot listen: %s", strerror(errno));
}

static struct link* add_link(struct endpoint* ep, int socket, uint64_t peer) {
  setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){1 << 20}, sizeof(int));
  struct link* link = allocate(sizeof(*link));
  link->socket = socket;
  link->peer = peer;
  TAILQ_INIT(&link->outgoing);
  TAILQ_INSERT_TAIL(&ep->links, link, node);
  return link;
}

static void hang_up(struct link* link) {
  if (link->socket >= 0) close(link->socket);
  link->socket = -1;
}

void accept_links(struct endpoint* ep) {
  for (int accepted; (accepted = accept4(ep->listener, NULL, NULL, SOCKET_FLAGS)) >= 0;)
    add_link(ep, accepted, 0);
  REQUIRE(errno != EMFILE, "cannot accept a connection: %s", strerror(errno));
}

struct link* link_to(struct endpoint* ep, uint64_t peer) {
  FOR_EACH(link, &ep->links)
  if (link->peer == peer) return link;
  struct sockaddr_un address;
  struct link* link = add_link(ep, new_socket(peer, &address), peer);
  if (connect(link->socket, (struct sockaddr*)&address, sizeof(address)) != 0) hang_up(link);
  return link;
}

struct packet* new_packet(struct header header) {
  struct packet* packet = malloc(sizeof(*packet) + header.bytes);
  REQUIRE(packet, "out of memory");
  *packet = (struct packet){.header = header};
  return packet;
}

static size_t wire_size(const struct packet* packet) {
  return sizeof(packet->header) + packet->header.bytes;
}

/* The header and the payload are adjacent, so they move as one range. */
static char* unmoved(struct packet* packet) {
  return (char*)packet + offsetof(struct packet, header) + packet->moved;
}

void enqueue(struct link* link, struct packet* packet) {
  if (!link->backlog) link->last_write = time(NULL);
  link->backlog += wire_size(packet);
  TAILQ_INSERT_TAIL(&link->outgoing, packet, node);
}

/* A failed write only discards the packet, because what the peer sent earlier is still to be read.
 */
void flush(struct link* link) {
  FOR_EACH(packet, &link->outgoing) {
    const size_t left = wire_size(packet) - packet->moved;
    const ssize_t sent = send(link->socket, unmoved(packet), left, MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN) return;
    const size_t moved = sent < 0 ? left : (size_t)sent;
    link->last_write = time(NULL);
    link->backlog -= moved;
    packet->moved += moved;
    if (moved < left) return;
    TAILQ_REMOVE(&link->outgoing, packet, node);
    free(packet);
  }
}

struct packet* next_packet(struct link* link) {
  while (link->socket >= 0) {
    if (!link->incoming) link->incoming = new_packet((struct header){0});
    struct packet* packet = link->incoming;
    const bool in_header = packet->moved < sizeof(packet->header);
    const size_t end = in_header ? sizeof(packet->header) : wire_size(packet);
    if (packet->moved == end) {
      packet->link = link;
      link->incoming = NULL;
      return packet;
    }
    const ssize_t got = recv(link->socket, unmoved(packet), end - packet->moved, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN)) hang_up(link);
    if (got <= 0) break;
    packet->moved += (size_t)got;
    if (in_header && packet->moved == end) {
      link->incoming = new_packet(packet->header);
      link->incoming->moved = end;
      free(packet);
    }
  }
  return NULL;
}

void close_wire(struct endpoint* ep) {
  FOR_EACH(packet, &ep->arrivals) free(packet);
  FOR_EACH(link, &ep->links) {
    FOR_EACH(packet, &link->outgoing) free(packet);
    hang_up(link);
    free(link->incoming);
    free(link);
  }
  if (ep->listener >= 0) close(ep->listener);
}
