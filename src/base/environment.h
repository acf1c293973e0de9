#pragma once

#include <filesystem>
#include <optional>
#include <string>

// Every environment variable that Candor reads. An empty variable counts as unset.
namespace candor::environment {

// Where converted models and their index live: CANDOR_HOME, else $XDG_DATA_HOME/candor, else ~/.local/share/candor.
std::filesystem::path data_folder();

// What can be rebuilt, such as compiled pipelines: $CANDOR_HOME/cache, else $XDG_CACHE_HOME/candor, else
// ~/.cache/candor.
std::filesystem::path cache_folder();

// HF_HOME, else $XDG_CACHE_HOME/huggingface, else ~/.cache/huggingface.
std::filesystem::path hugging_face_home();
// HF_HUB_CACHE, else HUGGINGFACE_HUB_CACHE, else "hub" in the folder above.
std::filesystem::path hugging_face_cache();
// HF_ENDPOINT, else https://huggingface.co. No trailing slash.
std::string hugging_face_endpoint();
// HF_TOKEN.
std::optional<std::string> hugging_face_token();

}  // namespace candor::environment
