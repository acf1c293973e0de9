#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace candor {

struct CommandOutput {
  std::string text;
  bool whole = false;  // The program ended it.
};

// The standard output of a program on the PATH, which gets no input and whose errors are dropped. After `patience` or
// `limit_bytes` it is killed, and what it had written is returned. One that cannot start has written nothing.
CommandOutput command_output(std::vector<std::string> words, std::chrono::milliseconds patience,
                             std::uint64_t limit_bytes);

}  // namespace candor
