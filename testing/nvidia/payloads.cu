// Launches each kernel in a range that has a payload, and counts them in an NVTX counter.

#include <nvtx3/nvToolsExtCounters.h>

#include <cstddef>

__global__ void work() {}

struct Step {
    int number;
    double rate;
};

int main() {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("app");
    nvtxPayloadSchemaEntry_t entries[] = {{0, NVTX_PAYLOAD_ENTRY_TYPE_INT, "number"}, {0, NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, "rate"}};
    nvtxPayloadSchemaAttr_t schema = {};
    schema.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES;
    schema.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, schema.entries = entries, schema.numEntries = 2;
    uint64_t type = nvtxPayloadSchemaRegister(domain, &schema);
    nvtxCounterAttr_t counter = {sizeof counter, NVTX_PAYLOAD_ENTRY_TYPE_INT64, "launched"};
    uint64_t launched = nvtxCounterRegister(domain, &counter);

    for (int number = 1; number <= 3; number++) {
        Step step = {number, 0.5 * number};
        nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
        attributes.messageType = NVTX_MESSAGE_TYPE_ASCII, attributes.message.ascii = "step";
        nvtxPayloadRangePush(domain, &attributes, type, &step, sizeof step);
        work<<<number, 1>>>();
        nvtxCounterSampleInt64(domain, launched, number);
        nvtxDomainRangePop(domain);
    }
    return cudaDeviceSynchronize();
}
