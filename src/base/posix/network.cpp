#include "base/network.h"

#include <ifaddrs.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/socket_address.h"

namespace candor::network {

// posix::spawn() is what keeps sockets from a child.
Handle open_socket(int family) {
  const int descriptor = socket(family, SOCK_STREAM, 0);
  if (descriptor < 0) throw Error("cannot open a socket: " + std::generic_category().message(errno));
  const int on = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return descriptor;
}

std::optional<Handle> accept_connection(Handle listener) {
  const int descriptor = accept(listener, nullptr, nullptr);
  return descriptor < 0 ? std::nullopt : std::optional(descriptor);
}

void allow_open_files(std::uint64_t count) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= count) return;
  limit.rlim_cur = std::min<rlim_t>(count, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<std::string> own_addresses() {
  std::vector<std::string> addresses;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return addresses;
  for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) addresses.push_back(bytes_of(entry->ifa_addr));
  freeifaddrs(first);
  return addresses;
}

}  // namespace candor::network
