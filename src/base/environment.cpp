#include "base/environment.h"

#include <cstdlib>

#include "base/error.h"
#include "base/strings.h"

namespace candor::environment {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || trim(value).empty()) return std::nullopt;
  return std::string(trim(value));
}

fs::path xdg_folder(const char* name, const char* below_home) {
  if (const auto folder = variable(name)) return *folder;
  if (const auto home = variable("HOME")) return fs::path(*home) / below_home;
  throw Error("there is no folder for Candor's files, because HOME is not set", fmt::format("set HOME or {}", name));
}

}  // namespace

fs::path data_folder() {
  if (const auto home = variable("CANDOR_HOME")) return *home;
  return xdg_folder("XDG_DATA_HOME", ".local/share") / "candor";
}

fs::path cache_folder() {
  if (const auto home = variable("CANDOR_HOME")) return fs::path(*home) / "cache";
  return xdg_folder("XDG_CACHE_HOME", ".cache") / "candor";
}

fs::path hugging_face_home() {
  if (const auto home = variable("HF_HOME")) return *home;
  return xdg_folder("XDG_CACHE_HOME", ".cache") / "huggingface";
}

fs::path hugging_face_cache() {
  for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (const auto folder = variable(name)) return *folder;
  }
  return hugging_face_home() / "hub";
}

std::string hugging_face_endpoint() {
  std::string endpoint = variable("HF_ENDPOINT").value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint;
}

std::optional<std::string> hugging_face_token() { return variable("HF_TOKEN"); }

}  // namespace candor::environment
