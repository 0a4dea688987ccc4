// The stand-in for libcupti, with its range profiler, its PC sampling and callbacks at launches.
//
// standin_launch() launches the kernels of the records again. A metric's value is then the length of
// its name times the kernel's blocks, and a kernel takes 1000 ns for each block. Each has samples at
// two instructions, whose lines are their offsets. STANDIN_COUNTER_STATUS is what enabling gives.

#define STANDIN_CALLS_BACK
#include "cupti.cpp"

#include <cupti_pcsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <utility>

namespace {

using Kernel = CUpti_ActivityKernel9;

const char* METRICS[] = {"dram__bytes_read", "gpu__time_duration", "smsp__inst_executed"};
const char* SUFFIXES[] = {".avg", ".sum", ".sum.per_second"};
const char* REASONS[] = {"smsp__pcsamp_sample_count", "smsp__pcsamp_warps_issue_stalled_selected",
                         "smsp__pcsamp_warps_issue_stalled_wait", "smsp__pcsamp_warps_issue_stalled_wait_not_issued"};
const char CUBIN[] = "ELF.debug_line";

// They are held back until they have been launched. Nothing that was handed out may then move.
std::vector<Record> take_kernels() {
    auto is_other = [](Record& record) { return record.as()->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL; };
    auto first = std::stable_partition(records.begin(), records.end(), is_other);
    std::vector<Record> kernels(first, records.end());
    records.erase(first, records.end());
    auto is_earlier = [](Record& a, Record& b) { return a.as<Kernel>()->start < b.as<Kernel>()->start; };
    std::sort(kernels.begin(), kernels.end(), is_earlier);
    return kernels;
}

auto& kernels = *new std::vector<Record>(take_kernels());
auto& measured = *new std::vector<Record*>;
bool is_counting, is_sampling;
// The first metric of the first set since the profiler was enabled, which is the one that it counts.
auto& laid_out = *new std::string;

// The kernels from `first` to `last` have one correlation.
void launch(Record* first, Record* last) {
    cuLaunchKernel_params parameters{};
    CUresult result = CUDA_SUCCESS;
    uint64_t scratch = 0;
    CUpti_CallbackData site{CUPTI_API_ENTER, "", &parameters, &result, first->name.c_str(), CUcontext(8), 1, &scratch,
                            first->as<Kernel>()->correlationId};
    uint32_t function = first->as<Kernel>()->graphId ? CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch : CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, function, &site);
    if (is_counting) {
        // As CUPTI 13.5 does, it reports a kernel of its own, with the launch's correlation.
        std::lock_guard guard(mutex);
        records.push_back({first->bytes, "WaitNs"});
    }
    for (Record* kernel = first; kernel != last; kernel++) {
        if (is_counting) kernel->as<Kernel>()->start = kernel->as<Kernel>()->end = 0;
        if (is_counting || is_sampling) measured.push_back(kernel);
        std::lock_guard guard(mutex);
        records.push_back(*kernel);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    site.callbackSite = CUPTI_API_EXIT;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, function, &site);
}

bool is_metric(const std::string& name, bool needs_suffix) {
    size_t dot = name.find('.');
    auto has = [](auto& all, const std::string& one) { return std::count(std::begin(all), std::end(all), one); };
    return has(METRICS, name.substr(0, dot)) && (dot == name.npos ? !needs_suffix : has(SUFFIXES, name.substr(dot)));
}

CUptiResult unless(bool is_good) { return is_good ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER; }
CUptiResult permission() { return CUptiResult(setting("STANDIN_COUNTER_STATUS", CUPTI_SUCCESS)); }

}  // namespace

extern "C" {

void standin_launch() {
    CUpti_ModuleResourceData module{1, sizeof CUBIN, CUBIN};
    CUpti_ResourceData resource{CUcontext(8), {}, &module};
    call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &resource);
    for (Record *first = kernels.data(), *end = first + kernels.size(), *last; first != end; first = last) {
        auto is_other = [=](Record& next) { return next.as<Kernel>()->correlationId != first->as<Kernel>()->correlationId; };
        launch(first, last = std::find_if(first, end, is_other));
    }
}

// Defines a function whose block of parameters is `p`.
#define HOST(name) CUptiResult cuptiProfilerHost##name(CUpti_Profiler_Host_##name##_Params* p)
#define RANGE(name) CUptiResult cuptiRangeProfiler##name(CUpti_RangeProfiler_##name##_Params* p)
#define SAMPLING(name) CUptiResult cuptiPCSampling##name(CUpti_PCSampling##name##Params* p)

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params*) { return CUPTI_SUCCESS; }
CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* p) { return p->pChipName = "GH100", CUPTI_SUCCESS; }

// CUPTI 13.5 writes to the word after the last field of 13.0, whatever size the caller gave.
HOST(Initialize) { return unless(!std::exchange(reinterpret_cast<size_t*>(p)[6], ~0ul) && !std::strcmp(p->pChipName, "GH100")); }
HOST(Deinitialize) { return unless(p); }
HOST(GetBaseMetrics) { return p->ppMetricNames = METRICS, p->numMetrics = p->metricType ? 0 : std::size(METRICS), CUPTI_SUCCESS; }
HOST(GetSubMetrics) { return p->ppSubMetrics = SUFFIXES, p->numOfSubmetrics = std::size(SUFFIXES), CUPTI_SUCCESS; }
HOST(GetConfigImageSize) { return p->configImageSize = 8, CUPTI_SUCCESS; }
HOST(GetConfigImage) { return unless(p->configImageSize == 8); }
HOST(GetNumOfPasses) { return p->numOfPasses = 1, CUPTI_SUCCESS; }

HOST(GetMetricProperties) {
    p->pDescription = "What it counts", p->pDimUnit = "byte";
    return unless(is_metric(p->pMetricName, false));
}

HOST(ConfigAddMetrics) {
    return unless(std::all_of(p->ppMetricNames, p->ppMetricNames + p->numMetrics, [](auto name) { return is_metric(name, true); }));
}

HOST(EvaluateToGpuValues) {
    for (size_t at = 0; at < p->numMetrics; at++) {
        std::string name = p->ppMetricNames[at];
        p->pMetricValues[at] = (name == "gpu__time_duration.sum" ? 1000 : name.size()) * measured[0]->as<Kernel>()->gridX;
    }
    return unless(laid_out == p->ppMetricNames[0]);
}

RANGE(Enable) { return p->pRangeProfilerObject = reinterpret_cast<CUpti_RangeProfiler_Object*>(p->ctx), permission(); }
RANGE(Disable) { return laid_out.clear(), unless(p->pRangeProfilerObject); }
RANGE(SetConfig) { return unless(p->range == CUPTI_AutoRange && p->replayMode == CUPTI_KernelReplay); }
RANGE(Start) { return is_counting = true, unless(p->pRangeProfilerObject); }
RANGE(Stop) { return is_counting = false, unless(p->pRangeProfilerObject); }
RANGE(DecodeData) { return unless(p->pRangeProfilerObject); }
RANGE(GetCounterDataInfo) { return p->numTotalRanges = measured.size(), CUPTI_SUCCESS; }

RANGE(GetCounterDataSize) {
    if (laid_out.empty()) laid_out = p->pMetricNames[0];
    return p->counterDataSize = 8, CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(CUpti_RangeProfiler_CounterDataImage_Initialize_Params*) {
    return measured.clear(), CUPTI_SUCCESS;
}

SAMPLING(Enable) { return p->ctx ? permission() : CUPTI_ERROR_INVALID_CONTEXT; }
SAMPLING(Disable) { return unless(p->ctx); }
SAMPLING(Start) { return is_sampling = true, unless(p->ctx); }
SAMPLING(Stop) { return is_sampling = false, unless(p->ctx); }
SAMPLING(GetNumStallReasons) { return *p->numStallReasons = std::size(REASONS), CUPTI_SUCCESS; }
CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams*) { return CUPTI_SUCCESS; }

SAMPLING(GetStallReasons) {
    for (size_t at = 0; at < p->numStallReasons; at++) std::strcpy(p->stallReasons[p->stallReasonIndex[at] = at], REASONS[at]);
    return CUPTI_SUCCESS;
}

// One kernel at each call. A reason has its number times the kernel's blocks.
SAMPLING(GetData) {
    auto* data = static_cast<CUpti_PCSamplingData*>(p->pcSamplingData);
    data->totalNumPcs = measured.empty() ? 0 : 2;
    for (size_t at = 0; at < data->totalNumPcs; at++) {
        CUpti_PCSamplingPCData& hit = data->pPcData[at];
        hit.cubinCrc = sizeof CUBIN, hit.pcOffset = 16 * (at + 1), hit.functionName = measured.back()->name.data();
        hit.stallReasonCount = std::size(REASONS);
        for (uint32_t n = 0; n < std::size(REASONS); n++) hit.stallReason[n] = {n, n * measured.back()->as<Kernel>()->gridX};
    }
    if (!measured.empty()) measured.pop_back();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* p) { return p->cubinCrc = p->cubinSize, CUPTI_SUCCESS; }

CUptiResult cuptiGetSassToSourceCorrelation(CUpti_GetSassToSourceCorrelationParams* p) {
    p->lineNumber = p->pcOffset, p->dirName = strdup("/source"), p->fileName = strdup("tour.cu");
    return unless(!std::memcmp(p->cubin, CUBIN, sizeof CUBIN));
}

}  // extern "C"
