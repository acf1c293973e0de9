#include "base/child_process.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/units.h"
#include "base/windows/spawn.h"
// After windows.h.
#include <psapi.h>

namespace candor {
namespace {

using windows::to_native;

constexpr DWORD pipe_bytes = MiB;

Error cannot_start(std::error_code cause) { return Error("cannot start another process: " + cause.message()); }

// The pipe is overlapped, or a thread that waits to read would block one that writes.
Handle start(std::vector<std::string> words, Handle& child) {
  const std::wstring name =
      windows::widen(fmt::format(R"(\\.\pipe\candor-{}-{:08x})", GetCurrentProcessId(), std::random_device()()));
  windows::Owned ours = windows::own(
      CreateNamedPipeW(name.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                       PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, pipe_bytes, pipe_bytes, 0, nullptr));
  if (!ours) throw cannot_start(windows::last_error());
  const windows::Owned theirs = windows::own(CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr,
                                                         OPEN_EXISTING, FILE_FLAG_OVERLAPPED, nullptr));
  if (!theirs) throw cannot_start(windows::last_error());

  words.insert(words.begin(), program_path().string());
  std::error_code failure;
  windows::Owned process =
      windows::spawn(words, theirs.get(), GetStdHandle(STD_OUTPUT_HANDLE), GetStdHandle(STD_ERROR_HANDLE), failure);
  if (!process) throw cannot_start(failure);
  child = windows::from_native(process.release());
  return windows::from_native(ours.release());
}

struct Transfer {
  DWORD bytes = 0;
  DWORD error = 0;  // ERROR_OPERATION_ABORTED if the time ran out.
};

// `operation` is ReadFile or WriteFile.
Transfer transfer(auto operation, Handle pipe, auto* data, std::size_t size, DWORD patience_ms = INFINITE) {
  const windows::Owned done(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  OVERLAPPED request{};
  request.hEvent = done.get();
  const auto part = static_cast<DWORD>(std::min<std::size_t>(size, pipe_bytes));
  if (!operation(to_native(pipe), data, part, nullptr, &request)) {
    if (GetLastError() != ERROR_IO_PENDING) return {.error = GetLastError()};
    if (WaitForSingleObject(done.get(), patience_ms) == WAIT_TIMEOUT) CancelIoEx(to_native(pipe), &request);
  }
  Transfer result;
  if (!GetOverlappedResult(to_native(pipe), &request, &result.bytes, TRUE)) result.error = GetLastError();
  return result;
}

BOOL WINAPI ignore_keys(DWORD event) { return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT; }

}  // namespace

Channel Channel::to_parent() {
  HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
  // A shell's pipe goes one way, so it has a buffer for only one.
  DWORD out_bytes = 0;
  DWORD in_bytes = 0;
  if (!GetNamedPipeInfo(input, nullptr, &out_bytes, &in_bytes, nullptr) || out_bytes < pipe_bytes ||
      in_bytes < pipe_bytes)
    throw Error("only Candor itself starts this command");
  SetConsoleCtrlHandler(ignore_keys, TRUE);
  SetErrorMode(SEM_NOGPFAULTERRORBOX);  // A crash is for the parent to report, and must not wait for a click.
  return Channel(windows::from_native(input));
}

Channel::~Channel() { CloseHandle(to_native(handle_)); }

void Channel::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const Transfer sent = transfer(WriteFile, handle_, bytes.data(), bytes.size());
    if (sent.error != 0) return;
    bytes.remove_prefix(sent.bytes);
  }
}

bool Channel::read(char* data, std::size_t size) const {
  for (std::size_t have = 0; have < size;) {
    const Transfer received = transfer(ReadFile, handle_, data + have, size - have);
    if (received.error != 0) return false;
    have += received.bytes;
  }
  return true;
}

// A side that has stopped reading must not hold this up: it is about to be killed.
void Channel::end_sending() {
  const std::lock_guard lock(sending_);
  transfer(WriteFile, handle_, &end_mark, sizeof end_mark, 1000);
}

// A read of no bytes ends when there are some.
bool Channel::has_bytes(std::chrono::milliseconds patience) const {
  char none = 0;
  const auto patience_ms = static_cast<DWORD>(std::clamp<std::int64_t>(patience.count(), 0, INFINITE - 1));
  return transfer(ReadFile, handle_, &none, 0, patience_ms).error != ERROR_OPERATION_ABORTED;
}

ChildProcess::ChildProcess(std::vector<std::string> arguments) : channel_(start(std::move(arguments), id_)) {}

std::optional<std::string> ChildProcess::find_ending() {
  if (WaitForSingleObject(to_native(id_), 0) == WAIT_TIMEOUT) return std::nullopt;
  DWORD status = 0;
  GetExitCodeProcess(to_native(id_), &status);
  constexpr DWORD aborted = 3;
  const bool is_exception = status >> 28 == 0xC || status >> 28 == 0x8;
  if (is_exception || status == aborted) has_failed_ = true;
  return is_exception ? fmt::format("was ended by exception {:#x}", status)
                      : fmt::format("exited with status {}", status);
}

void ChildProcess::kill() const { TerminateProcess(to_native(id_), 1); }
void ChildProcess::release() const { CloseHandle(to_native(id_)); }

std::optional<std::uint64_t> ChildProcess::private_bytes() const {
  PROCESS_MEMORY_COUNTERS counters{};
  if (!GetProcessMemoryInfo(to_native(id_), &counters, sizeof counters)) return std::nullopt;
  // The first counts pages that were never touched, and the second those of files.
  return std::min(counters.PagefileUsage, counters.WorkingSetSize);
}

}  // namespace candor
