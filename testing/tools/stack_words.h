// How a function's arguments are passed on x86-64, for tests of the wrappers that pass them on.

#include <type_traits>

// The most words that it may take on the stack, or a huge number if it has any floating point.
template <class Result, class... Parameters>
constexpr unsigned stack_words(Result (*)(Parameters...)) {
    if ((std::is_floating_point_v<Result> || ... || std::is_floating_point_v<Parameters>)) return -1;
    unsigned small = (0 + ... + (sizeof(Parameters) <= 16 ? (sizeof(Parameters) + 7) / 8 : 0));
    unsigned all = (0 + ... + ((sizeof(Parameters) + 7) / 8));
    return all - (small < 6 ? small : 6);
}
