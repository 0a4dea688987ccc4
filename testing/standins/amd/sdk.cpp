// Stands in for the librocprofiler-sdk that PyTorch's ROCm wheels load: a second profiler in the
// process, which claims the runtimes' tables for itself. At exit it says what it saw.

#include <dlfcn.h>
#include <hsa_api_trace.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

struct Dim3 {
    uint32_t x, y, z;
};
using LaunchKernel = int(const void*, Dim3, Dim3, void**, size_t, void*);
// hipLaunchKernel's place in HIP's table, counted in words. The first word is the table's size.
constexpr size_t LAUNCH_KERNEL = 215;

LaunchKernel* saved_launch_kernel;
AmdExtTable saved_extensions;
std::atomic<long> launches, dispatches;

int launch_kernel(const void* kernel, Dim3 grid, Dim3 block, void** arguments, size_t lds,
                  void* stream) {
    launches++;
    return saved_launch_kernel(kernel, grid, block, arguments, lds, stream);
}

void count_packets(const void* packets, uint64_t count, uint64_t, void*,
                   hsa_amd_queue_intercept_packet_writer write) {
    for (uint64_t i = 0; i < count; i++) {
        uint16_t header = static_cast<const hsa_kernel_dispatch_packet_t*>(packets)[i].header;
        dispatches += (header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    }
    write(packets, count);
}

// Like the real SDK's, this never calls the hsa_queue_create that it replaces.
hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                          void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data,
                          uint32_t private_segment, uint32_t group_segment, hsa_queue_t** queue) {
    hsa_status_t status = saved_extensions.hsa_amd_queue_intercept_create_fn(
        agent, size, type, on_error, data, private_segment, group_segment, queue);
    if (status != HSA_STATUS_SUCCESS) return status;
    return saved_extensions.hsa_amd_queue_intercept_register_fn(*queue, count_packets, nullptr);
}

[[gnu::constructor]] void claim_registration() {
    const char* variable = "ROCPROFILER_REGISTER_LIBRARY";
    Dl_info self;
    dladdr(&launches, &self);
    if (const char* other = getenv(variable); other && std::strcmp(other, self.dli_fname) != 0) {
        std::fprintf(stderr, "sdk: %s is already set to %s\n", variable, other);
        std::abort();
    }
    setenv(variable, self.dli_fname, 1);
}

[[gnu::destructor]] void report() {
    std::fprintf(stderr, "sdk: launches=%ld dispatches=%ld\n", launches.load(), dispatches.load());
}

}  // namespace

extern "C" int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t, void** tables,
                                         uint64_t) {
    if (std::strcmp(name, "hip") == 0) {
        auto& entry = static_cast<LaunchKernel**>(tables[0])[LAUNCH_KERNEL];
        saved_launch_kernel = entry;
        entry = launch_kernel;
    } else if (std::strcmp(name, "hsa") == 0) {
        auto* root = static_cast<HsaApiTable*>(tables[0]);
        saved_extensions = *root->amd_ext_;
        root->core_->hsa_queue_create_fn = create_queue;
    }
    return 0;
}
