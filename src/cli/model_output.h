#pragma once

#include <filesystem>
#include <string_view>

#include "base/function_ref.h"
#include "cli/flags.h"
#include "convert/convert.h"

// What `convert` and `quantize` share.
namespace candor::cli {

void add_threads_flag(Flags& flags, unsigned& threads);

// `given` itself, unless that is a folder or empty: then NAME-TYPE.gguf in it.
std::filesystem::path output_path(const std::filesystem::path& given, std::string_view name,
                                  const Quantization& quantization);

// Runs `write` with a progress bar, lets Ctrl-C stop it cleanly, and prints the path of the finished file.
void write_with_progress(const std::filesystem::path& output, FunctionRef<void(ConvertProgress)> write);

}  // namespace candor::cli
