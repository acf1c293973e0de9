#include "cli/store_progress.h"

#include "base/error.h"
#include "base/signals.h"
#include "cli/progress.h"

namespace candor::cli {

void with_store_progress(FunctionRef<void(const store::Observer&)> work) {
  const CtrlC ctrl_c;
  Progress progress;
  try {
    work({.progress = [&](const store::Progress& now) { progress.update(now.task, now.done_bytes, now.total_bytes); },
          .cancelled = CtrlC::pressed,
          .before_message = [&] { progress.end_line(); }});
  } catch (const Error&) {
    CtrlC::throw_if_pressed();
    throw;
  }
  CtrlC::throw_if_pressed();
}

}  // namespace candor::cli
