#include <set>

#include "base/console.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/store_progress.h"
#include "store/remove.h"

namespace candor::cli {

void rm(Flags& flags) {
  std::vector<std::string> names;
  flags.arguments("MODEL", "A name from `candor list`", names);
  flags.parse();
  if (names.empty()) throw flags.usage_error("no model was named");

  // All are found first, so that a mistyped name removes nothing.
  std::vector<store::Entry> entries;
  std::set<std::filesystem::path> records;
  for (const std::string& name : names) {
    store::Entry entry = store::find_removable(name);
    if (records.insert(entry.record_path()).second) entries.push_back(std::move(entry));
  }
  with_store_progress([&](const store::Observer& observer) {
    for (const store::Entry& entry : entries) {
      const store::Removal removal = store::remove(entry, observer);
      console::print(fmt::format("removed {}, which freed {}\n", entry.full_name(), format_bytes(removal.freed_bytes)));
      if (removal.kept_bytes == 0) continue;
      log::info(fmt::format("kept {} in the Hugging Face cache, which another model needs or another program fetched",
                            format_bytes(removal.kept_bytes)));
    }
  });
}

}  // namespace candor::cli
