// What runtime.cpp has beside CUDA's functions. A kernel's address is that of its symbol.
#pragma once

#include <cupti.h>

extern "C" {

// Loads the tool as the driver does.
void standin_initialise();
// Makes the first GPU's primary context.
void standin_make_context();
// A call of the driver's function of that name, which only takes that long. If CUPTI sees it,
// `entry_millis` pass before its first callback.
void standin_call_driver(const char* name, int millis, int entry_millis);
// As cudaProfilerStart or cudaProfilerStop.
void standin_switch_profiler(bool on);
// Reports the thread's last call again, as CUPTI may once it has been switched off inside one.
void standin_repeat_call();
// From now on no kernel's times can be read, as after a fault.
void standin_withhold_times();
// The GPU meets this sticky error, which every later call returns.
void standin_fault(cudaError_t error);
void standin_fatal_error(CUptiResult result, const char* message);
// As the driver's exit handler.
void standin_shut_down();
// Returns once the client has flushed all the records so far.
void standin_await_flush();
// How many are enabled.
int standin_count_callbacks();
// How often CUPTI has been finalised, whether it has a subscriber, and how many kinds are enabled.
void standin_state(int state[3]);
}
