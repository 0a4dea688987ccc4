// Reports code objects and their kernels as they are loaded. A kernel's id is its address.

#pragma once

#include <hsa_ven_amd_loader.h>

#include "runtime.h"

using CodeObject = rocprofiler_callback_tracing_code_object_load_data_t;

static hsa_status_t report_kernel(hsa_executable_t, hsa_agent_t, hsa_executable_symbol_t symbol,
                                  void* object) {
    auto get = [&](auto attribute, void* out) {
        core.hsa_executable_symbol_get_info_fn(symbol, attribute, out);
    };
    hsa_symbol_kind_t kind;
    get(HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind);
    if (kind != HSA_SYMBOL_KIND_KERNEL) return HSA_STATUS_SUCCESS;
    uint32_t length;
    get(HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length);
    std::string name(length, 0);
    get(HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.data());

    rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t kernel{};
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel.kernel_object);
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, &kernel.kernarg_segment_size);
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &kernel.group_segment_size);
    get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &kernel.private_segment_size);
    kernel.kernel_id = kernel.kernel_object;
    kernel.code_object_id = static_cast<CodeObject*>(object)->code_object_id;
    kernel.kernel_name = name.c_str();
    // It does not read the kernel's descriptor.
    kernel.sgpr_count = 16, kernel.arch_vgpr_count = 8;
    Trace(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER)
        .tell(ROCPROFILER_CALLBACK_PHASE_LOAD, &kernel);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t report_code_object(hsa_executable_t executable, hsa_loaded_code_object_t loaded,
                                       void* loader) {
    static std::atomic<uint64_t> objects;
    auto get = [&](auto attribute, void* out) {
        static_cast<hsa_ven_amd_loader_1_01_pfn_t*>(loader)
            ->hsa_ven_amd_loader_loaded_code_object_get_info(loaded, attribute, out);
    };
    hsa_agent_t agent;
    uint32_t length;
    get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT, &agent);
    get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH, &length);
    std::string uri(length, 0);
    get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI, uri.data());

    CodeObject object{};
    get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE, &object.load_base);
    get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE, &object.load_size);
    object.code_object_id = ++objects;
    object.agent_id = id_of(agent);
    object.uri = uri.c_str();
    Trace(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, ROCPROFILER_CODE_OBJECT_LOAD)
        .tell(ROCPROFILER_CALLBACK_PHASE_LOAD, &object);
    return core.hsa_executable_iterate_agent_symbols_fn(executable, agent, report_kernel, &object);
}

static hsa_status_t freeze(hsa_executable_t executable, const char* options) {
    if (auto status = core.hsa_executable_freeze_fn(executable, options)) return status;
    hsa_ven_amd_loader_1_01_pfn_t loader;
    core.hsa_system_get_major_extension_table_fn(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader);
    return loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects(
        executable, report_code_object, &loader);
}
