#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/strings.h"
#include "base/units.h"
#include "doctor/checks.h"

namespace candor::doctor {
namespace {

using enum Severity;

// A coding agent's instructions and tools alone can fill less.
constexpr std::uint64_t ample_context = 16384;

std::string restart_ollama(const Machine& machine) {
  return machine.platform == Platform::gnu_linux ? "sudo systemctl restart ollama"
                                                 : "# Quit Ollama's app and start it again";
}

// `setting` is NAME=VALUE.
std::string set_for_ollama(const Machine& machine, std::string setting) {
  if (machine.platform == Platform::gnu_linux)
    return fmt::format("sudo systemctl edit ollama   # add under [Service]: Environment={}\n{}", setting,
                       restart_ollama(machine));
  std::ranges::replace(setting, '=', ' ');
  return fmt::format("{} {}\n{}", machine.platform == Platform::macos ? "launchctl setenv" : "setx", setting,
                     restart_ollama(machine));
}

std::string context_above(const Machine& machine, std::uint64_t tokens) {
  const std::uint64_t least = std::clamp<std::uint64_t>(tokens + 1, 2 * ample_context, 1U << 20);
  return set_for_ollama(machine, fmt::format("OLLAMA_CONTEXT_LENGTH={}", std::bit_ceil(least)));
}

const OllamaStart* latest_start(const Machine& machine) {
  return machine.ollama_log.starts.empty() ? nullptr : &machine.ollama_log.starts.back();
}

Remark without_log(const Machine& machine) {
  std::string why = machine.ollama_log.problem;
  if (why.empty())
    why = latest_start(machine) == nullptr ? "no log of Ollama was found"
                                           : "Ollama's log lists no device since its latest start";
  return {unknown, why,
          machine.platform == Platform::gnu_linux ? "sudo journalctl -u ollama | candor doctor --ollama-log /dev/stdin"
                                                  : "candor doctor --ollama-log FILE   # Ollama's server.log"};
}

// For the checks that the server can answer too.
Remarks with_server(const Machine& machine, Remarks remarks, std::string_view if_silent) {
  const OllamaServer& server = machine.ollama_server;
  if (!server.problem.empty()) {
    remarks.push_back({unknown, server.problem, "ollama ps   # is it running, and at that address?"});
  } else if (remarks.empty() && !server.asked && latest_start(machine) == nullptr) {
    remarks.push_back(without_log(machine));
  } else if (remarks.empty()) {
    remarks.push_back({unknown, std::string(if_silent), "candor doctor --ollama URL   # while a model is loaded"});
  }
  return remarks;
}

bool only_cpu(const OllamaStart& start) { return start.libraries == std::set<std::string>{"cpu"}; }

std::string spelled(const std::set<std::string>& libraries) {
  std::vector<std::string> names;
  names.reserve(libraries.size());
  for (const std::string& library : libraries)
    names.emplace_back(library == "rocm"     ? "ROCm"
                       : library == "vulkan" ? "Vulkan"
                       : library == "cuda"   ? "CUDA"
                                             : library);
  return join(names, " and ");
}

Remark on_cpu(const Machine& machine, std::string evidence) {
  const OllamaStart* start = latest_start(machine);
  if (start != nullptr && !start->discovery_failures.empty()) evidence += "; " + start->discovery_failures.front();
  const bool no_gpu = machine.gpus.empty() && !machine.why_gpus_are_hidden;
  const bool dropped_igpu = start != nullptr && !start->ignored_igpus.empty();
  return {machine.has_strong_gpu() ? error
          : no_gpu                 ? note
                                   : warning,
          evidence,
          dropped_igpu ? set_for_ollama(machine, "OLLAMA_IGPU_ENABLE=1")
                       : (machine.platform == Platform::gnu_linux ? "sudo usermod -aG render,video ollama\n" : "") +
                             set_for_ollama(machine, "OLLAMA_VULKAN=1")};
}

Remark judge_context(const Machine& machine, const std::string& subject, std::uint64_t tokens) {
  const std::string evidence = fmt::format("{} {} tokens", subject, tokens);
  if (tokens >= ample_context) return {ok, evidence};
  return {warning, evidence + "; Ollama cuts a longer prompt and still answers", context_above(machine, tokens)};
}

}  // namespace

Remarks ollama_cpu(const Machine& machine) {
  Remarks remarks;
  for (const LoadedModel& model : machine.ollama_server.models) {
    remarks.push_back(model.vram_bytes > 0 ? Remark{ok, fmt::format("{} is on a GPU", model.name)}
                                           : on_cpu(machine, fmt::format("{} runs wholly on the CPU", model.name)));
  }
  // Finding a GPU does not prove that it is used, so the last load counts too.
  if (const OllamaStart* start = latest_start(machine)) {
    if (only_cpu(*start)) {
      remarks.push_back(on_cpu(machine, "at its latest start Ollama found no GPU (library=cpu)"));
    } else if (start->last_load && start->last_load->gpu_layers == 0) {
      remarks.push_back(
          on_cpu(machine, fmt::format("Ollama's last load put 0 of {} layers on a GPU", start->last_load->layers)));
    } else if (!start->libraries.empty()) {
      remarks.push_back({ok, "at its latest start Ollama found a GPU through " + spelled(start->libraries)});
    }
  }
  return with_server(machine, remarks, "Ollama names neither a device nor a loaded model");
}

Remarks ollama_backend_changed(const Machine& machine) {
  const OllamaStart* latest = latest_start(machine);
  if (latest == nullptr || latest->libraries.empty()) return {without_log(machine)};
  const auto& starts = machine.ollama_log.starts;
  const auto before = std::find_if(starts.rbegin() + 1, starts.rend(),
                                   [](const OllamaStart& start) { return !start.libraries.empty(); });
  if (before == starts.rend()) return {{unknown, "Ollama's log has only one start"}};
  if (before->libraries == latest->libraries)
    return {{ok, "Ollama's last two starts used " + spelled(latest->libraries)}};
  const std::string evidence = fmt::format("between its last two starts Ollama went from {} to {}",
                                           spelled(before->libraries), spelled(latest->libraries));
  if (only_cpu(*before)) return {{note, evidence, "ollama ps   # shows whether its models now use the GPU"}};
  return {{warning, evidence,
           restart_ollama(machine) + "   # it may have started before the GPU; else an update changed it"}};
}

Remarks ollama_igpu_ignored(const Machine& machine) {
  const OllamaStart* start = latest_start(machine);
  if (start == nullptr || (start->libraries.empty() && start->ignored_igpus.empty())) return {without_log(machine)};
  Remarks remarks{{ok, "Ollama passed over no integrated GPU"}};
  const bool has_other = !start->libraries.empty() && !only_cpu(*start);
  for (const std::string& name : start->ignored_igpus) {
    remarks.push_back({has_other ? note : warning,
                       fmt::format("Ollama passed over the integrated GPU{}{}", name.empty() ? "" : " " + name,
                                   has_other ? ", and uses another" : ""),
                       set_for_ollama(machine, "OLLAMA_IGPU_ENABLE=1")});
  }
  return remarks;
}

Remarks ollama_split(const Machine& machine) {
  const std::string fix = "candor fit MODEL   # shows which quantization and context fit in the GPU";
  Remarks remarks;
  for (const LoadedModel& model : machine.ollama_server.models) {
    if (model.vram_bytes == 0 || model.vram_bytes >= model.bytes) {
      remarks.push_back({ok, fmt::format("{} is not split", model.name)});
      continue;
    }
    const double share = static_cast<double>(model.vram_bytes) / static_cast<double>(model.bytes);
    remarks.push_back({warning,
                       fmt::format("{} has {} of its {} in VRAM: {:.0f}% is on the CPU", model.name,
                                   format_bytes(model.vram_bytes), format_bytes(model.bytes), 100 * (1 - share)),
                       fix});
  }
  // What is loaded now outranks what was.
  if (const OllamaStart* start = latest_start(machine); remarks.empty() && start != nullptr && start->last_load) {
    const auto [gpu_layers, layers, overflowing] = *start->last_load;
    const bool split = gpu_layers > 0 && (gpu_layers < layers || overflowing > 0);
    std::string evidence = fmt::format("Ollama's last load put {} of {} layers on a GPU", gpu_layers, layers);
    if (overflowing > 0) evidence += fmt::format(", but {} of them only in part", overflowing);
    remarks.push_back({split ? warning : ok, evidence, split ? fix : ""});
  }
  return with_server(machine, remarks, "Ollama tells of no loaded model");
}

Remarks ollama_context(const Machine& machine) {
  Remarks remarks;
  for (const LoadedModel& model : machine.ollama_server.models) {
    if (model.context > 0 && !model.embeds)
      remarks.push_back(judge_context(machine, model.name + " has a context of", model.context));
  }
  if (const OllamaStart* start = latest_start(machine)) {
    if (remarks.empty() && start->default_context)
      remarks.push_back(judge_context(machine, "Ollama's default context is", *start->default_context));
    if (const auto cut = start->last_cut_context) {
      remarks.push_back({note,
                         fmt::format("Ollama cut a context of {} tokens to the model's {}", cut->asked, cut->kept),
                         fmt::format("/set parameter num_ctx {}   # and tell your client the same", cut->kept)});
    }
  }
  return with_server(machine, remarks, "Ollama tells of no context");
}

Remarks ollama_truncated(const Machine& machine) {
  const OllamaStart* start = latest_start(machine);
  if (start == nullptr) return {without_log(machine)};
  Remarks remarks{{ok, "Ollama's log tells of no cut prompt since its latest start"}};
  if (start->libraries.empty()) remarks = {without_log(machine)};  // It may not reach back so far.
  if (!start->cut_prompts.empty()) {
    const auto longest = std::ranges::max(start->cut_prompts, {}, &OllamaStart::Cut::asked);
    remarks.push_back(
        {warning,
         fmt::format("Ollama cut a prompt of {} tokens to {} and still answered (cuts since its latest start: {})",
                     longest.asked, longest.kept, start->cut_prompts.size()),
         context_above(machine, longest.asked)});
  }
  if (start->cut_chats > 0) {
    remarks.push_back({warning, fmt::format("Ollama dropped a chat's older messages (times: {})", start->cut_chats),
                       start->cut_prompts.empty() ? context_above(machine, start->default_context.value_or(0)) : ""});
  }
  return remarks;
}

}  // namespace candor::doctor
