#include "cli/model_output.h"

#include "base/console.h"
#include "base/signals.h"
#include "base/thread_pool.h"
#include "cli/progress.h"
#include "cli/values.h"

namespace candor::cli {

void add_threads_flag(Flags& flags, unsigned& threads) {
  flags.option("-t,--threads", "N", "Threads to use (default: one for each core)",
               [&threads](const std::string& value) { threads = parse_count(value, 0, ThreadPool::max_threads); });
}

std::filesystem::path output_path(const std::filesystem::path& given, std::string_view name,
                                  const Quantization& quantization) {
  std::error_code ignored;
  if (given.has_filename() && !std::filesystem::is_directory(given, ignored)) return given;
  return given / fmt::format("{}-{}.gguf", name, quantization.name);
}

void write_with_progress(const std::filesystem::path& output, FunctionRef<void(ConvertProgress)> write) {
  const CtrlC ctrl_c;
  const std::string task = "writing " + output.filename().string();
  Progress progress;
  write([&](std::uint64_t done_bytes, std::uint64_t total_bytes) {
    CtrlC::throw_if_pressed();
    progress.update(task, done_bytes, total_bytes);
  });
  progress.end_line();
  console::print(output.string() + "\n");
}

}  // namespace candor::cli
