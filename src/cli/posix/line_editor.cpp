#include "cli/line_editor.h"

#include <histedit.h>

#include <cerrno>
#include <clocale>
#include <cstdio>
#include <system_error>

#include "base/console.h"
#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/strings.h"

namespace candor::cli {
namespace {

using namespace std::chrono_literals;

constexpr int history_entries = 1000;

// A terminal that has been asked to puts these around a paste.
constexpr const char* mark_pastes = "\x1b[?2004h";
constexpr const char* stop_marking_pastes = "\x1b[?2004l";
constexpr std::wstring_view paste_start = L"\x1b[200~";
constexpr std::wstring_view paste_end = L"\x1b[201~";
// No terminal sends this. It is bound to libedit's own Enter, which a key's function cannot call.
constexpr const wchar_t* accept_key = L"\x1b[299~";

// Nobody types this fast, so what follows Enter so soon was pasted with it.
constexpr auto unmarked_gap = 25ms;
constexpr auto marked_gap = 2000ms;

bool is_line_end(wchar_t c) { return c == L'\r' || c == L'\n'; }

bool remove_suffix(std::wstring& text, std::wstring_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.resize(text.size() - suffix.size());
  return true;
}

// Reads a paste into the line. `line_end` is the Enter that began an unmarked one, which is sent if it also ends with
// one; a marked paste always waits for Enter.
unsigned char take_paste(EditLine* editor, wchar_t line_end) {
  bool marked = line_end == 0;
  std::wstring text = marked ? L"" : L"\n";
  wchar_t c = 0;
  while (console::input_ready(marked ? marked_gap : unmarked_gap) && el_wgetc(editor, &c) == 1) {
    const bool second_of_crlf = is_line_end(c) && line_end != 0 && c != line_end;
    line_end = is_line_end(c) && !second_of_crlf ? c : 0;
    if (!second_of_crlf && c != 0) text += is_line_end(c) ? L'\n' : c;
    marked |= remove_suffix(text, paste_start);
    if (remove_suffix(text, paste_end)) break;
  }
  if (!marked && remove_suffix(text, L"\n")) el_wpush(editor, accept_key);
  el_winsertstr(editor, text.c_str());
  return CC_REFRESH;
}

unsigned char on_enter(EditLine* editor, wint_t key) { return take_paste(editor, static_cast<wchar_t>(key)); }
unsigned char on_paste(EditLine* editor, wint_t /*key*/) { return take_paste(editor, 0); }
const char* prompt(EditLine* /*editor*/) { return ">>> "; }

}  // namespace

struct LineEditor::State {
  // Standard output is for replies, and is drawn on only when it is the one way to the terminal.
  std::FILE* screen =
      !console::is_terminal(console::Stream::error) && console::is_terminal(console::Stream::output) ? stdout : stderr;
  std::unique_ptr<History, void (*)(History*)> past{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor{el_init("candor", stdin, screen, stderr), el_end};
  std::optional<std::filesystem::path> history_file;

  void draw(const char* text) const {
    std::fputs(text, screen);
    std::fflush(screen);
  }

  void remember(const std::string& message) {
    HistEvent event{};
    history(past.get(), &event, H_ENTER, message.c_str());
    if (!history_file) return;
    std::error_code reported_below;
    std::filesystem::create_directories(history_file->parent_path(), reported_below);
    if (history(past.get(), &event, H_SAVE, history_file->c_str()) >= 0) return;
    log::notice(file_error("save the history in", *history_file, errno).cause());
    history_file.reset();
  }
};

LineEditor::LineEditor(std::optional<std::filesystem::path> history_file) {
  // Models speak UTF-8 whatever the locale, and in the C locale libedit would drop all but ASCII.
  std::setlocale(LC_CTYPE, this_platform == Platform::macos ? "UTF-8" : "C.UTF-8");
  state_ = std::make_unique<State>();
  if (!state_->past || !state_->editor) throw Error("cannot set up line editing", "give the prompt as an argument");
  state_->history_file = std::move(history_file);

  HistEvent event{};
  history(state_->past.get(), &event, H_SETSIZE, history_entries);
  history(state_->past.get(), &event, H_SETUNIQUE, 1);
  if (state_->history_file) history(state_->past.get(), &event, H_LOAD, state_->history_file->c_str());

  EditLine* editor = state_->editor.get();
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_PROMPT, prompt);
  el_set(editor, EL_HIST, history, state_->past.get());
  el_wset(editor, EL_ADDFN, L"enter", L"Send the message, unless more of a paste follows", on_enter);
  el_wset(editor, EL_ADDFN, L"paste", L"Insert a marked paste", on_paste);
  const auto bind = [&](const wchar_t* key, const wchar_t* function) {
    el_wset(editor, EL_BIND, key, function, nullptr);
  };
  bind(L"^M", L"enter");
  bind(L"^J", L"enter");
  bind(paste_start.data(), L"paste");
  bind(accept_key, L"ed-newline");
  // The keys that readline has taught everyone.
  bind(L"^I", L"ed-insert");
  bind(L"^R", L"em-inc-search-prev");
  bind(L"^W", L"ed-delete-prev-word");
  bind(L"\x1b[3~", L"ed-delete-next-char");
  bind(L"\x1b[1;5C", L"em-next-word");
  bind(L"\x1b[1;5D", L"ed-prev-word");
}

LineEditor::~LineEditor() = default;

LineEditor::Input LineEditor::read() {
  CtrlC::forget();
  state_->draw(mark_pastes);
  int length = 0;
  const char* line = el_gets(state_->editor.get(), &length);
  state_->draw(stop_marking_pastes);
  if (line == nullptr || CtrlC::pressed()) {
    state_->draw("\n");
    return {CtrlC::pressed() ? Input::Kind::ctrl_c : Input::Kind::end};
  }
  std::string message = line;
  while (message.ends_with('\n')) message.pop_back();
  if (!trim(message).empty()) state_->remember(message);
  return {Input::Kind::message, message};
}

}  // namespace candor::cli
