#include "base/command_output.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>
#include <thread>

#include "base/posix/spawn.h"
#include "base/units.h"

namespace candor {
namespace {

using Clock = std::chrono::steady_clock;

CommandOutput read_until(int descriptor, Clock::time_point deadline, std::uint64_t limit_bytes) {
  std::string text;
  std::array<char, 64 * KiB> buffer{};
  while (text.size() < limit_bytes) {
    const auto left_ms = std::chrono::duration_cast<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd watched{.fd = descriptor, .events = POLLIN};
    if (left_ms <= 0 || poll(&watched, 1, static_cast<int>(left_ms)) <= 0) break;
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count <= 0) return {.text = std::move(text), .whole = count == 0};
    text.append(buffer.data(), count);
  }
  return {.text = std::move(text)};
}

// `start_child` is given the descriptor to write to.
CommandOutput collect(FunctionRef<std::optional<pid_t>(int)> start_child, std::chrono::milliseconds patience,
                      std::uint64_t limit_bytes) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return {};
  const auto child = start_child(ends[1]);
  close(ends[1]);
  const Clock::time_point deadline = Clock::now() + patience;
  CommandOutput output = read_until(ends[0], deadline, limit_bytes);
  close(ends[0]);
  if (!child) return {};
  // A program closes its output a moment before it ends.
  int status = 0;
  while (waitpid(*child, &status, WNOHANG) == 0) {
    if (!output.whole || Clock::now() > deadline) kill(*child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    // One that is stuck in a GPU's kernel driver cannot even be killed.
    if (Clock::now() > deadline + std::chrono::milliseconds(100)) return {.text = std::move(output.text)};
  }
  output.whole = output.whole && status == 0;
  return output;
}

// No destructor may run in a copy, nor may an exception carry on with the original's work.
[[noreturn]] void write_and_end(FunctionRef<std::string()> produce, int output) {
  try {
    const std::string text = produce();
    _exit(write(output, text.data(), text.size()) == std::ssize(text) ? 0 : 1);
  } catch (...) {
    _exit(1);
  }
}

}  // namespace

CommandOutput command_output(const std::vector<std::string>& words, std::chrono::milliseconds patience,
                             std::uint64_t limit_bytes) {
  const auto start = [&](int output) {
    pid_t child = 0;
    const int failure = posix::spawn(words.at(0), words, posix::Role::command, output, child);
    return failure == 0 ? std::optional(child) : std::nullopt;
  };
  return collect(start, patience, limit_bytes);
}

CommandOutput output_of_copy(FunctionRef<std::string()> produce, std::chrono::milliseconds patience,
                             std::uint64_t limit_bytes) {
  const auto start_copy = [&](int output) {
    const pid_t child = fork();
    if (child == 0) write_and_end(produce, output);
    return child > 0 ? std::optional(child) : std::nullopt;
  };
  return collect(start_copy, patience, limit_bytes);
}

}  // namespace candor
