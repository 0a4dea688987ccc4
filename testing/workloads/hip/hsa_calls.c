// Calls each of HSA's four APIs, one from inside a callback, and prints the name of every call.

#include <assert.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ext_finalize.h>
#include <hsa/hsa_ext_image.h>
#include <stdio.h>

#define CALL(function, ...) (puts(#function), function(__VA_ARGS__))

static hsa_status_t find_gpu(hsa_agent_t agent, void* gpu) {
    hsa_device_type_t type;
    CALL(hsa_agent_get_info, agent, HSA_AGENT_INFO_DEVICE, &type);
    *(hsa_agent_t*)gpu = agent;
    return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

int main(void) {
    assert(hsa_init() == HSA_STATUS_SUCCESS);
    hsa_agent_t gpu;
    assert(CALL(hsa_iterate_agents, find_gpu, &gpu) == HSA_STATUS_INFO_BREAK);

    hsa_queue_t* queue;
    assert(!CALL(hsa_queue_create, gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, -1, -1, &queue));
    assert(!CALL(hsa_queue_destroy, queue));

    hsa_signal_t signal;
    assert(!CALL(hsa_amd_signal_create, 1l << 40, 0, NULL, 0, &signal));
    assert(CALL(hsa_signal_load_relaxed, signal) == 1l << 40);
    CALL(hsa_signal_destroy, signal);

    CALL(hsa_ext_image_get_capability, gpu, HSA_EXT_IMAGE_GEOMETRY_2D, NULL, NULL);
    hsa_ext_control_directives_t directives = {0};
    CALL(hsa_ext_program_finalize, (hsa_ext_program_t){0}, (hsa_isa_t){0}, 0, directives, "", 0, NULL);
}
