#include <filesystem>
#include <new>
#include <string>
#include <vector>

#include "base/console.h"
#include "base/log.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "cli/device_list.h"
#include "cli/suggestions.h"
#include "cli/version.h"
#include "doctor/doctor.h"

namespace candor::cli {
namespace {

std::string overview() {
  std::string text = "Candor runs language models on this machine.\n\nUsage: candor COMMAND [ARGUMENTS]\n\nCommands:\n";
  for (const Command& command : commands()) text += fmt::format("  {:<12}{}\n", command.name, command.summary);
  return text + "\n`candor COMMAND --help` lists a command's flags; `candor --version` the version and devices.\n";
}

void dispatch(std::vector<std::string> words) {
  if (words.empty()) return print_first_steps();
  if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};
  if (words[0] == "ls") words[0] = "list";  // As Ollama has them.
  if (words[0] == "-v" && words.size() == 1) words[0] = "--version";
  const std::string& name = words[0];
  if (name == "help" || name == "-h" || name == "--help") return console::print(overview());
  if (name == "--version") {
    console::print(fmt::format("candor {}\n\n", version()));
    return print_devices();
  }
  if (name == worker_command) {
    Flags flags("serve", "", {words.begin() + 1, words.end()});
    return serve_as_worker(flags);
  }
  if (name == candor::doctor::vulkan_command) return candor::doctor::report_on_vulkan();
  for (const Command& command : commands()) {
    if (command.name != name) continue;
    Flags flags(name, std::string(command.summary), {words.begin() + 1, words.end()});
    return command.run(flags);
  }
  throw Error(fmt::format("there is no command {}", quote(name)),
              "the command comes first, as in `candor run MODEL`; `candor --help` lists them");
}

// Through a link with the name of one of llama.cpp's programs, Candor is that program.
std::vector<std::string> words_of(int count, char** arguments) {
  if (count == 0) return {};
  const std::string program = std::filesystem::path(arguments[0]).stem().string();
  std::vector<std::string> words(arguments + 1, arguments + count);
  if (words == std::vector<std::string>{"--version"}) return words;
  if (program == "llama-server") words.insert(words.begin(), {"serve", "--port", "8080"});
  if (program == "llama-cli") words.insert(words.begin(), "run");
  if (program == "llama-bench") words.insert(words.begin(), "bench");
  return words;
}

int exit_status_of(std::vector<std::string> words) {
  report_failed_writes();
  console::prepare();
  try {
    dispatch(std::move(words));
    return 0;
  } catch (const Answered&) {
    return 0;
  } catch (const Stopped& stopped) {
    exit_as(stopped);
  } catch (const std::bad_alloc&) {
    log::error("out of memory\n  close other programs, or use a smaller model or context");
  } catch (const std::exception& error) {
    log::error(error.what());
  }
  return 1;
}

}  // namespace
}  // namespace candor::cli

int main(int argc, char** argv) { return candor::cli::exit_status_of(candor::cli::words_of(argc, argv)); }
