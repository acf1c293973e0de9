#include "doctor/doctor.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/log.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "store/printable.h"

namespace candor::cli {
namespace {

using doctor::Finding;
using doctor::Severity;

void print_as_json(const std::vector<Finding>& findings) {
  Json entries = Json::array();
  for (const Finding& finding : findings) {
    entries.push_back({{"id", finding.id},
                       {"severity", describe(finding.severity)},
                       {"evidence", finding.evidence},
                       {"fix", finding.fix}});
  }
  console::print(to_ascii_text({{"findings", entries}}) + "\n");
}

// One cause, such as a missing log, can leave many findings unknown.
std::vector<Finding> with_like_ones_joined(const std::vector<Finding>& findings) {
  std::vector<Finding> joined;
  for (const Finding& finding : findings) {
    const auto like = std::ranges::find_if(joined, [&](const Finding& other) {
      return finding.severity == Severity::unknown && other.severity == Severity::unknown &&
             other.evidence == finding.evidence && other.fix == finding.fix;
    });
    if (like == joined.end()) {
      joined.push_back(finding);
    } else {
      like->id += ", " + finding.id;
    }
  }
  return joined;
}

// The worst first. What is well takes one line in all, unless --verbose asks for its evidence.
void print_as_text(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
  std::string text;
  std::vector<std::string> well;
  for (const Finding& finding : with_like_ones_joined(findings)) {
    if (finding.severity == Severity::ok && log::verbosity() != log::Verbosity::verbose) {
      well.push_back(finding.id);
      continue;
    }
    text += fmt::format("{}: {}\n", describe(finding.severity), finding.id);
    for (const std::string_view line : split(finding.evidence, '\n'))
      text += fmt::format("  {}\n", store::printable(line));
    if (!finding.fix.empty()) {
      text += "  fix:\n";
      for (const std::string_view line : split(finding.fix, '\n'))
        text += fmt::format("    {}\n", store::printable(line));
    }
    text += '\n';
  }
  if (!well.empty()) text += fmt::format("ok: {}\n", join(well, ", "));
  console::print(text);
}

}  // namespace

void doctor(Flags& flags) {
  bool json = false;
  doctor::Request request;
  const auto path = [](std::optional<std::filesystem::path>& target) {
    return [&target](const std::string& value) {
      if (value.empty()) throw Error("the path is empty");
      target = value;
    };
  };
  flags.toggle("--json", "Print JSON", json);
  flags.option("--ollama-log", "FILE", "Ollama's log (default: the journal, else ~/.ollama/logs/server.log)",
               path(request.ollama_log));
  flags.option("--ollama", "URL", "Also ask the Ollama at this address what it has loaded", request.ollama_url);
  flags.option("--snapshot", "DIR", "Save what was read, without personal details, in a new folder",
               path(request.snapshot));
  flags.option("--sysroot", "DIR", "Read /sys, /proc and /dev from such a folder", path(request.sysroot));
  flags.parse();
  if (request.ollama_url && request.ollama_url->find_first_not_of("/ ") == std::string::npos)
    throw flags.usage_error("--ollama needs an address");

  const std::vector<Finding> findings = doctor::examine(request);
  json ? print_as_json(findings) : print_as_text(findings);
  if (request.snapshot) log::info(fmt::format("saved what was read in {}", request.snapshot->string()));
  std::vector<std::string> errors;
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::error) errors.push_back(finding.id);
  }
  if (!errors.empty()) throw Error("this machine needs a fix for " + join(errors, ", "));
}

}  // namespace candor::cli
