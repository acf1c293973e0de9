#pragma once

#include <atomic>
#include <exception>

namespace candor {

// Not a failure: whoever started the program wants no more of it. It unwinds the stack, so that unfinished files are
// removed, and the program then ends with exit_as().
class Stopped : public std::exception {
 public:
  enum class By { ctrl_c, closed_pipe };

  explicit Stopped(By cause) : cause_(cause) {}
  By cause() const { return cause_; }
  const char* what() const noexcept override { return "stopped"; }

 private:
  By cause_;
};

// Ends the process by the signal that stands for the cause, which is how a shell knows to leave its loop.
[[noreturn]] void exit_as(const Stopped& stopped);

// Makes a write to a closed pipe, or past the limit on file size, fail like any other instead of killing the process.
void report_failed_writes();

// While one exists, Ctrl-C is only noted; pressed again before forget(), it ends the process as usual. They may nest.
class CtrlC {
 public:
  CtrlC();
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;
  ~CtrlC();

  static bool pressed() { return is_pressed; }
  static void throw_if_pressed() {
    if (pressed()) throw Stopped(Stopped::By::ctrl_c);
  }
  static void forget() { is_pressed = false; }
  // For the system's handler. False if it had been pressed already.
  static bool note() { return !is_pressed.exchange(true); }

 private:
  static inline std::atomic<bool> is_pressed = false;
  void (*previous_handler_)(int) = nullptr;
};

}  // namespace candor
