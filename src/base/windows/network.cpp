#include "base/network.h"

#include <array>

#include "base/error.h"
#include "base/socket_address.h"
#include "base/windows/api.h"
// After the sockets' header.
#include <iphlpapi.h>

namespace candor::network {

// windows::spawn() is what keeps sockets from a child. SO_REUSEADDR would let two servers share a port here.
Handle open_socket(int family) {
  const SOCKET listener = socket(family, SOCK_STREAM, IPPROTO_TCP);
  if (listener == INVALID_SOCKET) throw Error("cannot open a socket: " + windows::last_error().message());
  const DWORD off = 0;  // As on the other systems, "::" takes IPv4 too.
  if (family == AF_INET6)
    setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, reinterpret_cast<const char*>(&off), sizeof off);
  return listener;
}

std::optional<Handle> accept_connection(Handle listener) {
  const SOCKET connection = accept(listener, nullptr, nullptr);
  return connection == INVALID_SOCKET ? std::nullopt : std::optional<Handle>(connection);
}

void allow_open_files(std::uint64_t /*count*/) {}

std::string host_name() {
  std::array<wchar_t, 256> name{};
  DWORD size = name.size();
  GetComputerNameExW(ComputerNameDnsHostname, name.data(), &size);
  return windows::narrow(name.data());
}

std::vector<std::string> own_addresses() {
  std::vector<IP_ADAPTER_ADDRESSES> adapters(1024);
  auto bytes = static_cast<ULONG>(adapters.size() * sizeof adapters[0]);
  std::vector<std::string> addresses;
  if (GetAdaptersAddresses(AF_UNSPEC, 0, nullptr, adapters.data(), &bytes) != ERROR_SUCCESS) return addresses;
  for (const IP_ADAPTER_ADDRESSES* adapter = adapters.data(); adapter; adapter = adapter->Next) {
    for (const auto* entry = adapter->FirstUnicastAddress; entry; entry = entry->Next)
      addresses.push_back(bytes_of(entry->Address.lpSockaddr));
  }
  return addresses;
}

}  // namespace candor::network
