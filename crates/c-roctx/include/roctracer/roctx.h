/* ROCTx under its older name, for programs that link with -lroctx64. This header is wavetap's. */

#ifndef WAVETAP_ROCTRACER_ROCTX_H
#define WAVETAP_ROCTRACER_ROCTX_H

#include "../rocprofiler-sdk-roctx/roctx.h"

#define ROCTX_VERSION_MAJOR 4
#define ROCTX_VERSION_MINOR 1

#ifdef __cplusplus
extern "C" {
#endif

/* Those two numbers, as the library that is loaded has them. */
uint32_t roctx_version_major(void);
uint32_t roctx_version_minor(void);

#ifdef __cplusplus
}
#endif

#endif
