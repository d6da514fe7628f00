#pragma once

#include <cstddef>

#include "util/vendor_library.h"

// The part of CUDA's driver interface that we call. Where cuda.h renames a call, the symbol has the
// later name.
namespace perftest::cuda {

using Result = int;
using Address = unsigned long long;
using Context = void*;

inline constexpr Result out_of_memory = 2;
inline constexpr Result no_device = 100;
inline constexpr int is_integrated = 18;
inline constexpr int supports_dma_buf = 124;
inline constexpr unsigned attach_globally = 1;
inline constexpr int dma_buf_handle = 1;
inline constexpr unsigned long long map_through_pcie = 1;

struct Api {
  using Init = Result(unsigned flags);
  using ErrorName = Result(Result, const char** name);
  using DriverVersion = Result(int* version);
  using Count = Result(int* count);
  using Device = Result(int* device, int index);
  using Name = Result(char* text, int room, int device);
  using PciAddress = Result(char* text, int room, int device);
  using Attribute = Result(int* value, int attribute, int device);
  using Retain = Result(Context* context, int device);
  using Release = Result(int device);
  using Enter = Result(Context);
  using Finish = Result();
  using Room = Result(std::size_t* free, std::size_t* total);
  using Allocate = Result(Address*, std::size_t bytes);
  using AllocateManaged = Result(Address*, std::size_t bytes, unsigned flags);
  using AllocatePinned = Result(void**, std::size_t bytes);
  using Free = Result(Address);
  using FreePinned = Result(void*);
  using CopyIn = Result(Address, const void* from, std::size_t bytes);
  using CopyOut = Result(void* to, Address, std::size_t bytes);
  using ExportRange = Result(void* handle, Address, std::size_t bytes, int type,
                             unsigned long long flags);

  VendorLibrary library;
  Init* init = library.need<Init>("cuInit");
  ErrorName* error_name = library.need<ErrorName>("cuGetErrorName");
  DriverVersion* driver_version = library.need<DriverVersion>("cuDriverGetVersion");
  Count* count = library.need<Count>("cuDeviceGetCount");
  Device* device = library.need<Device>("cuDeviceGet");
  Name* name = library.need<Name>("cuDeviceGetName");
  PciAddress* pci_address = library.need<PciAddress>("cuDeviceGetPCIBusId");
  Attribute* attribute = library.need<Attribute>("cuDeviceGetAttribute");
  Retain* retain = library.need<Retain>("cuDevicePrimaryCtxRetain");
  Release* release = library.need<Release>("cuDevicePrimaryCtxRelease_v2");
  Enter* enter = library.need<Enter>("cuCtxSetCurrent");
  Finish* finish = library.need<Finish>("cuCtxSynchronize");
  Room* room = library.need<Room>("cuMemGetInfo_v2");
  Allocate* allocate = library.need<Allocate>("cuMemAlloc_v2");
  AllocateManaged* allocate_managed = library.need<AllocateManaged>("cuMemAllocManaged");
  AllocatePinned* allocate_pinned = library.need<AllocatePinned>("cuMemAllocHost_v2");
  Free* free = library.need<Free>("cuMemFree_v2");
  FreePinned* free_pinned = library.need<FreePinned>("cuMemFreeHost");
  CopyIn* copy_in = library.need<CopyIn>("cuMemcpyHtoD_v2");
  CopyOut* copy_out = library.need<CopyOut>("cuMemcpyDtoH_v2");
  ExportRange* export_range = library.find<ExportRange>("cuMemGetHandleForAddressRange");
};

}  // namespace perftest::cuda
