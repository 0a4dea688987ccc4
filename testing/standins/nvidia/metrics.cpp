// The stand-in for libcupti and the runtime, with PM sampling of a GPU that is equally busy throughout.
//
// A sampler takes 200 ms to enable, and each sample fills 32 KiB of its buffer. Once that has
// overflowed, the sampler gives only errors. STANDIN_EVALUATION is the microseconds that the
// values of a sample take, and STANDIN_BUSY_SAMPLES is after how many of a sampler's the GPU idles.

#include "runtime.cpp"

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

#include <chrono>

namespace {

const std::map<std::string, double> VALUES{{"sm__cycles_active.avg.pct_of_peak_sustained_elapsed", 80},
                                           {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", 10},
                                           {"dram__bytes_read.sum.per_second", 2e11},
                                           {"dram__bytes_write.sum.per_second", 1e11}};

struct Sampler {
    bool is_enabled;
    uint64_t interval, room, most_decoded;
    // The start of the image's first sample, and how many it has.
    uint64_t first, decoded;
    uint32_t evaluated;
} sampler;

uint64_t gpu_time() { return std::chrono::steady_clock::now().time_since_epoch().count() + 123'456'789'000; }

}  // namespace

#define HOST(name) CUptiResult cuptiProfilerHost##name([[maybe_unused]] CUpti_Profiler_Host_##name##_Params* p)
#define PM(name) CUptiResult cuptiPmSampling##name([[maybe_unused]] CUpti_PmSampling_##name##_Params* p)

CUptiResult cuptiGetTimestamp(uint64_t* time) { return *time = gpu_time(), CUPTI_SUCCESS; }
CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params*) { return CUPTI_SUCCESS; }
CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* p) { return p->pChipName = "GH100", CUPTI_SUCCESS; }

HOST(Initialize) { return p->pHostObject = reinterpret_cast<CUpti_Profiler_Host_Object*>(&sampler), CUPTI_SUCCESS; }
HOST(Deinitialize) { return CUPTI_SUCCESS; }
HOST(ConfigAddMetrics) { return CUPTI_SUCCESS; }
HOST(GetConfigImageSize) { return p->configImageSize = 8, CUPTI_SUCCESS; }
HOST(GetConfigImage) { return CUPTI_SUCCESS; }

HOST(EvaluateToGpuValues) {
    for (uint64_t until = gpu_time() + 1000 * setting("STANDIN_EVALUATION", 0); gpu_time() < until;) {}
    bool is_busy = sampler.evaluated++ < setting("STANDIN_BUSY_SAMPLES", UINT32_MAX);
    for (size_t at = 0; at < p->numMetrics; at++) p->pMetricValues[at] = is_busy * VALUES.at(p->ppMetricNames[at]);
    return CUPTI_SUCCESS;
}

PM(Enable) {
    if (std::exchange(sampler.is_enabled, true)) return CUPTI_ERROR_INVALID_OPERATION;
    usleep(200'000);
    return p->pPmSamplingObject = reinterpret_cast<CUpti_PmSampling_Object*>(&sampler), CUPTI_SUCCESS;
}

PM(GetCounterAvailability) { return p->counterAvailabilityImageSize = 8, CUPTI_SUCCESS; }
PM(SetConfig) { return sampler.interval = p->samplingInterval, sampler.room = p->hardwareBufferSize >> 15, CUPTI_SUCCESS; }
PM(GetCounterDataSize) { return sampler.most_decoded = p->maxSamples, p->counterDataSize = 8, CUPTI_SUCCESS; }
PM(Start) { return sampler.first = gpu_time(), CUPTI_SUCCESS; }
PM(Stop) { return CUPTI_SUCCESS; }
PM(Disable) { return sampler = {}, CUPTI_SUCCESS; }
PM(GetCounterDataInfo) { return p->numCompletedSamples = sampler.decoded, CUPTI_SUCCESS; }

PM(DecodeData) {
    uint64_t waiting = (gpu_time() - sampler.first) / sampler.interval;
    if (waiting > sampler.room) return CUPTI_ERROR_OUT_OF_MEMORY;
    sampler.decoded = std::min(waiting, sampler.most_decoded);
    p->decodeStopReason = sampler.decoded < waiting ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                                                    : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(CUpti_PmSampling_CounterDataImage_Initialize_Params*) {
    return sampler.first += std::exchange(sampler.decoded, 0) * sampler.interval, CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params* p) {
    p->startTimestamp = sampler.first + p->sampleIndex * sampler.interval;
    return p->endTimestamp = p->startTimestamp + sampler.interval, CUPTI_SUCCESS;
}
