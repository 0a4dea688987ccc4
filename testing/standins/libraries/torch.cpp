// Stands in for libtorch_cpu: it reports operators to callbacks as PyTorch 2.10 does.

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

namespace at {

enum Scope { Operator, Node };

struct RecordFunction {
    RecordFunction(Scope scope, const char* text, uint64_t maker = 0, int64_t node = -1);
    ~RecordFunction();
    const char* name() const;
    static uint64_t currentThreadId();

    std::array<uint64_t, 44> words{};
    Scope scope;
    const char* text;
};

struct RecordFunctionCallback {
    std::unique_ptr<int> (*start)(const RecordFunction&);
    void (*end)(const RecordFunction&, int*);
    double probability;
    std::array<bool, 13> wanted;
};

static std::vector<RecordFunctionCallback> callbacks;
static thread_local uint64_t next_node;

uint64_t addGlobalCallback(RecordFunctionCallback callback) {
    callbacks.push_back(callback);
    return callbacks.size();
}

namespace sequence_number {
uint64_t peek() { return next_node; }
}

uint64_t RecordFunction::currentThreadId() {
    static std::atomic<uint64_t> threads;
    thread_local uint64_t id = ++threads;
    return id;
}

const char* RecordFunction::name() const { return text; }

RecordFunction::RecordFunction(Scope scope, const char* text, uint64_t maker, int64_t node)
    : scope(scope), text(text) {
    words[25] = node, words[38] = maker;
    for (auto& callback : callbacks)
        if (callback.wanted[scope]) callback.start(*this);
}

RecordFunction::~RecordFunction() {
    for (auto& callback : callbacks)
        if (callback.wanted[scope]) callback.end(*this, nullptr);
}

}  // namespace at

extern "C" void forward(const char* name, void (*launch)(int), int number) {
    at::RecordFunction record(at::Operator, name);
    at::next_node++;
    launch(number);
}

extern "C" void backward(int node, const char* name, void (*launch)(int), int number) {
    uint64_t maker = at::RecordFunction::currentThreadId();
    std::thread([=] {
        at::RecordFunction around(at::Operator, "autograd::engine::evaluate_function: node");
        at::RecordFunction record(at::Node, name, maker, node);
        launch(number);
    }).join();
}
