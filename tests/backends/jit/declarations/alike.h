#pragma once

#include <type_traits>

// Whether two declarations are passed in the same way.
namespace candor::test {

template <class Type>
constexpr bool is_number = std::is_integral_v<Type> || std::is_enum_v<Type>;

// Our void* stands for any object, and for an address on the device, which CUDA keeps in an integer.
template <class Ours, class Theirs>
constexpr bool are_alike() {
  using Plain = std::remove_cv_t<Theirs>;
  if constexpr (std::is_same_v<Ours, void*> || std::is_same_v<Ours, const void*>) {
    return std::is_pointer_v<Plain> ? !std::is_pointer_v<std::remove_pointer_t<Plain>>
                                    : is_number<Plain> && sizeof(Plain) == sizeof(Ours);
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Plain>) {
    return are_alike<std::remove_cv_t<std::remove_pointer_t<Ours>>, std::remove_pointer_t<Plain>>();
  } else {
    return sizeof(Ours) == sizeof(Plain) && is_number<Ours> == is_number<Plain> &&
           std::is_class_v<Ours> == std::is_class_v<Plain> && std::is_pointer_v<Ours> == std::is_pointer_v<Plain>;
  }
}

template <class Signature>
struct Declared;

template <class... Ours>
struct Declared<int(Ours...)> {
  template <class Result, class... Theirs>
  static constexpr bool matches(Result (* /*function*/)(Theirs...)) {
    if constexpr (sizeof...(Ours) == sizeof...(Theirs))
      return are_alike<int, Result>() && (are_alike<Ours, Theirs>() && ...);
    return false;
  }
};

static_assert(Declared<int(void**, unsigned)>::matches(static_cast<int (*)(char**, int)>(nullptr)));
static_assert(!Declared<int(void**, unsigned)>::matches(static_cast<int (*)(char**, long)>(nullptr)));
static_assert(!Declared<int(void*)>::matches(static_cast<int (*)(char**)>(nullptr)));
static_assert(!Declared<int(int*)>::matches(static_cast<int (*)(float*)>(nullptr)));
static_assert(!Declared<int(int)>::matches(static_cast<int (*)(int, int)>(nullptr)));

}  // namespace candor::test
