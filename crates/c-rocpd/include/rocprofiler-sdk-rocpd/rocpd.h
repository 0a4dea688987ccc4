/* rocpd: the schema of the SQLite databases that hold traces, for programs that write their own.
 *
 * This header is wavetap's, and declares the same interface as that of ROCm 7.0 to 7.2. Link with
 * -lrocprofiler-sdk-rocpd. */

#ifndef WAVETAP_ROCPD_H
#define WAVETAP_ROCPD_H

#include "sql.h"
#include "types.h"

/* Of the interface. The schema's own version is in its table rocpd_metadata. */
#define ROCPD_VERSION_MAJOR 1
#define ROCPD_VERSION_MINOR 1
#define ROCPD_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

/* Those numbers, as the library that is loaded has them. The first skips a null pointer. */
rocpd_status_t rocpd_get_version(uint32_t* major, uint32_t* minor, uint32_t* patch);
rocpd_status_t rocpd_get_version_triplet(rocpd_version_triplet_t* version);

/* A status's name in types.h, and its meaning. Both are null for a number that is no status. */
const char* rocpd_get_status_name(rocpd_status_t status);
const char* rocpd_get_status_string(rocpd_status_t status);

#ifdef __cplusplus
}
#endif

#endif
