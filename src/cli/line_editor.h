#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace candor::cli {

// Reads messages from the terminal, with editing and history. Text that is pasted stays one message, whether or not
// the terminal marks pastes. It needs a CtrlC to be in force.
class LineEditor {
 public:
  struct Input {
    enum class Kind { message, ctrl_c, end };
    Kind kind = Kind::message;
    std::string text;
  };

  // Without a file, history lasts as long as the editor. On Windows the console edits, and keeps the history.
  explicit LineEditor(std::optional<std::filesystem::path> history_file);
  ~LineEditor();

  Input read();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace candor::cli
