// schema UUID GUID [FOLDER]
//
// Prints rocpd's whole schema, or the name of the status that prevents that. It is C++ too.

#include <assert.h>
#include <rocprofiler-sdk-rocpd/rocpd.h>
#include <stdio.h>
#include <string.h>

#define SQLITE3 ROCPD_SQL_ENGINE_SQLITE3
#define TABLES ROCPD_SQL_SCHEMA_ROCPD_TABLES
#define KEPT ROCPD_SQL_OPTIONS_PERSIST_STRINGS
#define KEYS ROCPD_SQL_OPTIONS_SQLITE3_PRAGMA_FOREIGN_KEYS

typedef rocpd_sql_schema_jinja_variables_t Variables;

static void keep(rocpd_sql_engine_t engine, rocpd_sql_schema_kind_t, rocpd_sql_options_t options,
                 const Variables*, const char* path, const char* sql, void* place) {
    assert(engine == SQLITE3 && options & KEPT && strstr(path, ".sql"));
    *(const char**)place = sql;
}

static rocpd_status_t load(rocpd_sql_engine_t engine, rocpd_sql_schema_kind_t kind,
                           const Variables* variables, const char** sql) {
    return rocpd_sql_load_schema(engine, kind, KEPT, variables, keep, NULL, 3, sql);
}

static void check_the_rest(void) {
    const char* sql = NULL;
    Variables unsized = {0, "", ""}, partial = {sizeof partial, "", NULL};
    assert(load(ROCPD_SQL_ENGINE_LAST, TABLES, NULL, &sql) == ROCPD_STATUS_ERROR_SQL_INVALID_ENGINE);
    assert(load(SQLITE3, ROCPD_SQL_SCHEMA_NONE, NULL, &sql) == ROCPD_STATUS_ERROR_SQL_INVALID_SCHEMA_KIND);
    assert(load(SQLITE3, ROCPD_SQL_SCHEMA_LAST, NULL, &sql) == ROCPD_STATUS_ERROR_SQL_INVALID_SCHEMA_KIND);
    assert(load(SQLITE3, TABLES, &unsized, &sql) == ROCPD_STATUS_ERROR_INVALID_ARGUMENT);
    assert(rocpd_sql_load_schema(SQLITE3, TABLES, KEPT, NULL, NULL, NULL, 0, NULL) == ROCPD_STATUS_ERROR_INVALID_ARGUMENT);
    assert(!sql);
    assert(!load(SQLITE3, TABLES, NULL, &sql) && strstr(sql, "{{uuid}}") && !strstr(sql, "PRAGMA"));
    assert(!load(SQLITE3, TABLES, &partial, &sql) && strstr(sql, "\"rocpd_string\"") && strstr(sql, "{{guid}}"));

    rocpd_version_triplet_t version;
    uint32_t minor;
    assert(!rocpd_get_version_triplet(&version) && !rocpd_get_version(NULL, &minor, NULL));
    assert(version.major == ROCPD_VERSION_MAJOR && minor == ROCPD_VERSION_MINOR && version.patch == ROCPD_VERSION_PATCH);
    assert(rocpd_get_version_triplet(NULL) == ROCPD_STATUS_ERROR_INVALID_ARGUMENT);
    assert(rocpd_get_status_string(ROCPD_STATUS_ERROR_SQL_SCHEMA_PERMISSION_DENIED));
    assert(!rocpd_get_status_name(ROCPD_STATUS_LAST) && !rocpd_get_status_string(ROCPD_STATUS_LAST));
}

int main(int argc, char** argv) {
    Variables variables = {sizeof variables, argv[1], argv[2]};
    const char *parts[ROCPD_SQL_SCHEMA_LAST], *hints[] = {NULL, argc > 3 ? argv[3] : ""};
    for (int kind = TABLES; kind < ROCPD_SQL_SCHEMA_LAST; kind++) {
        rocpd_status_t status = rocpd_sql_load_schema(
            SQLITE3, (rocpd_sql_schema_kind_t)kind, (rocpd_sql_options_t)(KEPT | KEYS), &variables, keep, hints, 2, &parts[kind]);
        if (status) return puts(rocpd_get_status_name(status)), 1;
    }
    for (int kind = TABLES; kind < ROCPD_SQL_SCHEMA_LAST; kind++) puts(parts[kind]);
    check_the_rest();
}
