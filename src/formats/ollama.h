#pragma once

#include <string>
#include <vector>

#include "formats/gguf.h"

namespace candor {

// Describes a file from Ollama's registry as llama.cpp's converter would have; any other file stays as it is. Matrices
// still point into the same bytes. Returns the parts that were left out, such as "vision (439 tensors, 801 MiB)".
std::vector<std::string> translate_ollama_layout(Gguf& file);

}  // namespace candor
