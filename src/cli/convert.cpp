#include "convert/convert.h"

#include "cli/commands.h"
#include "cli/model_output.h"

namespace candor::cli {

void convert(Flags& flags) {
  std::string folder;
  std::optional<std::string> outfile;
  Quantization quantization = quantization_named("F16");
  unsigned threads = 0;
  flags.argument("FOLDER", "A Hugging Face model: config.json, a tokenizer and safetensors files", folder);
  flags.option("-o,--outfile", "FILE", "The file to write, or a folder for it (default: ./NAME-TYPE.gguf)", outfile);
  flags.option("--outtype", "TYPE", fmt::format("One of {} (default: F16)", quantization_names()),
               [&](const std::string& value) { quantization = quantization_named(value); });
  add_threads_flag(flags, threads);
  flags.parse();

  const std::filesystem::path output = output_path(outfile.value_or(""), model_name(folder), quantization);
  write_with_progress(
      output, [&](ConvertProgress progress) { convert_model(folder, output, quantization, progress, threads); });
}

}  // namespace candor::cli
