// Uses HSA without HIP. Twice over, it starts the runtime, copies to a GPU, and shuts it down.

#include <assert.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

// Of the CPU, and of a GPU.
static hsa_agent_t agents[2];

static hsa_status_t note_agent(hsa_agent_t agent, void*) {
    hsa_device_type_t type;
    hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    agents[type == HSA_DEVICE_TYPE_GPU] = agent;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t take_first_pool(hsa_amd_memory_pool_t pool, void* first) {
    *(hsa_amd_memory_pool_t*)first = pool;
    return HSA_STATUS_INFO_BREAK;
}

static void* allocate(hsa_agent_t agent, size_t bytes) {
    hsa_amd_memory_pool_t pool;
    void* memory;
    hsa_amd_agent_iterate_memory_pools(agent, take_first_pool, &pool);
    assert(hsa_amd_memory_pool_allocate(pool, bytes, 0, &memory) == HSA_STATUS_SUCCESS);
    assert(hsa_amd_agents_allow_access(1, &agents[1], NULL, memory) == HSA_STATUS_SUCCESS);
    return memory;
}

int main(void) {
    for (size_t bytes = 1 << 20; bytes <= 2 << 20; bytes *= 2) {
        assert(hsa_init() == HSA_STATUS_SUCCESS);
        hsa_iterate_agents(note_agent, NULL);
        void *from = allocate(agents[0], bytes), *to = allocate(agents[1], bytes);
        hsa_signal_t done;
        hsa_signal_create(1, 0, NULL, &done);
        assert(hsa_amd_memory_async_copy(to, agents[1], from, agents[0], bytes, 0, NULL, done) == HSA_STATUS_SUCCESS);
        while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
        hsa_signal_destroy(done);
        assert(hsa_shut_down() == HSA_STATUS_SUCCESS);
    }
}
