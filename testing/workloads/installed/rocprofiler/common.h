#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// These are in work.hip.
void launch(int gpu, int width);
void launch_on_streams(int count);
void finish(void);
void query(void);
void upload(void);

static inline const char* cause(int status) {
#if ROCPROFILER_VERSION_MAJOR == 8
    const char* text = "";
    return status && rocprofiler_error_string(&text) == HSA_STATUS_SUCCESS ? text : "";
#else
    return rocprofiler_error_str(status);
#endif
}

// Ends the program unless the call gives that status.
#define EXPECT(wanted, call)                                                                          \
    do {                                                                                              \
        int got = (call);                                                                             \
        if (got != (int)(wanted)) {                                                                   \
            fprintf(stderr, "%s:%d: %s gave %#x: %s\n", __FILE__, __LINE__, #call, got, cause(got)); \
            exit(1);                                                                                  \
        }                                                                                             \
    } while (0)
#define OK(call) EXPECT(0, call)
#define TRUE(claim) EXPECT(1, !!(claim))

#if ROCPROFILER_VERSION_MAJOR == 8
static hsa_agent_t cpu, gpus[8];
static int gpu_count;

static inline hsa_status_t note_agent(hsa_agent_t agent, void* unused) {
    (void)unused;
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    *(type == HSA_DEVICE_TYPE_GPU ? &gpus[gpu_count++] : &cpu) = agent;
    return HSA_STATUS_SUCCESS;
}

enum { OWN_QUEUE = ROCPROFILER_MODE_STANDALONE | ROCPROFILER_MODE_CREATEQUEUE | ROCPROFILER_MODE_SINGLEGROUP };
#endif
