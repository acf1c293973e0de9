#include "cli/line_editor.h"

#include <array>
#include <thread>

#include "base/console.h"
#include "base/signals.h"

namespace candor::cli {

using namespace std::chrono_literals;

struct LineEditor::State {};

LineEditor::LineEditor(std::optional<std::filesystem::path> /*history_file*/) {}  // NOLINT(performance-*)
LineEditor::~LineEditor() = default;

LineEditor::Input LineEditor::read() {  // NOLINT(readability-convert-member-functions-to-static)
  CtrlC::forget();
  console::draw(">>> ");
  std::string message;
  // Nobody types this fast, so what follows Enter so soon was pasted with it.
  while (!message.ends_with('\n') || console::input_ready(25ms)) {
    std::array<char, 32768> buffer{};
    const std::size_t count = console::read_some(buffer);
    if (count == 0) {
      std::this_thread::sleep_for(100ms);  // Ctrl-C ends the read first, and is noted after.
      console::draw("\n");
      return {CtrlC::pressed() ? Input::Kind::ctrl_c : Input::Kind::end};
    }
    message.append(buffer.data(), count);
  }
  std::erase(message, '\r');
  while (message.ends_with('\n')) message.pop_back();
  return {Input::Kind::message, message};
}

}  // namespace candor::cli
