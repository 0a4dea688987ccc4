// For claims about the functions that a header declares.
#pragma once

#include <tuple>
#include <type_traits>

template <size_t Position, typename T, typename Result, typename... Arguments>
constexpr bool takes(Result (*)(Arguments...)) {
    return std::is_same_v<std::tuple_element_t<Position, std::tuple<Arguments...>>, T>;
}

template <typename T>
constexpr bool is_word = std::is_integral_v<T> || std::is_enum_v<T> || std::is_pointer_v<T>;

// Whether the wrapper for any signature passes on all that this takes and gives.
template <typename Result, typename... Arguments>
constexpr bool can_be_wrapped(Result (*)(Arguments...)) {
    return (is_word<Result> || std::is_void_v<Result>) && (is_word<Arguments> && ...) && sizeof...(Arguments) <= 16;
}
