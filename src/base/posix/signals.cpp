#include "base/signals.h"

#include <csignal>
#include <cstdlib>

namespace candor {
namespace {

using Handler = void (*)(int);

// Without SA_RESTART, so that a wait for input ends too.
Handler handle(int signal, Handler handler) {
  struct sigaction action {};
  struct sigaction previous {};
  action.sa_handler = handler;
  sigaction(signal, &action, &previous);
  return previous.sa_handler;
}

[[noreturn]] void die_of(int signal) {
  handle(signal, SIG_DFL);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_UNBLOCK, &all, nullptr);
  std::raise(signal);
  std::_Exit(128 + signal);  // The first process of a container survives its own signals.
}

void note_ctrl_c(int signal) {
  if (!CtrlC::note()) die_of(signal);
}

}  // namespace

void exit_as(const Stopped& stopped) { die_of(stopped.cause() == Stopped::By::ctrl_c ? SIGINT : SIGPIPE); }

void report_failed_writes() {
  handle(SIGPIPE, SIG_IGN);
  handle(SIGXFSZ, SIG_IGN);
}

CtrlC::CtrlC() : previous_handler_(handle(SIGINT, note_ctrl_c)) {}
CtrlC::~CtrlC() { handle(SIGINT, previous_handler_); }

}  // namespace candor
