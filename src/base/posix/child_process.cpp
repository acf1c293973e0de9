#include "base/child_process.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <libproc.h>
#else
#include <sys/prctl.h>
#endif

#include <array>
#include <csignal>
#include <fstream>
#include <system_error>

#include "base/error.h"
#include "base/posix/spawn.h"
#include "base/units.h"

namespace candor {
namespace {

Error cannot_start(int error_number) {
  return Error(fmt::format("cannot start another process: {}", std::generic_category().message(error_number)));
}

// Returns our end of the channel. The child has the other as its standard input.
int start(std::vector<std::string> words, pid_t& child) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) throw cannot_start(errno);
  words.insert(words.begin(), "candor");
  const int failure = posix::spawn(program_path(), std::move(words), posix::Role::worker, ends[1], child);
  close(ends[1]);
  if (failure == 0) return ends[0];
  close(ends[0]);
  throw cannot_start(failure);
}

}  // namespace

Channel Channel::to_parent() {
  struct stat status {};
  if (fstat(STDIN_FILENO, &status) != 0 || !S_ISSOCK(status.st_mode))
    throw Error("only Candor itself starts this command");
#ifndef __APPLE__
  prctl(PR_SET_NAME, "candor");  // In lists of processes it would be "exe".
#endif
  // A service manager signals every process of a service, but it is for the parent to end this one, after its work.
  for (const int number : {SIGTERM, SIGINT}) static_cast<void>(std::signal(number, SIG_IGN));
  return Channel(STDIN_FILENO);
}

Channel::~Channel() { close(handle_); }

void Channel::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::send(handle_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return;
    bytes.remove_prefix(count);
  }
}

bool Channel::read(char* data, std::size_t size) const {
  while (size > 0) {
    const ssize_t count = recv(handle_, data, size, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    data += count;
    size -= count;
  }
  return true;
}

// NOLINTNEXTLINE(readability-make-member-function-const): not on Windows.
void Channel::end_sending() { shutdown(handle_, SHUT_WR); }

bool Channel::has_bytes(std::chrono::milliseconds patience) const {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + patience;
  pollfd watched{.fd = handle_, .events = POLLIN};
  while (poll(&watched, 1, 100) <= 0) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

ChildProcess::ChildProcess(std::vector<std::string> arguments) : channel_(start(std::move(arguments), id_)) {}

std::optional<std::string> ChildProcess::find_ending() {
  int status = 0;
  if (waitpid(id_, &status, WNOHANG) == 0) return std::nullopt;
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) != SIGKILL) has_failed_ = true;
  return fmt::format("was ended by signal {}", WTERMSIG(status));
}

void ChildProcess::kill() const { ::kill(id_, SIGKILL); }
void ChildProcess::release() const {}

std::optional<std::uint64_t> ChildProcess::private_bytes() const {
#ifdef __APPLE__
  rusage_info_v0 usage{};
  if (proc_pid_rusage(id_, RUSAGE_INFO_V0, reinterpret_cast<rusage_info_t*>(&usage)) == 0)
    return usage.ri_phys_footprint;
#else
  std::ifstream status(fmt::format("/proc/{}/status", id_));
  for (std::string word; status >> word;) {
    if (std::uint64_t kibibytes = 0; word == "RssAnon:" && status >> kibibytes) return kibibytes * KiB;
  }
#endif
  return std::nullopt;
}

}  // namespace candor
