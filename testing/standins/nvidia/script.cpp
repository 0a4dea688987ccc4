// script COMMAND...
//
// A CUDA program on runtime.cpp, which does as its arguments say. "serve" has it say "ready", and then
// answer each line of commands on its standard input. A command may end in ":ARGUMENT".

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

#include "../../workloads/lives/life.h"
#include "runtime.h"

namespace {

using Text = const std::string&;

void obey(Text command);

cudaStream_t stream;
std::atomic<int> rivals_kernels;
std::string answer;
std::vector<std::thread> threads;
auto& at_exit = *new std::vector<std::string>;

void launch(Text name) { cudaLaunchKernel(name.c_str(), 1, 1, nullptr, 0, stream); }

// As torch.profiler: it subscribes once and for good, and registers for records at each start. With
// "unsubscribed", it takes only the records.
void start_rival(Text how) {
    static CUpti_SubscriberHandle handle;
    if (!handle && how != "unsubscribed") assert(cuptiSubscribe(&handle, [](void*, CUpti_CallbackDomain, uint32_t, const void*) {}, nullptr) == 0);
    auto give = [](uint8_t** buffer, size_t* bytes, size_t*) { *buffer = new uint8_t[*bytes = 1 << 20]; };
    auto take = [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t filled) {
        for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, filled, &record) == 0;) rivals_kernels++;
        delete[] buffer;
    };
    assert(cuptiActivityRegisterCallbacks(give, take) == 0);
    assert(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == 0);
}

void stop_rival(Text) {
    cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    answer = std::to_string(rivals_kernels.exchange(0));
}

void obey_all(Text commands, char separator) {
    std::istringstream all(commands);
    for (std::string command; std::getline(all, command, separator);) obey(command);
}

void serve(Text) {
    std::cout << "ready" << std::endl;
    for (std::string line; std::getline(std::cin, line); std::cout << answer << std::endl) answer = "done", obey_all(line, ' ');
    std::cout << "right" << std::endl;
}

// Its argument is commands with commas between them.
void obey_at_exit(Text commands) {
    at_exit.push_back(commands);
    std::atexit([] { obey_all(at_exit.back(), ','), at_exit.pop_back(); });
}

void repeat_on_thread(Text commands) {
    std::thread([=] { for (;; usleep(1000)) obey_all(commands, ','); }).detach();
}

void obey_on_thread(Text commands) {
    threads.emplace_back([=] { obey_all(commands, ','); });
}

// Its argument is NAME[/MILLIS[/ENTRY_MILLIS]].
void call_driver(Text call) {
    char name[64];
    int millis = 0, entry_millis = 0;
    std::sscanf(call.c_str(), "%63[^/]/%d/%d", name, &millis, &entry_millis);
    standin_call_driver(name, millis, entry_millis);
}

// Of the whole process, by ROCTx.
void pause_or_resume(const char* function) {
    reinterpret_cast<int (*)(uint64_t)>(dlsym(RTLD_DEFAULT, function))(0);
}

void tell_state(Text) {
    int state[3];
    standin_state(state);
    answer = std::to_string(state[0]) + " finalised, " + std::to_string(state[1]) + " subscribed, " + std::to_string(state[2]) + " enabled";
}

void limit_descriptors(Text count) {
    rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::stoul(count);
    assert(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

// The child goes on in the parent's place, and answers with its pid.
void go_on_in_child(Text) {
    if (int status; fork() > 0) wait(&status), _exit(status != 0);
    answer = std::to_string(getpid());
}

void obey(Text command) {
    static auto& commands = *new std::map<std::string, std::function<void(Text)>>{
        {"init", [](Text) { standin_initialise(), standin_make_context(); }},
        {"init-driver", [](Text) { standin_initialise(); }},
        {"context", [](Text) { standin_make_context(); }},
        {"again", [](Text) { standin_repeat_call(); }},
        {"stream", [](Text id) { stream = cudaStream_t(std::stoul(id)); }},
        {"launch", launch},
        {"malloc", [](Text power) { cudaMalloc(nullptr, 1ul << std::stoi(power)); }},
        {"sync", [](Text) { cudaDeviceSynchronize(); }},
        {"wait", [](Text) { cudaStreamSynchronize(stream); }},
        {"query", [](Text) { cudaStreamQuery(stream); }},
        {"instantiate", [](Text) { cudaGraphInstantiateWithFlags(nullptr, nullptr, 0); }},
        {"replay", [](Text) { cudaGraphLaunch(nullptr, stream); }},
        {"flushed", [](Text) { standin_await_flush(); }},
        {"withhold", [](Text) { standin_withhold_times(); }},
        {"fault", [](Text code) { standin_fault(cudaError_t(std::stoi(code))); }},
        {"fatal", [](Text message) { standin_fatal_error(CUPTI_ERROR_OUT_OF_MEMORY, message.c_str()); }},
        {"shut-down", [](Text) { standin_shut_down(); }},
        {"sleep", [](Text millis) { usleep(1000 * std::stoi(millis)); }},
        {"descriptors", limit_descriptors},
        {"start-rival", start_rival},
        {"stop-rival", stop_rival},
        {"at-exit", obey_at_exit},
        {"repeat", repeat_on_thread},
        {"thread", obey_on_thread},
        {"driver", call_driver},
        {"profiler", [](Text how) { standin_switch_profiler(how == "start"); }},
        {"pause", [](Text) { pause_or_resume("roctxProfilerPause"); }},
        {"resume", [](Text) { pause_or_resume("roctxProfilerResume"); }},
        {"fork", go_on_in_child},
        {"state", tell_state},
        {"callbacks", [](Text) { std::cout << standin_count_callbacks() << std::endl; }},
        {"serve", serve},
        {"assert", [](Text) { assert(!"all is well"); }},
        {"end", [](Text how) { end(how.c_str()); }},
    };
    size_t colon = command.find(':');
    commands.at(command.substr(0, colon))(colon == command.npos ? "" : command.substr(colon + 1));
}

}  // namespace

int main(int argc, char** argv) {
    for (int at = 1; at < argc; at++) obey(argv[at]);
    for (std::thread& thread : threads) thread.join();
}
