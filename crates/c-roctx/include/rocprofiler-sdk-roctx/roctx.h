/* ROCTx: names for moments and stretches of a program, which a profiler shows beside its GPU work.
 *
 * This header is wavetap's, and declares the same interface as ROCm's. Link with
 * -lrocprofiler-sdk-roctx. Any thread may call any function. The results are the same with a
 * profiler and without one, and a string need last only until its call returns. */

#ifndef WAVETAP_ROCTX_H
#define WAVETAP_ROCTX_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint64_t roctx_range_id_t;
typedef uint64_t roctx_thread_id_t;

/* What hsa_agent_t is, and what hipStream_t points to. */
struct hsa_agent_s;
struct ihipStream_t;

/* Names this moment. */
void roctxMarkA(const char* message);

/* Opens a range inside this thread's open ones. Gives how many of those there were. */
int roctxRangePushA(const char* message);

/* Closes this thread's innermost range. Gives what its push gave, or -1 if none is open. */
int roctxRangePop(void);

/* Opens a range that may overlap others, and that any thread may close. Gives its id, never 0. */
roctx_range_id_t roctxRangeStartA(const char* message);
void roctxRangeStop(roctx_range_id_t id);

#define roctxMark(message) roctxMarkA(message)
#define roctxRangePush(message) roctxRangePushA(message)
#define roctxRangeStart(message) roctxRangeStartA(message)

/* The rest give 0 if they succeed. */

/* Stores this thread's id, as the system has it. */
int roctxGetThreadId(roctx_thread_id_t* tid);

/* Stop and restart the recording of a thread, or of every thread if tid is 0. */
int roctxProfilerPause(roctx_thread_id_t tid);
int roctxProfilerResume(roctx_thread_id_t tid);

/* Say what a profiler should call this thread, an agent, a device or a stream. */
int roctxNameOsThread(const char* name);
int roctxNameHsaAgent(const char* name, const struct hsa_agent_s* agent);
int roctxNameHipDevice(const char* name, int device_id);
int roctxNameHipStream(const char* name, const struct ihipStream_t* stream);

#ifdef __cplusplus
}
#endif

#endif
