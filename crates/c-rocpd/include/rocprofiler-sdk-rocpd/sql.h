/* The SQL that makes an empty rocpd database. This header is wavetap's. */

#ifndef WAVETAP_ROCPD_SQL_H
#define WAVETAP_ROCPD_SQL_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum rocpd_sql_engine_t {
    ROCPD_SQL_ENGINE_NONE = 0,
    ROCPD_SQL_ENGINE_SQLITE3 = 1,
    ROCPD_SQL_ENGINE_LAST
} rocpd_sql_engine_t;

/* The parts of the schema, in the order in which to run them. */
typedef enum rocpd_sql_schema_kind_t {
    ROCPD_SQL_SCHEMA_NONE = 0,
    ROCPD_SQL_SCHEMA_ROCPD_TABLES = 1,
    ROCPD_SQL_SCHEMA_ROCPD_INDEXES = 2, /* Has no statements. */
    ROCPD_SQL_SCHEMA_ROCPD_VIEWS = 3,   /* Each table, under its name without the uuid. */
    ROCPD_SQL_SCHEMA_ROCPD_DATA_VIEWS = 4,
    ROCPD_SQL_SCHEMA_ROCPD_SUMMARY_VIEWS = 5,
    ROCPD_SQL_SCHEMA_ROCPD_MARKER_VIEWS = 6, /* Has no statements. */
    ROCPD_SQL_SCHEMA_LAST
} rocpd_sql_schema_kind_t;

/* Bits, which may be combined. */
__extension__ typedef enum rocpd_sql_options_t {
    ROCPD_SQL_OPTIONS_NONE = 0,
    /* The callback's two strings are never freed. Without this, they last until it returns. */
    ROCPD_SQL_OPTIONS_PERSIST_STRINGS = 1,
    /* The text starts by having SQLite enforce foreign keys. */
    ROCPD_SQL_OPTIONS_SQLITE3_PRAGMA_FOREIGN_KEYS = 2,
    ROCPD_SQL_OPTIONS_LAST = 0xFFFFFFFF
} rocpd_sql_options_t;

/* Values for {{uuid}} and {{guid}}. A null one leaves its placeholder, and one with a quote in it is
 * an invalid argument. */
typedef struct rocpd_sql_schema_jinja_variables_t {
    uint64_t size;    /* Set this to the struct's size. */
    const char* uuid; /* Ends the tables' names: "a-b" gives rocpd_string_a_b, and "" rocpd_string. */
    const char* guid; /* The default of every guid column. */
} rocpd_sql_schema_jinja_variables_t;

/* Is given the call's arguments, the file that was read, and the SQL. */
typedef void (*rocpd_sql_load_schema_cb_t)(
    rocpd_sql_engine_t engine, rocpd_sql_schema_kind_t kind, rocpd_sql_options_t options,
    const rocpd_sql_schema_jinja_variables_t* variables, const char* path, const char* sql,
    void* user_data);

/* Hands one part of the schema to the callback, which is called only if this succeeds.
 *
 * The part's file is looked for in the folders that hints names, then in those of ROCPD_SCHEMA_PATH,
 * then in the share/rocprofiler-sdk-rocpd that was installed with the library. variables and hints
 * may be null. */
rocpd_status_t rocpd_sql_load_schema(
    rocpd_sql_engine_t engine, rocpd_sql_schema_kind_t kind, rocpd_sql_options_t options,
    const rocpd_sql_schema_jinja_variables_t* variables, rocpd_sql_load_schema_cb_t callback,
    const char** hints, uint64_t hint_count, void* user_data);

#ifdef __cplusplus
}
#endif

#endif
