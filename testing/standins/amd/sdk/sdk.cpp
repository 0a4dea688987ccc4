// Stands in for AMD's rocprofiler-sdk, which no package provides. It is built on the SDK's real
// headers, and gives its clients what really ran on the runtime beneath it.

#include "code.h"
#include "memory.h"

namespace {

// By name. A table that is offered again is left as it is.
using Tables = std::map<std::string, void*>;

void take_hsa(HsaApiTable& root) {
    core = *root.core_;
    std::memcpy(&amd, root.amd_ext_, std::min<size_t>(sizeof amd, root.amd_ext_->version.minor_id));
    root.core_->hsa_executable_freeze_fn = freeze;
    root.core_->hsa_queue_create_fn = create_queue;
    root.core_->hsa_queue_destroy_fn = destroy_queue;
    root.core_->hsa_queue_add_write_index_screlease_fn = reserve;
    root.core_->hsa_signal_store_screlease_fn = ring;
    root.core_->hsa_signal_store_relaxed_fn = ring;
    void* later = minor_version() >= 2 ? dlsym(RTLD_DEFAULT, "later_queue_create") : nullptr;
    if (later) *static_cast<decltype(create_queue)**>(later) = create_queue;
    trace_copies(*root.amd_ext_);
    trace_allocations(*root.amd_ext_);
    trace_scratch(*root.tools_);
    trace_hsa_calls(*root.amd_ext_);
}

}  // namespace

extern "C" int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t, void** tables, uint64_t) {
    if (!is_initialized) initialize(nullptr);
    if (!lasting<Tables>().emplace(name, *tables).second) return 0;
    if (name == std::string("hsa")) take_hsa(*static_cast<HsaApiTable*>(*tables));
    if (name == std::string("hip")) trace_hip_calls(*static_cast<HipDispatchTable*>(*tables));
    return 0;
}

EXPORT rocprofiler_force_configure(rocprofiler_configure_func_t configure) {
    if (is_initialized && minor_version() < 3) return LOCKED;
    Dl_info self;
    dladdr(&is_initialized, &self);
    setenv("ROCPROFILER_REGISTER_LIBRARY", self.dli_fname, 1);
    is_initialized ? start_clients({configure}) : initialize(configure);
    // rocprofiler-register is then made to offer every table again, to whoever it finds first.
    auto offer = reinterpret_cast<decltype(rocprofiler_set_api_table)*>(
        dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table"));
    for (auto [name, table] : lasting<Tables>()) offer(name.c_str(), 0, 0, &table, 1);
    return OK;
}
