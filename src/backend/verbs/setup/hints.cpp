#include "backend/verbs/setup/hints.h"

#include <cerrno>

#include "util/error.h"

namespace perftest {

#if HAVE_HINTS

HintedRegistrar::HintedRegistrar(const Device& device, const ProcessingHints& hints) {
  ibv_dmah_init_attr attributes{.comp_mask = IBV_DMAH_INIT_ATTR_MASK_PH, .ph = hints.hint};
  if (hints.cpu) {
    attributes.comp_mask |= IBV_DMAH_INIT_ATTR_MASK_CPU_ID | IBV_DMAH_INIT_ATTR_MASK_TPH_MEM_TYPE;
    attributes.cpu_id = *hints.cpu;
    attributes.tph_mem_type = hints.is_persistent ? IBV_TPH_MEM_TYPE_PM : IBV_TPH_MEM_TYPE_VM;
  }
  errno = EOPNOTSUPP;
  ibv_dmah* handle =
      device.verbs() == nullptr ? nullptr : ibv_alloc_dmah(device.verbs(), &attributes);
  const int code = errno;
  if (handle == nullptr) throw system_failure("--ph cannot run on " + device.identity().name, code);
  handle_ = {handle, ibv_dealloc_dmah};
}

ibv_mr* HintedRegistrar::register_memory(ibv_pd* pd, Memory memory, unsigned access) const {
  ibv_mr_init_attr attributes{.length = memory.bytes,
                              .access = static_cast<int>(access),
                              .comp_mask = IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_DMAH,
                              .addr = memory.data,
                              .dmah = static_cast<ibv_dmah*>(handle_.get())};
  return ibv_reg_mr_ex(pd, &attributes);
}

#endif

}  // namespace perftest
