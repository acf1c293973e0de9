#include "base/environment.h"

#include <cstdlib>

#include "base/error.h"
#include "base/from_chars.h"
#include "base/platform.h"
#include "base/strings.h"

namespace candor::environment {
namespace {

namespace fs = std::filesystem;

constexpr bool on_windows = this_platform == Platform::windows;
constexpr const char* home_variable = on_windows ? "USERPROFILE" : "HOME";

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || trim(value).empty()) return std::nullopt;
  return std::string(trim(value));
}

// A service file or a quoted assignment leaves "~" unexpanded. huggingface_hub expands it, and the two must agree.
std::optional<fs::path> path_variable(const char* name) {
  const auto value = variable(name);
  if (!value) return std::nullopt;
  return with_home_expanded(*value);
}

std::string endpoint_variable(const char* name, const char* otherwise) {
  std::string endpoint = variable(name).value_or(otherwise);
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint;
}

fs::path xdg_folder(const char* name, const char* below_home) {
  if (const auto folder = path_variable(name)) return *folder;
  if (const auto home = variable(home_variable)) return fs::path(*home) / below_home;
  throw Error(fmt::format("there is no folder for Candor's files, because {} is not set", home_variable),
              fmt::format("set {} or {}", home_variable, name));
}

fs::path local_application_data() { return xdg_folder("LOCALAPPDATA", R"(AppData\Local)"); }

}  // namespace

fs::path with_home_expanded(const std::string& path) {
  const auto home = variable(home_variable);
  return home && (path.starts_with("~/") || (on_windows && path.starts_with("~\\"))) ? *home + path.substr(1) : path;
}

std::string with_home_hidden(std::string text) {
  const std::string home = variable(home_variable).value_or("");
  for (std::size_t at = 0; home.size() > 1 && (at = text.find(home, at)) != std::string::npos; ++at)
    text.replace(at, home.size(), "~");
  return text;
}

fs::path data_folder() {
  if (const auto home = path_variable("CANDOR_HOME")) return *home;
  if (on_windows) return local_application_data() / "Candor";
  return xdg_folder("XDG_DATA_HOME", ".local/share") / "candor";
}

fs::path cache_folder() {
  if (const auto home = path_variable("CANDOR_HOME")) return *home / "cache";
  if (on_windows) return data_folder() / "cache";
  return xdg_folder("XDG_CACHE_HOME", ".cache") / "candor";
}

bool tuning_is_on() {
  const std::string value = to_lower(variable("CANDOR_TUNING").value_or("on"));
  if (value == "on" || value == "1") return true;
  if (value == "off" || value == "0") return false;
  throw Error(fmt::format("CANDOR_TUNING is {}, which is neither on nor off", quote(value)));
}

std::optional<std::string> ollama_setting(const std::string& name) {
  const std::string value = variable(("OLLAMA_" + name).c_str()).value_or("");
  const std::size_t first = value.find_first_not_of("\"' ");
  if (first == std::string::npos) return std::nullopt;
  return value.substr(first, value.find_last_not_of("\"' ") + 1 - first);
}

std::optional<std::string> cpu_kernels() { return variable("CANDOR_CPU_KERNELS"); }

std::optional<std::string> api_key() {
  const auto own = variable("CANDOR_API_KEY");
  return own ? own : variable("LLAMA_API_KEY");
}

fs::path hugging_face_home() {
  if (const auto home = path_variable("HF_HOME")) return *home;
  return xdg_folder("XDG_CACHE_HOME", ".cache") / "huggingface";
}

fs::path hugging_face_cache() {
  for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (const auto folder = path_variable(name)) return *folder;
  }
  return hugging_face_home() / "hub";
}

std::string hugging_face_endpoint() { return endpoint_variable("HF_ENDPOINT", "https://huggingface.co"); }

std::optional<std::string> hugging_face_token() {
  if (auto token = variable("HF_TOKEN")) return token;
  return variable("HUGGING_FACE_HUB_TOKEN");
}

fs::path hugging_face_token_file() {
  if (const auto file = path_variable("HF_TOKEN_PATH")) return *file;
  return hugging_face_home() / "token";
}

bool hugging_face_offline() {
  const std::string value = to_lower(variable("HF_HUB_OFFLINE").value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::chrono::duration<double> download_timeout() {
  const std::string text = variable("HF_HUB_DOWNLOAD_TIMEOUT").value_or("30");
  double seconds = 0;
  const auto [end, error] = from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || end != text.data() + text.size() || !(seconds > 0)) {
    throw Error(fmt::format("HF_HUB_DOWNLOAD_TIMEOUT is {}, which is not a positive number of seconds", quote(text)));
  }
  return std::chrono::duration<double>(seconds);
}

std::optional<std::string> certificate_file() {
  if (auto file = variable("CURL_CA_BUNDLE")) return file;
  return variable("SSL_CERT_FILE");
}

std::optional<std::string> certificate_folder() { return variable("SSL_CERT_DIR"); }

std::string registry_endpoint() { return endpoint_variable("CANDOR_REGISTRY", "https://registry.ollama.ai"); }

std::vector<fs::path> ollama_stores() {
  if (const auto folder = ollama_setting("MODELS")) return {fs::absolute(with_home_expanded(*folder))};
  std::vector<fs::path> stores;
  if (const auto home = variable(home_variable)) stores.push_back(fs::path(*home) / ".ollama/models");
  if (this_platform == Platform::gnu_linux) stores.emplace_back("/usr/share/ollama/.ollama/models");
  return stores;
}

std::optional<fs::path> ollama_log_file() {
  const auto home = variable(home_variable);
  if (home && on_windows) return local_application_data() / "Ollama" / "server.log";
  return home ? std::optional(fs::path(*home) / ".ollama/logs/server.log") : std::nullopt;
}

std::optional<fs::path> vulkan_sdk() { return path_variable("VULKAN_SDK"); }
std::optional<fs::path> rocm_path() { return path_variable("ROCM_PATH"); }
std::optional<fs::path> cuda_path() { return path_variable("CUDA_PATH"); }
std::optional<fs::path> python_environment() { return path_variable("VIRTUAL_ENV"); }
bool pocl_has_a_cache() { return variable("POCL_KERNEL_CACHE") != "0"; }

std::map<std::string, std::string> device_filters(bool of_rocm) {
  std::map<std::string, std::string> filters;
  std::vector<const char*> names = {"CUDA_VISIBLE_DEVICES"};
  if (of_rocm) {
    filters = gfx_overrides();
    names.insert(names.end(), {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"});
  }
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) filters[name] = value;
  }
  return filters;
}

std::map<std::string, std::string> gfx_overrides() {
  std::map<std::string, std::string> overrides;
  for (int gpu = -1; gpu < 16; ++gpu) {
    const std::string name = "HSA_OVERRIDE_GFX_VERSION" + (gpu < 0 ? "" : fmt::format("_{}", gpu));
    if (const auto value = variable(name.c_str())) overrides[name] = *value;
  }
  return overrides;
}

}  // namespace candor::environment
