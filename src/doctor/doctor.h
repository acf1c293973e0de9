#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Looks for what keeps a GPU from running models well, and changes nothing. docs/troubleshooting.md lists the findings.
namespace candor::doctor {

// From best to worst. `unknown` is for what could not be read; a condition that holds is at least a `note`.
enum class Severity { ok, unknown, note, warning, error };
std::string_view describe(Severity severity);

struct Finding {
  std::string id;
  Severity severity = Severity::ok;
  std::string evidence;  // A line for each GPU or model. It may quote files as they are.
  std::string fix;       // Lines to paste; empty if there is nothing to do.
};

struct Request {
  std::optional<std::filesystem::path> sysroot;
  std::optional<std::filesystem::path> snapshot;
  std::optional<std::filesystem::path> ollama_log;
  std::optional<std::string> ollama_url;  // Without it, no server is asked.
};

// One finding for each id. Those on Ollama are left out if there is no sign of it.
std::vector<Finding> examine(const Request& request);

// What examine() starts this program with, to ask the drivers from a distance, and what that must call.
inline constexpr std::string_view vulkan_command = "doctor-vulkan";
void report_on_vulkan();

}  // namespace candor::doctor
