#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/platform.h"

// What a server needs of the system beyond Boost.Asio, whose own sockets a child process would inherit.
namespace candor::network {

// A TCP socket of the address family to listen on, closed to child processes. It may take a port whose last connections
// linger, but none that another listens on.
Handle open_socket(int family);
// Likewise, a connection that is waiting. Nothing if it has gone, or if there is no descriptor for it.
std::optional<Handle> accept_connection(Handle listener);
// Raises the limit on open files to `count`, or as near as is allowed.
void allow_open_files(std::uint64_t count);

std::string host_name();
// Those of this machine's interfaces, each as its 4 or 16 bytes.
std::vector<std::string> own_addresses();
// Whether `text` is an IP address that is loopback, private, unspecified or one of this machine's.
bool is_local_address(const std::string& text);

}  // namespace candor::network
