#include "base/signals.h"

#include <cstdlib>

#include "base/windows/api.h"

namespace candor {
namespace {

// What this leaves alone goes on to the system's handler, which ends the process.
BOOL WINAPI note_ctrl_c(DWORD event) { return event == CTRL_C_EVENT && CtrlC::note(); }

}  // namespace

// A shell takes the first status for Ctrl-C. Windows has none for a closed pipe.
void exit_as(const Stopped& stopped) {
  std::exit(stopped.cause() == Stopped::By::ctrl_c ? static_cast<int>(STATUS_CONTROL_C_EXIT) : 1);
}

void report_failed_writes() {}

CtrlC::CtrlC() { SetConsoleCtrlHandler(note_ctrl_c, TRUE); }
CtrlC::~CtrlC() { SetConsoleCtrlHandler(note_ctrl_c, FALSE); }

}  // namespace candor
