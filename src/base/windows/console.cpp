#include "base/console.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "base/file.h"
#include "base/signals.h"
#include "base/windows/api.h"

namespace candor::console {
namespace {

HANDLE handle_of(Stream stream) {
  constexpr std::array names = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
  return GetStdHandle(names.at(static_cast<std::size_t>(stream)));
}

bool write_all(Stream stream, std::string_view text) {
  for (DWORD count = 0; !text.empty(); text.remove_prefix(count)) {
    const auto size = static_cast<DWORD>(std::min<std::size_t>(text.size(), 1 << 14));
    if (!WriteFile(handle_of(stream), text.data(), size, &count, nullptr)) return false;
  }
  return true;
}

// A console's queue also holds changes of focus and released keys.
bool has_typed_text() {
  std::array<INPUT_RECORD, 64> events{};
  DWORD count = 0;
  PeekConsoleInputW(handle_of(Stream::input), events.data(), events.size(), &count);
  return std::any_of(events.begin(), events.begin() + count, [](const INPUT_RECORD& event) {
    return event.EventType == KEY_EVENT && event.Event.KeyEvent.bKeyDown && event.Event.KeyEvent.uChar.UnicodeChar != 0;
  });
}

bool would_read() {
  if (is_terminal(Stream::input)) return has_typed_text();
  DWORD ready = 0;
  return !PeekNamedPipe(handle_of(Stream::input), nullptr, 0, nullptr, &ready, nullptr) || ready > 0;
}

// A console gives other letters than ASCII's only as UTF-16. Ctrl-Z at the start of a line is its end of input.
std::size_t read_typed(std::span<char> buffer) {
  std::vector<wchar_t> units(std::min<std::size_t>(buffer.size() / 3, 8192));
  DWORD count = 0;
  ReadConsoleW(handle_of(Stream::input), units.data(), static_cast<DWORD>(units.size() - 1), &count, nullptr);
  if (count == 0 || units[0] == 0x1a) return 0;
  if (DWORD more = 0; IS_HIGH_SURROGATE(units[count - 1])) {
    ReadConsoleW(handle_of(Stream::input), &units[count], 1, &more, nullptr);
    count += more;
  }
  return windows::narrow({units.data(), count}).copy(buffer.data(), buffer.size());
}

}  // namespace

void prepare() {
  static const UINT code_page = GetConsoleOutputCP();
  // Of programs that share a console, only the one that changed it puts it back.
  if (code_page != CP_UTF8 && SetConsoleOutputCP(CP_UTF8)) std::atexit([] { SetConsoleOutputCP(code_page); });
  for (const Stream stream : {Stream::output, Stream::error}) {
    if (DWORD mode = 0; GetConsoleMode(handle_of(stream), &mode))
      SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
}

bool is_terminal(Stream stream) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode);
}

unsigned columns() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (!GetConsoleScreenBufferInfo(handle_of(Stream::error), &screen)) return 80;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

void print(std::string_view text) {
  if (write_all(Stream::output, text)) return;
  const DWORD number = GetLastError();
  if (number == ERROR_NO_DATA || number == ERROR_BROKEN_PIPE || number == ERROR_PIPE_NOT_CONNECTED)
    throw Stopped(Stopped::By::closed_pipe);
  throw file_error("write to", "standard output", windows::last_error());
}

void draw(std::string_view text) { write_all(Stream::error, text); }

bool input_ready(std::chrono::milliseconds patience) {
  using Clock = std::chrono::steady_clock;
  for (const auto deadline = Clock::now() + patience; !would_read(); Sleep(5)) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

std::size_t read_some(std::span<char> buffer) {
  if (is_terminal(Stream::input)) return read_typed(buffer);
  DWORD count = 0;
  if (!ReadFile(handle_of(Stream::input), buffer.data(), static_cast<DWORD>(buffer.size()), &count, nullptr) &&
      GetLastError() != ERROR_BROKEN_PIPE && GetLastError() != ERROR_HANDLE_EOF) {
    throw file_error("read", "standard input", windows::last_error());
  }
  return count;
}

}  // namespace candor::console
