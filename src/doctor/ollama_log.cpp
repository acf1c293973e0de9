#include "doctor/ollama_log.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/command_output.h"
#include "base/disk.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"
#include "system/fields.h"

namespace candor::doctor {
namespace {

constexpr std::uint64_t max_log_bytes = 256 * MiB;

using Fields = std::map<std::string, std::string>;

// key=value and key="a \"quoted\" value". Other words, such as the journal's prefix, are passed over.
Fields parse_logfmt(std::string_view line) {
  Fields fields;
  for (std::size_t at = line.find('='); at < line.size(); at = line.find('=', at)) {
    const std::size_t key_start = line.rfind(' ', at) + 1;
    const std::string key = to_lower(line.substr(key_start, at - key_start));
    const bool quoted = line.substr(++at).starts_with('"');
    std::string value;
    for (at += quoted ? 1 : 0; at < line.size() && line[at] != (quoted ? '"' : ' '); ++at) {
      if (quoted && line[at] == '\\' && at + 1 < line.size()) ++at;
      value += line[at];
    }
    fields.emplace(key, std::move(value));
    at = line.find(' ', at);
  }
  return fields;
}

// How each message starts, in lower case, and the fields to keep.
struct Message {
  std::string_view start;
  std::string_view keys;
};
constexpr auto messages = std::to_array<Message>({
    {"server config", ""},
    {"listening on", ""},
    {"inference compute", "library"},
    {"dropping integrated gpu", "description name"},
    {"unsupported radeon igpu", ""},
    {"dropping rocm device", "gfx_target"},
    {"amdgpu is not supported", "gpu_type"},
    {"failure during gpu discovery", ""},
    {"failure during llama-server gpu discovery", ""},
    {"vram-based default context", "default_num_ctx"},
    {"requested context size too large", "num_ctx n_ctx_train"},
    {"truncating input prompt", "prompt limit new"},
    {"truncating input messages", ""},
});

// The text from `marker` to the next space or bracket.
std::string_view word_after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + marker.size());
  return text.substr(0, text.find_first_of(" ]\""));
}

// A line of the excerpt, or nothing. A message is known by its start, so a prompt in a debug line cannot pose as one.
std::string reduce(std::string_view line) {
  const std::string lower = to_lower(line);
  const std::size_t marker = lower.find("msg=\"");
  std::string_view message = lower;
  if (marker != std::string::npos) {
    message.remove_prefix(marker + 5);
  } else if (const std::size_t bare = lower.find("info server config env="); bare != std::string::npos) {
    message.remove_prefix(bare + 5);  // Older releases write this one before they set up their logger.
  } else if (const std::size_t runner = lower.find("tensors: offloaded "); runner != std::string::npos) {
    message.remove_prefix(runner + 9);
  } else if (const std::size_t end = lower.find(" overflowing), "); end != std::string::npos) {
    // "common_params_fit_impl:   - ROCm0 (NAME): 25 layers ( 5 overflowing), ..."
    const std::size_t first = lower.find_last_of("( ", end - 1) + 1;
    return fmt::format("msg=overflowing layers={}\n",
                       system::parse_number(message.substr(first, end - first)).value_or(0));
  } else {
    return {};
  }
  if (message.starts_with("offloaded ")) return fmt::format("msg=offloaded layers={}\n", word_after(message, " "));
  const auto* known = std::ranges::find_if(messages, [&](const Message& m) { return message.starts_with(m.start); });
  if (known == messages.end()) return {};

  std::string kept = fmt::format("msg=\"{}\"", known->start);
  if (known->start == "server config") {
    kept += fmt::format(" override={} context={}", word_after(message, "hsa_override_gfx_version:"),
                        word_after(message, "ollama_context_length:"));
  }
  Fields fields = parse_logfmt(line);
  for (const std::string_view key : split(known->keys, ' ')) {
    std::string& value = fields[std::string(key)];
    std::erase_if(value, [](char c) { return c == '"' || c == '\\'; });
    if (!value.empty()) kept += fmt::format(" {}=\"{}\"", key, value);
  }
  return kept + '\n';
}

// A line's time, such as "time=2026-08-01T10:00:00.000+02:00", in seconds. Good for telling moments apart, and no more.
std::int64_t moment_of(std::string_view line) {
  const std::string time = parse_logfmt(line)["time"];
  std::int64_t seconds = 0;
  for (const auto& [at, unit] : {std::pair(5U, 31 * 86400), {8, 86400}, {11, 3600}, {14, 60}, {17, 1}}) {
    if (at < time.size())
      seconds += static_cast<std::int64_t>(system::parse_number(time.substr(at, 2)).value_or(0)) * unit;
  }
  return seconds;
}

std::string excerpt_of(const auto& lines) {
  std::string excerpt;
  std::optional<std::int64_t> last_device;
  for (const std::string_view line : lines) {
    const std::string kept = reduce(line);
    if (kept.empty()) continue;
    // A start lists all its devices at once. In a log that was searched for these lines, only time parts the starts.
    const auto device = kept.starts_with("msg=\"inference compute") ? std::optional(moment_of(line)) : std::nullopt;
    if (device && last_device && std::abs(*device - *last_device) > 1) excerpt += "msg=\"listening on\"\n";
    last_device = device;
    excerpt += kept;
  }
  return excerpt;
}

// `stage` is how far the latest start has come. A log that was cut or filtered may lack any of these lines, so a start
// begins wherever their order goes back.
bool begins_start(const std::string& message, const OllamaStart& latest, const std::string& library, int& stage) {
  constexpr int devices = 4;
  constexpr int serving = 5;
  int now = serving;
  if (message == "server config") now = 1;
  if (message == "listening on") now = 2;
  if (message.starts_with("dropping") || message.starts_with("unsupported") || message.starts_with("amdgpu")) now = 3;
  if (message == "inference compute") now = devices;
  // Discovery runs again before each load, and repeats its complaints.
  if (message.starts_with("failure") || (now == 3 && stage >= devices)) return false;
  // The CPU is listed only in place of all GPUs.
  const bool contradicts = now == devices && stage == devices && (library == "cpu" || latest.libraries.contains("cpu"));
  const bool begins = now < stage || (now == stage && now <= 2) || contradicts;
  stage = now;
  return begins;
}

void take(OllamaStart& start, Fields& fields) {
  const std::string& message = fields["msg"];
  const auto number = [&](const char* key) { return system::parse_number(fields[key]); };
  if (message == "server config") {
    start.gfx_override = fields["override"];
    if (number("context") > 0U) start.default_context = number("context");  // Zero leaves it to the VRAM.
  } else if (message == "vram-based default context") {
    if (!start.default_context) start.default_context = number("default_num_ctx");
  } else if (message == "inference compute") {
    if (!fields["library"].empty()) start.libraries.insert(to_lower(fields["library"]));
  } else if (message == "dropping integrated gpu" || message == "unsupported radeon igpu") {
    start.ignored_igpus.push_back(fields[fields.contains("description") ? "description" : "name"]);
  } else if (message == "dropping rocm device" || message == "amdgpu is not supported") {
    start.discovery_failures.push_back("its ROCm has no code for " + fields["gfx_target"] + fields["gpu_type"]);
  } else if (message.starts_with("failure")) {
    start.discovery_failures.emplace_back("its search for GPUs failed");
  } else if (message == "offloaded") {
    const auto counts = split(fields["layers"], '/');
    const auto on_gpu = system::parse_number(counts.front());
    const auto all = system::parse_number(counts.back());
    if (on_gpu && all) start.last_load = {*on_gpu, *all, std::exchange(start.next_overflowing_layers, 0)};
  } else if (message == "overflowing") {
    start.next_overflowing_layers += number("layers").value_or(0);
  } else if (message == "requested context size too large") {
    start.last_cut_context = {number("num_ctx").value_or(0), number("n_ctx_train").value_or(0)};
  } else if (message == "truncating input prompt") {
    start.cut_prompts.push_back({number("prompt").value_or(0), number("new").value_or(number("limit").value_or(0))});
  } else if (message == "truncating input messages") {
    ++start.cut_chats;
  }
}

}  // namespace

OllamaExcerpt read_ollama_log(const std::filesystem::path& file) {
  std::string log;
  try {
    log = read_file(file, max_log_bytes);
  } catch (const Error& error) {
    // The folder may bear its owner's name.
    std::string cause = error.cause();
    const std::string folder = std::filesystem::path(file).remove_filename().string();
    if (const std::size_t at = cause.find(folder); at != std::string::npos) cause.erase(at, folder.size());
    return {.problem = "Ollama's log: " + cause};
  }
  if (log.starts_with("\xFF\xFE")) std::erase(log, '\0');  // PowerShell redirects as UTF-16; what matters is ASCII.
  OllamaExcerpt excerpt{.text = excerpt_of(system::lines(log))};
  if (excerpt.text.empty()) excerpt.problem = fmt::format("{} tells of no start of Ollama", file.filename().string());
  return excerpt;
}

OllamaExcerpt find_ollama_log(bool ollama_is_installed, std::chrono::milliseconds patience) {
  // Newest first, so that a journal too long to read in time loses only its past.
  const CommandOutput journal =
      command_output({"journalctl", "-u", "ollama", "-q", "-r", "-o", "cat"}, patience, 32 * MiB);
  auto lines = system::lines(journal.text);
  std::ranges::reverse(lines);
  if (std::string text = excerpt_of(lines); !text.empty()) return {.text = std::move(text)};
  if (const auto file = environment::ollama_log_file(); file && file_bytes(*file)) return read_ollama_log(*file);
  if (!ollama_is_installed) return {};
  return {.problem =
              "Ollama is installed, but its log is in neither the journal that this user may read nor ~/.ollama/logs"};
}

OllamaLog parse_ollama_log(const OllamaExcerpt& excerpt) {
  OllamaLog log{.problem = excerpt.problem};
  int stage = 0;
  for (const std::string_view line : system::lines(excerpt.text)) {
    Fields fields = parse_logfmt(line);
    if (log.starts.empty()) log.starts.emplace_back();
    if (begins_start(fields["msg"], log.starts.back(), to_lower(fields["library"]), stage)) log.starts.emplace_back();
    take(log.starts.back(), fields);
  }
  return log;
}

}  // namespace candor::doctor
