#pragma once

#include <string_view>
#include <vector>

#include "cli/flags.h"

namespace candor::cli {

// Each is in the file of its name. It declares its flags, parses them and does its work: results go to
// console::print, messages to `log`, and a failure is a thrown Error.

// Running models.

// The store.

// Making model files.
void convert(Flags& flags);
void quantize(Flags& flags);

struct Command {
  std::string_view name;
  std::string_view summary;
  void (*run)(Flags& flags);
};

// In the order of `candor --help`.
inline std::vector<Command> commands() {
  return {
      // Running models.

      // The store.

      // Making model files.
      {"convert", "Make a GGUF file from a folder of safetensors", convert},
      {"quantize", "Write a GGUF file in another quantization", quantize},
  };
}

}  // namespace candor::cli
