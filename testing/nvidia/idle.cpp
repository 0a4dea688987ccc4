// A CUPTI client that is loaded and enables nothing. CUDA_INJECTION64_PATH loads it.

#include <cupti.h>

extern "C" int InitializeInjection() {
    CUpti_SubscriberHandle subscriber;
    auto callback = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
    auto give = [](uint8_t** buffer, size_t*, size_t*) { *buffer = nullptr; };
    auto take = [](CUcontext, uint32_t, uint8_t*, size_t, size_t) {};
    cuptiSubscribe(&subscriber, callback, nullptr);
    cuptiActivityRegisterCallbacks(give, take);
    return 1;
}
