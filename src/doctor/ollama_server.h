#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace candor::doctor {

struct LoadedModel {
  std::string name;
  std::uint64_t bytes = 0;
  std::uint64_t vram_bytes = 0;
  std::uint64_t context = 0;  // Zero where an older server does not say.
  bool embeds = false;
};

struct OllamaServer {
  bool asked = false;
  std::string problem;  // Why there is no answer.
  std::vector<LoadedModel> models;
};

// One GET of /api/ps below `url`, through no proxy and no redirect.
OllamaServer ask_ollama(std::string url, std::chrono::milliseconds patience);

}  // namespace candor::doctor
