#pragma once

#include "base/adapters.h"
#include "base/platform.h"
#include "system/root.h"

namespace candor::system {

// What Windows or macOS says in place of Linux's files.
struct Report {
  Platform platform = Platform::windows;
  std::optional<std::string> release;
  std::optional<std::vector<Adapter>> adapters;  // Nothing if they cannot be listed.
};

// Nothing for Linux. A snapshot has it in /candor/adapters.json, and if that is damaged this throws.
std::optional<Report> read_report(const Root& root, AdapterDetail detail);

// These two do not ask the system for its GPUs.
Platform platform_of(const Root& root);
std::optional<std::string> reported_release(const Root& root);

}  // namespace candor::system
