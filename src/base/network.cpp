#include "base/network.h"

#include <algorithm>

#include "base/socket_address.h"

namespace candor::network {
namespace {

template <class Address>
std::string as_bytes(const Address& address) {
  return {reinterpret_cast<const char*>(&address), sizeof address};
}

bool is_of_an_interface(const std::string& address) { return std::ranges::count(own_addresses(), address) > 0; }

}  // namespace

std::string bytes_of(const sockaddr* address) {
  if (address == nullptr) return {};
  if (address->sa_family == AF_INET) return as_bytes(reinterpret_cast<const sockaddr_in*>(address)->sin_addr);
  if (address->sa_family == AF_INET6) return as_bytes(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  return {};
}

// The private ranges are those of RFC 1918 and RFC 4193.
bool is_local_address(const std::string& text) {
  if (in_addr v4{}; inet_pton(AF_INET, text.c_str(), &v4) == 1) {
    const std::uint32_t bits = ntohl(v4.s_addr);
    return bits == 0 || bits >> 24 == 127 || bits >> 24 == 10 || bits >> 20 == 0xac1 || bits >> 16 == 0xc0a8 ||
           is_of_an_interface(as_bytes(v4));
  }
  in6_addr v6{};
  return inet_pton(AF_INET6, text.c_str(), &v6) == 1 &&
         (IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6) || v6.s6_addr[0] >> 1 == 0x7e ||
          is_of_an_interface(as_bytes(v6)));
}

}  // namespace candor::network
