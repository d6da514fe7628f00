/*
 * gpus: a mock for CUDA's driver library and for HIP's, under either name. Its memory faults
 * when the CPU touches it, and each thread must choose its GPU, as with the real ones.
 *   $GPUS         their PCI addresses, set apart by commas; each has 1 GiB
 *   $GPUS_LACK    "driver", "dmabuf" or both
 *   $GPUS_VERSION CUDA's, such as 12080
 *   $GPUS_MOVE    a GPU's folder in sysfs, whose counts then show each export move to the host
 *   $GPUS_LOG     a file for the calls
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { INVALID = 1, NO_MEMORY = 2, NO_DEVICE = 100, NO_CONTEXT = 201, MISMATCH = 803 };
enum { CAPACITY = 1 << 30, MISALIGNMENT = 512, MOST = 4096 };

static struct allocation {
  char* shown;
  char* hidden;
  size_t bytes;
  int file;
} allocations[MOST];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread intptr_t current; /* the GPU's index, and one */

static const char* addresses(void) { return getenv("GPUS") ?: "0000:3B:00.0"; }
static bool lacks(const char* feature) { return strstr(getenv("GPUS_LACK") ?: "", feature); }

static void record(const char* call, long value) {
  const int log = open(getenv("GPUS_LOG") ?: "/dev/null", O_WRONLY | O_CREAT | O_APPEND, 0600);
  dprintf(log, "%s %ld\n", call, value);
  close(log);
}

/* The one that holds all of the range. */
static struct allocation find(const char* address, size_t bytes) {
  struct allocation found = {0};
  pthread_mutex_lock(&lock);
  for (struct allocation* each = allocations; each < allocations + MOST && !found.shown; ++each)
    if (each->shown && address >= each->shown && address + bytes <= each->shown + each->bytes)
      found = *each;
  pthread_mutex_unlock(&lock);
  return found;
}

static int allocate(void** address, size_t bytes, int protection) {
  if (!current) return NO_CONTEXT;
  if (bytes > CAPACITY) return NO_MEMORY;
  record("allocate", current - 1);
  struct allocation made = {.bytes = bytes + MISALIGNMENT, .file = memfd_create("gpu", 0)};
  if (ftruncate(made.file, (off_t)made.bytes) != 0) return NO_MEMORY;
  made.shown = mmap(NULL, made.bytes, protection, MAP_SHARED, made.file, 0);
  made.hidden = mmap(NULL, made.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, made.file, 0);
  memset(made.hidden, 0xa5, made.bytes);
  pthread_mutex_lock(&lock);
  struct allocation* place = allocations;
  while (place->shown) ++place;
  *place = made;
  pthread_mutex_unlock(&lock);
  *address = made.shown + MISALIGNMENT;
  return 0;
}

static int copy(char* device, char* host, size_t bytes, bool inward) {
  const struct allocation found = find(device, bytes);
  if (!current || !found.shown) return current ? INVALID : NO_CONTEXT;
  record("copy", (long)bytes);
  char* const hidden = found.hidden + (device - found.shown);
  memcpy(inward ? hidden : host, inward ? host : hidden, bytes);
  return 0;
}

static int export(const char* address, size_t bytes, int* descriptor, uint64_t* offset) {
  const struct allocation found = find(address, bytes);
  if (lacks("dmabuf") || !found.shown || ((uintptr_t)address | bytes) % 4096 != 0) return INVALID;
  *descriptor = dup(found.file);
  *offset = (uint64_t)(address - found.shown);
  return 0;
}

/* ---- HIP ---- */

const char* hipGetErrorName(int code) { return code == MISMATCH ? "DRIVER_MISMATCH" : "OTHER"; }
int hipSetDevice(int device) { return current = device + 1, 0; }
int hipDeviceSynchronize(void) { return current ? 0 : NO_CONTEXT; }
int hipMemGetInfo(size_t* free_bytes, size_t* total) { return *free_bytes = *total = CAPACITY, 0; }
int hipMalloc(void** address, size_t bytes) { return allocate(address, bytes, PROT_NONE); }
int hipMemcpyHtoD(void* to, void* from, size_t bytes) { return copy(to, from, bytes, true); }
int hipMemcpyDtoH(void* to, void* from, size_t bytes) { return copy(from, to, bytes, false); }

int hipGetDeviceCount(int* count) {
  *count = (int)((strlen(addresses()) + 1) / sizeof("0000:00:00.0"));
  if (lacks("driver")) return MISMATCH;
  return *count == 0 ? NO_DEVICE : 0;
}

int hipDeviceGetName(char* text, int room, int device) {
  return snprintf(text, (size_t)room, "Mock %d", device) < 0;
}

int hipDeviceGetPCIBusId(char* text, int room, int device) {
  return snprintf(text, (size_t)room, "%.12s",
                  addresses() + ((size_t)device * sizeof("0000:00:00.0"))) < 0;
}

int hipFree(void* address) {
  pthread_mutex_lock(&lock);
  struct allocation* each = allocations;
  for (; each->shown != (char*)address - MISALIGNMENT; ++each)
    if (each == allocations + MOST - 1) abort();
  munmap(each->shown, each->bytes);
  munmap(each->hidden, each->bytes);
  close(each->file);
  each->shown = NULL;
  return pthread_mutex_unlock(&lock);
}

static void set_count(const char* name, size_t bytes) {
  const int folder = open(getenv("GPUS_MOVE"), O_PATH);
  const int file = openat(folder, name, O_WRONLY | O_TRUNC);
  dprintf(file, "%zu\n", bytes);
  close(file);
  close(folder);
}

int hsa_amd_portable_export_dmabuf(const void* address, size_t bytes, int* descriptor,
                                   uint64_t* offset) {
  if (getenv("GPUS_MOVE")) {
    set_count("mem_info_vram_used", CAPACITY - bytes);
    set_count("mem_info_gtt_used", bytes);
  }
  return export(address, bytes, descriptor, offset);
}

/* ---- CUDA, whose addresses are passed as pointers are ---- */

int cuInit(unsigned flags) { return hipGetDeviceCount(&(int){0}); }
int cuGetErrorName(int code, const char** name) { return *name = hipGetErrorName(code), 0; }
int cuDeviceGetCount(int* count) { return hipGetDeviceCount(count); }
int cuDeviceGet(int* device, int index) { return *device = index, 0; }
int cuDeviceGetName(char* text, int room, int device) {
  return hipDeviceGetName(text, room, device);
}
int cuDeviceGetPCIBusId(char* text, int room, int device) {
  return hipDeviceGetPCIBusId(text, room, device);
}
int cuDevicePrimaryCtxRetain(intptr_t* context, int device) { return *context = device + 1, 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxSetCurrent(intptr_t context) { return current = context, 0; }
int cuCtxSynchronize(void) { return hipDeviceSynchronize(); }
int cuMemGetInfo_v2(size_t* free_bytes, size_t* total) { return hipMemGetInfo(free_bytes, total); }
int cuMemAlloc_v2(void** address, size_t bytes) { return hipMalloc(address, bytes); }
int cuMemAllocHost_v2(void** address, size_t bytes) {
  return allocate(address, bytes, PROT_READ | PROT_WRITE);
}
int cuMemAllocManaged(void** address, size_t bytes, unsigned flags) {
  return cuMemAllocHost_v2(address, bytes);
}
int cuMemFree_v2(void* address) { return hipFree(address); }
int cuMemFreeHost(void* address) { return hipFree(address); }
int cuMemcpyHtoD_v2(void* to, void* from, size_t bytes) { return copy(to, from, bytes, true); }
int cuMemcpyDtoH_v2(void* to, void* from, size_t bytes) { return copy(from, to, bytes, false); }

int cuDriverGetVersion(int* version) {
  return *version = (int)strtol(getenv("GPUS_VERSION") ?: "13000", NULL, 10), 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  enum { DMA_BUF_SUPPORTED = 124 };
  return *value = attribute == DMA_BUF_SUPPORTED && !lacks("dmabuf"), 0;
}

int cuMemGetHandleForAddressRange(void* handle, void* address, size_t bytes, int type,
                                  unsigned long long flags) {
  record("export", (long)flags);
  return type == 1 && current ? export(address, bytes, handle, &(uint64_t){0}) : INVALID;
}
