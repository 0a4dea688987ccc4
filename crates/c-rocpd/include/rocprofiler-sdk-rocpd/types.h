/* The types that all of rocpd's C interface uses. This header is wavetap's. */

#ifndef WAVETAP_ROCPD_TYPES_H
#define WAVETAP_ROCPD_TYPES_H

#include <stdint.h>

/* rocpd_get_status_string says what each means. */
typedef enum rocpd_status_t {
    ROCPD_STATUS_SUCCESS = 0,
    ROCPD_STATUS_ERROR = 1,
    ROCPD_STATUS_ERROR_INVALID_ARGUMENT = 2,
    ROCPD_STATUS_ERROR_SQL_ERROR = 3,
    ROCPD_STATUS_ERROR_SQL_INVALID_ENGINE = 4,
    ROCPD_STATUS_ERROR_SQL_INVALID_SCHEMA_KIND = 5,
    ROCPD_STATUS_ERROR_SQL_SCHEMA_NOT_FOUND = 6,
    ROCPD_STATUS_ERROR_SQL_SCHEMA_PERMISSION_DENIED = 7,
    ROCPD_STATUS_LAST
} rocpd_status_t;

typedef struct rocpd_version_triplet_t {
    uint32_t major, minor, patch;
} rocpd_version_triplet_t;

#endif
