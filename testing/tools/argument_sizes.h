// Whether a function's arguments have these sizes, for a static_assert.

#include <cstddef>
#include <type_traits>
#include <utility>

template <size_t... SIZES, class Result, class... Arguments>
constexpr bool has_argument_sizes(Result (*)(Arguments...)) {
    return std::is_same_v<std::index_sequence<SIZES...>, std::index_sequence<sizeof(Arguments)...>>;
}
