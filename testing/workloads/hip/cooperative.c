// Uses HSA without HIP. Three times over, it asks twice for a GPU's cooperative queue, gives it back
// once, has it run a barrier, and gives it back again.

#include <assert.h>
#include <hsa/hsa.h>

static hsa_status_t take_gpu(hsa_agent_t agent, void* gpu) {
    hsa_device_type_t type;
    hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    if (type == HSA_DEVICE_TYPE_GPU) *(hsa_agent_t*)gpu = agent;
    return HSA_STATUS_SUCCESS;
}

static void run_barrier(hsa_queue_t* queue) {
    hsa_signal_t done;
    hsa_signal_create(1, 0, NULL, &done);
    uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
    hsa_barrier_and_packet_t* slot = (hsa_barrier_and_packet_t*)queue->base_address + index % queue->size;
    *slot = (hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_INVALID, .completion_signal = done};
    __atomic_store_n(&slot->header, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
    while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
    hsa_signal_destroy(done);
}

int main(void) {
    hsa_agent_t gpu;
    assert(hsa_init() == HSA_STATUS_SUCCESS);
    hsa_iterate_agents(take_gpu, &gpu);
    for (int round = 0; round < 3; round++) {
        hsa_queue_t* queues[2];
        for (int i = 0; i < 2; i++) {
            assert(!hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &queues[i]));
        }
        assert(queues[0] == queues[1]);
        assert(hsa_queue_destroy(queues[0]) == HSA_STATUS_SUCCESS);
        run_barrier(queues[1]);
        assert(hsa_queue_destroy(queues[1]) == HSA_STATUS_SUCCESS);
    }
    assert(hsa_shut_down() == HSA_STATUS_SUCCESS);
}
