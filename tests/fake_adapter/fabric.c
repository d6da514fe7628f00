#define _GNU_SOURCE
#include "fabric.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "settings.h"

enum { LONG_WAIT_NS = 5000000, NS_IN_SECOND = 1000000000 };

static struct fabric {
  pthread_mutex_t lock, priority_lock;
  bool is_ready;
  uint32_t last_handle, highest_handle;
  uint8_t gids[MAX_LID + 1][MAX_GIDS][16];
  struct object objects[MAX_OBJECTS];
}* fabric;

static pid_t own_pid;

/* The locks are robust, because tests kill processes that may hold them. */
static void make_locks(void) {
  pthread_mutexattr_t attr;

  pthread_mutexattr_init(&attr);
  pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&fabric->lock, &attr);
  pthread_mutex_init(&fabric->priority_lock, &attr);
  fabric->is_ready = true;
}

static void map_fabric(void) {
  char path[PATH_MAX];

  snprintf(path, sizeof(path), "%s/objects", settings.fabric_folder);
  const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0 || flock(fd, LOCK_EX) || ftruncate(fd, sizeof(*fabric)))
    give_up("cannot make the object table");
  fabric = mmap(NULL, sizeof(*fabric), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (fabric == MAP_FAILED) give_up("cannot map the object table");
  if (!fabric->is_ready) make_locks();
  flock(fd, LOCK_UN);
  close(fd);
}

void join_fabric(void) {
  own_pid = getpid();
  /* Under Yama, only an ancestor could otherwise reach this process's queues and buffers. */
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  if (!fabric) map_fabric();
}

static bool is_taken(pthread_mutex_t* mutex, int status) {
  if (status == EOWNERDEAD) status = pthread_mutex_consistent(mutex);
  return status == 0;
}

static void take(pthread_mutex_t* mutex) {
  if (!is_taken(mutex, pthread_mutex_lock(mutex))) give_up("cannot lock the object table");
}

static bool take_unless_wait_is_long(pthread_mutex_t* mutex) {
  struct timespec deadline;

  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += (deadline.tv_nsec + LONG_WAIT_NS) / NS_IN_SECOND;
  deadline.tv_nsec = (deadline.tv_nsec + LONG_WAIT_NS) % NS_IN_SECOND;
  return is_taken(mutex, pthread_mutex_timedlock(mutex, &deadline));
}

/* A mutex is not fair, so one busy sender could keep its peer out for a whole run. A process that
 * has waited long holds the priority lock, which stops the others until it has had its turn. */
void lock_fabric(void) {
  take(&fabric->priority_lock);
  pthread_mutex_unlock(&fabric->priority_lock);
  if (take_unless_wait_is_long(&fabric->lock)) return;
  take(&fabric->priority_lock);
  take(&fabric->lock);
  pthread_mutex_unlock(&fabric->priority_lock);
}

void unlock_fabric(void) { pthread_mutex_unlock(&fabric->lock); }

/* Handles are given in rotation, so that a stale key or QP number stays invalid for long. */
struct object* new_object(enum kind kind, const struct object* context) {
  for (unsigned tries = 0; tries < MAX_OBJECTS; tries++) {
    const uint32_t handle = fabric->last_handle = fabric->last_handle % (MAX_OBJECTS - 1) + 1;
    struct object* object = &fabric->objects[handle];

    if (object->kind != FREE) continue;
    if (handle > fabric->highest_handle) fabric->highest_handle = handle;
    memset(object, 0, sizeof(*object));
    object->kind = kind;
    object->pid = own_pid;
    object->handle = handle;
    object->context_handle = context ? context->handle : handle;
    return object;
  }
  give_up("the object table is full");
}

struct object* find_object(enum kind kind, uint32_t handle) {
  if (handle >= MAX_OBJECTS || fabric->objects[handle].kind != kind) return NULL;
  return &fabric->objects[handle];
}

struct object* find_own(const struct object* context, enum kind kind, uint32_t handle) {
  struct object* object = find_object(kind, handle);
  return object && object->context_handle == context->handle ? object : NULL;
}

struct object* next_object(enum kind kind, const struct object* previous) {
  for (uint32_t handle = previous ? previous->handle + 1 : 1; handle <= fabric->highest_handle;
       handle++)
    if (fabric->objects[handle].kind == kind) return &fabric->objects[handle];
  return NULL;
}

void free_object(struct object* object) { object->kind = FREE; }

void free_context(struct object* context) {
  for (uint32_t handle = 1; handle <= fabric->highest_handle; handle++)
    if (fabric->objects[handle].context_handle == context->handle)
      free_object(&fabric->objects[handle]);
}

void free_objects_of_dead_processes(void) {
  FOR_EACH(CONTEXT, context) {
    if (kill(context->pid, 0) != 0 && errno == ESRCH) free_context(context);
  }
}

bool is_local(const struct object* object) { return object->pid == own_pid; }

static bool transferred(ssize_t count, size_t length) {
  if (count < 0 && (errno == EPERM || errno == ENOSYS))
    give_up("this system forbids process_vm_readv and process_vm_writev");
  return count == (ssize_t)length;
}

/* FAKE_SINK promises that the data path runs no instruction outside this library. */
static void copy_locally(void* to, const void* from, size_t length) {
  if (!settings.sink) {
    memmove(to, from, length);
    return;
  }
  for (size_t index = 0; index < length; index++)
    ((volatile uint8_t*)to)[index] = ((const uint8_t*)from)[index];
}

bool read_memory(const struct object* owner, uint64_t address, void* bytes, size_t length) {
  const struct iovec local = {bytes, length}, remote = {(void*)address, length};

  if (is_local(owner))
    copy_locally(bytes, (void*)address, length);
  else if (!transferred(process_vm_readv(owner->pid, &local, 1, &remote, 1, 0), length))
    return false;
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return true;
}

/* Each write is seen after the one before it, as an adapter's are without relaxed ordering. */
bool write_memory(const struct object* owner, uint64_t address, const void* bytes, size_t length) {
  const struct iovec local = {(void*)bytes, length}, remote = {(void*)address, length};

  __atomic_thread_fence(__ATOMIC_RELEASE);
  if (!is_local(owner))
    return transferred(process_vm_writev(owner->pid, &local, 1, &remote, 1, 0), length);
  copy_locally((void*)address, bytes, length);
  return true;
}

uint64_t map_pages(size_t length) {
  void* pages = mmap(NULL, length ?: 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  if (pages == MAP_FAILED) give_up("cannot map pages for a queue");
  return (uintptr_t)pages;
}

uint16_t lid_of(const struct object* object, unsigned port) {
  return fabric->objects[object->context_handle].context.device * MAX_PORTS + port;
}

/* The launcher's sysfs tree is the only source of GIDs, since libibverbs reads them there too. */
static void load_gid(unsigned device, unsigned port, unsigned index, uint8_t* gid) {
  char path[PATH_MAX], text[INET6_ADDRSTRLEN];

  snprintf(path, sizeof(path), "%s/class/infiniband_verbs/uverbs%u/ports/%u/gids/%u",
           getenv("SYSFS_PATH"), device, port, index);
  FILE* file = fopen(path, "re");
  if (!file) return;
  if (fscanf(file, "%45s", text) == 1) inet_pton(AF_INET6, text, gid);
  fclose(file);
}

void load_gids(const struct object* context) {
  for (unsigned port = 1; port <= settings.ports; port++)
    for (unsigned index = 0; index < MAX_GIDS; index++)
      load_gid(context->context.device, port, index, fabric->gids[lid_of(context, port)][index]);
}

const uint8_t* gid_at(uint16_t lid, unsigned index) {
  static const uint8_t empty[16];

  if (index >= MAX_GIDS || memcmp(fabric->gids[lid][index], empty, sizeof(empty)) == 0) return NULL;
  return fabric->gids[lid][index];
}

static bool has_gid(uint16_t lid, const uint8_t* gid) {
  for (unsigned index = 0; index < MAX_GIDS; index++)
    if (gid_at(lid, index) && memcmp(gid_at(lid, index), gid, 16) == 0) return true;
  return false;
}

uint16_t route(const struct ib_uverbs_qp_dest* dest) {
  if (settings.adapter == INFINIBAND)
    return dest->dlid <= MAX_LID && (!dest->is_global || has_gid(dest->dlid, dest->dgid))
               ? dest->dlid
               : 0;
  for (unsigned lid = 1; lid <= MAX_LID; lid++)
    if (has_gid(lid, dest->dgid)) return lid;
  return 0;
}
