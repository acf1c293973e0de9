#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/function_ref.h"

namespace candor {

struct CommandOutput {
  std::string text;
  bool whole = false;  // It ran to its end, and succeeded.
};

// The standard output of a program on the PATH, which gets no input and whose errors are dropped. After `patience` or
// `limit_bytes` it is killed, and what it had written is returned. One that cannot start has written nothing.
CommandOutput command_output(const std::vector<std::string>& words, std::chrono::milliseconds patience,
                             std::uint64_t limit_bytes);

// The same for the text that `produce` returns in a copy of this process, which can crash or hang without harm. The
// caller must have no other threads. Only for Linux: Windows makes no copies, and macOS allows no GPU in one.
CommandOutput output_of_copy(FunctionRef<std::string()> produce, std::chrono::milliseconds patience,
                             std::uint64_t limit_bytes);

}  // namespace candor
