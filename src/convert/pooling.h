#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

// How sentence-transformers makes one vector of a text.
namespace candor::conversion {

// Whether a file of a repository is one that read_pooling() may need.
bool describes_pooling(const std::filesystem::path& relative);

// GGUF's number for the pooling, if the folder has one. Throws if the folder does more to its vectors than that.
std::optional<std::uint32_t> read_pooling(const std::filesystem::path& folder);

}  // namespace candor::conversion
