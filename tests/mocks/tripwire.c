/*
 * tripwire: preloaded into one end, it stops or kills that end at a step of the control protocol.
 * TRIPWIRE="STEP SIGNAL" fires just after that many messages have been sent, heartbeats aside, and
 * a negative step just before. The file $TRIPWIRE_LOG gets all that was sent, and a file named
 * "tripped" is made as it fires.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void append(const char* path, const void* bytes, size_t count) {
  const int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;

  if (file < 0) return;
  if (write(file, bytes, count) < 0) abort();
  close(file);
}

static void trip_at(long step) {
  char* rest = NULL;

  if (strtol(getenv("TRIPWIRE") ?: "0", &rest, 10) != step) return;
  append("tripped", "", 0);
  if (raise((int)strtol(rest, NULL, 10))) abort();
}

ssize_t send(int socket, const void* bytes, size_t count, int flags) {
  static const char heartbeat[] = "{\"type\":\"heartbeat\"}";
  static atomic_long steps;
  __typeof__(&send) next = dlsym(RTLD_NEXT, "send");

  /* Only the control channel is written without waiting. */
  if (!(flags & MSG_DONTWAIT) ||
      (count == 4 + strlen(heartbeat) && memmem(bytes, count, heartbeat, strlen(heartbeat))))
    return next(socket, bytes, count, flags);

  const long step = ++steps;
  trip_at(-step);
  append(getenv("TRIPWIRE_LOG"), bytes, count);
  const ssize_t sent = next(socket, bytes, count, flags);
  trip_at(step);
  return sent;
}
