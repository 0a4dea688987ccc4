// Names a marker in each of the ways that NVTX has, and checks the depths that come back.

#define _GNU_SOURCE
#include <assert.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

static nvtxEventAttributes_t attributes;

static const nvtxEventAttributes_t* with(int type, const void* message) {
    attributes.version = NVTX_VERSION;
    attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    attributes.messageType = type;
    attributes.message.ascii = message;
    return &attributes;
}

#define NARROW(text) with(NVTX_MESSAGE_TYPE_ASCII, text)
#define WIDE(text) with(NVTX_MESSAGE_TYPE_UNICODE, text)
#define REGISTERED(handle) with(NVTX_MESSAGE_TYPE_REGISTERED, handle)

int main(void) {
    nvtxNameOsThreadW(gettid(), L"häupt");
    assert(nvtxRangePop() < 0);
    assert(nvtxRangePushA("push A") == 0);
    assert(nvtxRangePushW(L"push W 波 🌊") == 1);
    assert(nvtxRangePushEx(NARROW("push Ex")) == 2);
    nvtxMarkA("mark A");
    nvtxMarkW(L"mark W");
    nvtxMarkEx(WIDE(L"mark Ex"));
    assert(nvtxRangePop() == 2 && nvtxRangePop() == 1);
    nvtxRangeEnd(nvtxRangeStartA("start A"));
    nvtxRangeEnd(nvtxRangeStartW(L"start W"));
    nvtxRangeEnd(nvtxRangeStartEx(REGISTERED(nvtxDomainRegisterStringA(NULL, "start Ex"))));

    // Each domain has a stack of its own, so these two ranges may cross.
    nvtxDomainHandle_t nccl = nvtxDomainCreateA("NCCL"), wide = nvtxDomainCreateW(L"wïde");
    assert(nccl == nvtxDomainCreateA("NCCL") && nccl != wide);
    assert(nvtxDomainRangePushEx(nccl, REGISTERED(nvtxDomainRegisterStringW(nccl, L"reduce"))) == 0);
    assert(nvtxRangePop() == 0);
    assert(nvtxDomainRangePop(nccl) == 0);
    nvtxDomainMarkEx(wide, NARROW("domain mark"));
    nvtxDomainRangeEnd(wide, nvtxDomainRangeStartEx(wide, with(NVTX_MESSAGE_UNKNOWN, NULL)));
    nvtxDomainDestroy(wide);
}
