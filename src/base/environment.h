#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

// Every environment variable that Candor reads. An empty variable counts as unset. On Windows, USERPROFILE stands for
// HOME.
namespace candor::environment {

// With HOME in place of the tilde, if `path` starts with "~/".
std::filesystem::path with_home_expanded(const std::string& path);
// With a tilde wherever the text has HOME.
std::string with_home_hidden(std::string text);

// Where converted models and their index live: CANDOR_HOME, else $XDG_DATA_HOME/candor, else ~/.local/share/candor.
// On Windows, CANDOR_HOME, else %LOCALAPPDATA%\Candor.
std::filesystem::path data_folder();

// What can be rebuilt, such as compiled pipelines: $CANDOR_HOME/cache, else $XDG_CACHE_HOME/candor, else
// ~/.cache/candor. On Windows, "cache" in the folder above.
std::filesystem::path cache_folder();

// Unless CANDOR_TUNING is off. It may also be on.
bool tuning_is_on();

// HF_HOME, else $XDG_CACHE_HOME/huggingface, else ~/.cache/huggingface.
std::filesystem::path hugging_face_home();
// HF_HUB_CACHE, else HUGGINGFACE_HUB_CACHE, else "hub" in the folder above.
std::filesystem::path hugging_face_cache();
// HF_ENDPOINT, else https://huggingface.co. No trailing slash.
std::string hugging_face_endpoint();
// HF_TOKEN, else HUGGING_FACE_HUB_TOKEN.
std::optional<std::string> hugging_face_token();
// Where `hf auth login` keeps the token: HF_TOKEN_PATH, else "token" in the Hugging Face home folder.
std::filesystem::path hugging_face_token_file();
// Whether HF_HUB_OFFLINE is 1, on, yes or true.
bool hugging_face_offline();
// How long a server may stay silent: HF_HUB_DOWNLOAD_TIMEOUT, in seconds, else 30.
std::chrono::duration<double> download_timeout();

// The certificate authorities to trust in place of the system's: CURL_CA_BUNDLE, else SSL_CERT_FILE; and SSL_CERT_DIR.
std::optional<std::string> certificate_file();
std::optional<std::string> certificate_folder();

// OLLAMA_ and `name`, without the quotes that Ollama too takes off.
std::optional<std::string> ollama_setting(const std::string& name);
// CANDOR_CPU_KERNELS: the best instruction set that the CPU may use.
std::optional<std::string> cpu_kernels();

// CANDOR_API_KEY, else LLAMA_API_KEY.
std::optional<std::string> api_key();

// CANDOR_REGISTRY, else https://registry.ollama.ai. No trailing slash.
std::string registry_endpoint();
// Where Ollama keeps models: OLLAMA_MODELS, else both ~/.ollama/models and the folder of its Linux service.
std::vector<std::filesystem::path> ollama_stores();

// Where Ollama's application keeps its log: ~/.ollama/logs/server.log, or %LOCALAPPDATA%\Ollama\server.log.
std::optional<std::filesystem::path> ollama_log_file();
// VULKAN_SDK, ROCM_PATH, CUDA_PATH, and the folder of the Python environment that is active: VIRTUAL_ENV.
std::optional<std::filesystem::path> vulkan_sdk();
std::optional<std::filesystem::path> rocm_path();
std::optional<std::filesystem::path> cuda_path();
std::optional<std::filesystem::path> python_environment();
// Unless POCL_KERNEL_CACHE is 0.
bool pocl_has_a_cache();
// Those that are set, even to nothing, of the variables that can hide a GPU from ROCm or from CUDA. The runtime heeds
// them; Candor only names them.
std::map<std::string, std::string> device_filters(bool of_rocm);
// ROCm's HSA_OVERRIDE_GFX_VERSION and its forms for one GPU, _0 to _15, by name.
std::map<std::string, std::string> gfx_overrides();

}  // namespace candor::environment
