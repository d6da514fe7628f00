#pragma once

#include <cstddef>
#include <cstdint>

#include "util/vendor_library.h"

// The part of OpenCL 2.0 that we call.
namespace perftest::opencl {

using Result = int;
using Object = void*;
using Bits = std::uint64_t;
using Notify = void(const char*, const void*, std::size_t, void*);

inline constexpr Bits any_device = 0xffffffff;
inline constexpr unsigned largest_allocation = 0x1010;
inline constexpr unsigned device_name = 0x102b;
inline constexpr unsigned sharing = 0x1053;
inline constexpr unsigned pci_place = 0x410f;
inline constexpr Bits shares_fine_buffers = 2;
inline constexpr Bits shares_all_memory = 4;
inline constexpr Bits read_and_write = 1;
inline constexpr Bits fine_grained = 1024;

struct Api {
  using Platforms = Result(unsigned room, Object* platforms, unsigned* count);
  using Devices = Result(Object platform, Bits type, unsigned room, Object* devices,
                         unsigned* count);
  using DeviceInfo = Result(Object device, unsigned name, std::size_t room, void* value,
                            std::size_t* bytes);
  using CreateContext = Object(const std::intptr_t* properties, unsigned count,
                               const Object* devices, Notify*, void* argument, Result*);
  using CreateQueue = Object(Object context, Object device, const Bits* properties, Result*);
  using ReleaseContext = Result(Object);
  using ReleaseQueue = Result(Object);
  using Allocate = void*(Object context, Bits flags, std::size_t bytes, unsigned alignment);
  using Free = void(Object context, void*);
  using Copy = Result(Object queue, unsigned blocks, void* to, const void* from, std::size_t bytes,
                      unsigned awaited_count, const Object* awaited, Object* event);

  VendorLibrary library;
  Platforms* platforms = library.need<Platforms>("clGetPlatformIDs");
  Devices* devices = library.need<Devices>("clGetDeviceIDs");
  DeviceInfo* device_info = library.need<DeviceInfo>("clGetDeviceInfo");
  CreateContext* create_context = library.need<CreateContext>("clCreateContext");
  CreateQueue* create_queue = library.need<CreateQueue>("clCreateCommandQueueWithProperties");
  ReleaseContext* release_context = library.need<ReleaseContext>("clReleaseContext");
  ReleaseQueue* release_queue = library.need<ReleaseQueue>("clReleaseCommandQueue");
  Allocate* allocate = library.need<Allocate>("clSVMAlloc");
  Free* free = library.need<Free>("clSVMFree");
  Copy* copy = library.need<Copy>("clEnqueueSVMMemcpy");
};

}  // namespace perftest::opencl
