#pragma once

#include <span>
#include <vector>

#include "base/function_ref.h"
#include "base/token.h"

namespace candor {

class Engine;

// Passes on the embedding of each text, in order, from an engine that was loaded for embeddings. As many texts as fit
// share a step. A text that is empty or longer than the engine allows is an error before anything runs.
void embed(Engine& engine, std::span<const std::vector<Token>> texts,
           FunctionRef<void(std::size_t index, std::span<const float> embedding)> sink);

}  // namespace candor
