// A preloaded library that makes HSA look like that of a later ROCm.
//
// Its AMD table has a later step, and HIP's queues are made without the table's hsa_queue_create, as
// ROCm 10 makes them with hsa_amd_queue_create.

#include "tables.h"

#include <hsa/hsa.h>

// Stands for that function's slot. An SDK that knows this runtime replaces it.
__typeof__(hsa_queue_create) *later_queue_create;

enum { CORE = 2, AMD = 3, QUEUE_CREATE = 2 + 7, STEP = 2 };

hsa_status_t hsa_init(void) {
    if (!later_queue_create) {
        void **root = hsa_root_table();
        later_queue_create = ((void **)root[CORE])[QUEUE_CREATE];
        ((uint32_t *)root[AMD])[STEP] = 0x16;
    }
    __typeof__(hsa_init) *real = function("libhsa-runtime64.so", "hsa_init");
    return real();
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data,
                              uint32_t scratch, uint32_t lds, hsa_queue_t **queue) {
    return later_queue_create(agent, size, type, on_error, data, scratch, lds, queue);
}
