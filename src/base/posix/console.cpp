#include "base/console.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <unistd.h>

#include <cerrno>

#include "base/file.h"
#include "base/signals.h"

namespace candor::console {
namespace {

bool wait_for(int descriptor, short event, int timeout_ms) {
  // Not poll(), which on macOS does not work with a terminal.
  fd_set watched{};
  FD_SET(descriptor, &watched);
  timeval patience{.tv_sec = timeout_ms / 1000, .tv_usec = static_cast<suseconds_t>(timeout_ms % 1000) * 1000};
  return select(descriptor + 1, event == POLLIN ? &watched : nullptr, event == POLLOUT ? &watched : nullptr, nullptr,
                timeout_ms < 0 ? nullptr : &patience) > 0;
}

// A parent may hand over a stream that does not block.
bool worth_retrying(int descriptor, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  wait_for(descriptor, event, -1);
  return true;
}

// On failure, errno says why.
bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(descriptor, text.data(), text.size());
    if (count >= 0) {
      text.remove_prefix(count);
    } else if (!worth_retrying(descriptor, POLLOUT)) {
      return false;
    }
  }
  return true;
}

}  // namespace

void prepare() {}

bool is_terminal(Stream stream) { return isatty(static_cast<int>(stream)) == 1; }

unsigned columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void print(std::string_view text) {
  if (write_all(STDOUT_FILENO, text)) return;
  const int error_number = errno;
  if (error_number == EPIPE) throw Stopped(Stopped::By::closed_pipe);
  throw file_error("write to", "standard output", error_number);
}

void draw(std::string_view text) { write_all(STDERR_FILENO, text); }

bool input_ready(std::chrono::milliseconds patience) {
  return wait_for(STDIN_FILENO, POLLIN, static_cast<int>(patience.count()));
}

std::size_t read_some(std::span<char> buffer) {
  while (true) {
    const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count >= 0) return count;
    if (!worth_retrying(STDIN_FILENO, POLLIN)) throw file_error("read", "standard input", errno);
  }
}

}  // namespace candor::console
