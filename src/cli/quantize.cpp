#include "base/thread_pool.h"
#include "cli/commands.h"
#include "cli/model_output.h"
#include "cli/values.h"

namespace candor::cli {
namespace {

// "model-f16-00001-of-00002.gguf" gives "model".
std::string name_without_type(const ModelFile& model) {
  std::string name = model.path().stem().string();
  if (shard_names(model.path().filename().string()).size() > 1)
    name.resize(name.size() - std::string_view("-00001-of-00002").size());
  const std::size_t separator = name.find_last_of("-.");
  if (separator != std::string::npos && find_quantization(name.substr(separator + 1))) name.resize(separator);
  return name;
}

bool is_number(const std::string& word) { return word.find_first_not_of("0123456789") == std::string::npos; }

}  // namespace

void quantize(Flags& flags) {
  std::string input;
  std::vector<std::string> words;
  QuantizeOptions options;
  flags.argument("IN", "A GGUF file, best in F16 or BF16", input);
  flags.arguments(
      "[OUT] TYPE",
      fmt::format("The file to write (default: NAME-TYPE.gguf beside IN), and one of {}", quantization_names()), words);
  flags.toggle("--allow-requantize", "Accept weights that are quantized already", options.allow_requantize);
  add_threads_flag(flags, options.threads);
  flags.parse();

  // llama-quantize takes the number of threads last.
  if (words.size() > 1 && is_number(words.back()) && find_quantization(words[words.size() - 2])) {
    options.threads = parse_count(words.back(), 0, ThreadPool::max_threads);
    words.pop_back();
  }
  if (words.empty() || words.size() > 2)
    throw flags.usage_error("expected IN [OUT] TYPE, as in `model-f16.gguf Q4_K_M`");
  const Quantization quantization = quantization_named(words.back());

  const ModelFile model(input);
  const std::filesystem::path output =
      output_path(words.size() == 2 ? std::filesystem::path(words.front()) : model.path().parent_path(),
                  name_without_type(model), quantization);
  write_with_progress(
      output, [&](ConvertProgress progress) { quantize_model(model, output, quantization, progress, options); });
}

}  // namespace candor::cli
