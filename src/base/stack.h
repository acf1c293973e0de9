#pragma once

#include "base/function_ref.h"

namespace candor {

// For a thread that works on nested input, whose limits assume the 8 MiB of stack that threads have on Linux and,
// through the linker, on Windows. macOS gives them 512 KiB. `work` must not throw.
#ifdef __APPLE__
void with_full_stack(FunctionRef<void()> work);
#else
inline void with_full_stack(FunctionRef<void()> work) { work(); }
#endif

}  // namespace candor
