#pragma once

#include <charconv>
#ifdef __APPLE__
#include <fast_float/fast_float.h>
#endif

namespace candor {

// std::from_chars for a type that may be a real number, which Apple's C++ library reads only from macOS 26 on.
template <class Number, class... Base>
std::from_chars_result from_chars(const char* first, const char* last, Number& number, Base... base) {
#ifdef __APPLE__
  if constexpr (std::is_floating_point_v<Number>) {
    Number read = 0;
    const auto [end, error] = fast_float::from_chars(first, last, read);
    if (error == std::errc()) number = read;
    return {end, error};
  } else
#endif
    return std::from_chars(first, last, number, base...);
}

}  // namespace candor
