#pragma once

#include <cstddef>
#include <cstdint>

#include "util/vendor_library.h"

// The part of HIP that we call, and one call of the HSA runtime, which HIP's library links.
namespace perftest::rocm {

using Result = int;

inline constexpr Result out_of_memory = 2;
inline constexpr Result no_device = 100;

struct Api {
  using ErrorName = const char*(Result);
  using Count = Result(int* count);
  using Name = Result(char* text, int room, int device);
  using PciAddress = Result(char* text, int room, int device);
  using Enter = Result(int device);
  using Finish = Result();
  using Room = Result(std::size_t* free, std::size_t* total);
  using Allocate = Result(void**, std::size_t bytes);
  using Free = Result(void*);
  using CopyIn = Result(void* to, const void* from, std::size_t bytes);
  using CopyOut = Result(void* to, void* from, std::size_t bytes);
  using ExportRange = Result(const void*, std::size_t bytes, int* descriptor,
                             std::uint64_t* offset);

  VendorLibrary library;
  ErrorName* error_name = library.need<ErrorName>("hipGetErrorName");
  Count* count = library.need<Count>("hipGetDeviceCount");
  Name* name = library.need<Name>("hipDeviceGetName");
  PciAddress* pci_address = library.need<PciAddress>("hipDeviceGetPCIBusId");
  Enter* enter = library.need<Enter>("hipSetDevice");
  Finish* finish = library.need<Finish>("hipDeviceSynchronize");
  Room* room = library.need<Room>("hipMemGetInfo");
  Allocate* allocate = library.need<Allocate>("hipMalloc");
  Free* free = library.need<Free>("hipFree");
  CopyIn* copy_in = library.need<CopyIn>("hipMemcpyHtoD");
  CopyOut* copy_out = library.need<CopyOut>("hipMemcpyDtoH");
  ExportRange* export_range = library.find<ExportRange>("hsa_amd_portable_export_dmabuf");
};

}  // namespace perftest::rocm
