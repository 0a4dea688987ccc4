// Stands in for the caching allocator of a PyTorch for GPUs, which has 2,000 MiB to give. It tells
// the real libc10 of each change, as that allocator does.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace c10 {
struct Device {
    int8_t type, index;
};
void reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device);
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device);
}  // namespace c10

static const c10::Device GPU{1, 0};
static std::vector<int64_t> sizes{0};
static size_t used, reserved;

static void change(size_t block, int64_t bytes) {
    used += bytes;
    reserved = std::max(reserved, used + (16 << 20));
    c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(block << 32), bytes, used, reserved, GPU);
}

// Gives 0 if there is no room.
extern "C" int allocate(int bytes) {
    if (used + bytes > size_t{2000} << 20) {
        c10::reportOutOfMemoryToProfiler(bytes, used, reserved, GPU);
        return 0;
    }
    sizes.push_back(bytes);
    change(sizes.size() - 1, bytes);
    return sizes.size() - 1;
}

extern "C" void release(int block) { change(block, -sizes[block]); }
