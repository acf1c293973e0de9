#pragma once

#ifdef _WIN32
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include <string>

namespace candor::network {

// The 4 or 16 bytes of an IP address. Empty for one of another family.
std::string bytes_of(const sockaddr* address);

}  // namespace candor::network
