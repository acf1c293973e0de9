#include "base/windows/spawn.h"

#include <array>

namespace candor::windows {
namespace {

Owned inheritable_copy(HANDLE stream) {
  const Owned nowhere = open("NUL", GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING);
  HANDLE copy = nullptr;
  // A service, or a program without a console, may have no standard streams.
  for (HANDLE original : {stream == INVALID_HANDLE_VALUE ? nullptr : stream, nowhere.get()}) {
    if (DuplicateHandle(GetCurrentProcess(), original, GetCurrentProcess(), &copy, 0, TRUE, DUPLICATE_SAME_ACCESS))
      break;
  }
  return Owned(copy);
}

}  // namespace

// Backslashes are doubled only where a quotation mark follows them.
std::string command_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    line += line.empty() ? "\"" : " \"";
    std::size_t backslashes = 0;
    for (const char c : word) {
      if (c == '"') line.append(backslashes + 1, '\\');
      backslashes = c == '\\' ? backslashes + 1 : 0;
      line += c;
    }
    line.append(backslashes, '\\') += '"';
  }
  return line;
}

Owned spawn(const std::vector<std::string>& words, HANDLE input, HANDLE output, HANDLE error,
            std::error_code& failure) {
  const std::array copies = {inheritable_copy(input), inheritable_copy(output), inheritable_copy(error)};
  std::array streams = {copies[0].get(), copies[1].get(), copies[2].get()};

  SIZE_T list_bytes = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &list_bytes);
  std::vector<std::byte> list(list_bytes);
  STARTUPINFOEXW start{.StartupInfo = {.cb = sizeof start,
                                       .dwFlags = STARTF_USESTDHANDLES,
                                       .hStdInput = streams[0],
                                       .hStdOutput = streams[1],
                                       .hStdError = streams[2]},
                       .lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(list.data())};
  InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &list_bytes);
  UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                            static_cast<void*>(streams.data()), sizeof streams, nullptr, nullptr);

  std::wstring line = widen(command_line(words));
  PROCESS_INFORMATION started{};
  // A group of its own keeps the console's Ctrl-C from it.
  if (CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE,
                     EXTENDED_STARTUPINFO_PRESENT | CREATE_NEW_PROCESS_GROUP, nullptr, nullptr, &start.StartupInfo,
                     &started)) {
    CloseHandle(started.hThread);
  } else {
    failure = last_error();
  }
  DeleteProcThreadAttributeList(start.lpAttributeList);
  return Owned(started.hProcess);
}

}  // namespace candor::windows
