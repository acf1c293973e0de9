#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

namespace candor::store {

// A model as a command line names it, with llama.cpp's flags.
struct ModelRequest {
  std::string model;    // MODEL or -m: a path, OWNER/REPO[:QUANT] or a stored name. With -hf, a file in the repository.
  std::string hf_repo;  // -hf: OWNER/REPO[:QUANT], never a path.
  std::string hf_file;  // --hf-file: a file in that repository.
};

struct Progress {
  std::string task;  // "downloading model.gguf". A new text is a new task.
  std::uint64_t done_bytes = 0;
  std::uint64_t total_bytes = 0;  // A task's last report has done_bytes == total_bytes.
};

// Both are optional, and are called on the calling thread. Choices and retries are announced through base/log.
struct Observer {
  std::function<void(const Progress&)> progress;
  // Asked several times a second. Once it is true the call throws an Error; what has been downloaded is kept.
  std::function<bool()> cancelled;
};

struct LocalModel {
  std::filesystem::path path;  // A GGUF file, for ModelFile.
  std::string name;            // To show: "owner/repo:Q4_K_M", or the name of the user's file or folder.
};

// Finds the model, downloading or converting it if need be. A path or a stored model needs no network.
LocalModel resolve(const ModelRequest& request, const Observer& observer = {});

}  // namespace candor::store
