#include "server/access.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "base/network.h"
#include "base/strings.h"

namespace candor::server {
namespace {

// A page whose own name has been pointed at this machine still sends that name as Host.
bool is_local_host(std::string_view authority) {
  const bool is_bracketed = authority.starts_with('[');
  const std::string host =
      to_lower(is_bracketed ? authority.substr(1, authority.find(']') - 1) : authority.substr(0, authority.rfind(':')));
  return host.empty() || host == "localhost" || host.ends_with(".localhost") || host.ends_with(".local") ||
         host.ends_with(".internal") || network::is_local_address(host) || host == to_lower(network::host_name());
}

// A pattern may hold one asterisk.
bool matches(std::string_view origin, std::string_view pattern) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return origin == pattern;
  return origin.starts_with(pattern.substr(0, star)) && origin.substr(star).ends_with(pattern.substr(star + 1));
}

bool is_allowed_origin(const std::string& origin, std::string_view own_host, const Access& access) {
  for (const std::string_view scheme : {"http", "https"}) {
    if (origin == fmt::format("{}://{}", scheme, to_lower(own_host))) return true;
    for (const std::string_view host : {"localhost", "127.0.0.1", "0.0.0.0"}) {
      const std::string site = fmt::format("{}://{}", scheme, host);
      if (origin == site || origin.starts_with(site + ":")) return true;
    }
  }
  for (const std::string_view scheme : {"app://", "file://", "tauri://", "vscode-webview://", "vscode-file://"}) {
    if (origin.starts_with(scheme)) return true;
  }
  return std::ranges::any_of(access.origins,
                             [&](const std::string& pattern) { return matches(origin, to_lower(trim(pattern))); });
}

// Comparing digests takes the same time whatever the keys' lengths and contents.
bool is_same_key(std::string_view offered, std::string_view key) {
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data());
    return bytes;
  };
  return CRYPTO_memcmp(digest(offered).data(), digest(key).data(), SHA256_DIGEST_LENGTH) == 0;
}

}  // namespace

std::optional<Problem> check_site(Exchange& exchange, const Access& access) {
  const std::string_view host = exchange.header("Host"), origin = exchange.header("Origin");
  if (access.is_loopback && !is_local_host(host)) {
    return Problem{
        403, fmt::format("the host {} is not a name of this machine; use localhost, or have a proxy send that as Host",
                         quote(host))};
  }
  if (origin.empty()) return std::nullopt;
  if (!is_allowed_origin(to_lower(origin), host, access)) {
    return Problem{403,
                   fmt::format("pages from {} may not use this server; OLLAMA_ORIGINS allows others", quote(origin))};
  }
  exchange.add_header("Access-Control-Allow-Origin", origin);
  exchange.add_header("Access-Control-Expose-Headers",
                      "Candor-Notice, Candor-Devices, Candor-Context, Retry-After, Server");
  exchange.add_header("Vary", "Origin");
  if (exchange.method() == "OPTIONS") {
    exchange.add_header("Access-Control-Allow-Methods", "GET, HEAD, POST, DELETE, OPTIONS");
    exchange.add_header("Access-Control-Allow-Headers", exchange.header("Access-Control-Request-Headers"));
    exchange.add_header("Access-Control-Max-Age", "7200");
  }
  return std::nullopt;
}

std::optional<Problem> check_key(Exchange& exchange, const Access& access) {
  if (access.api_keys.empty()) return std::nullopt;
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view authorization = exchange.header("Authorization");
  const bool is_bearer = equal_ignoring_case(authorization.substr(0, scheme.size()), scheme);
  for (const std::string_view offered :
       {is_bearer ? trim(authorization.substr(scheme.size())) : std::string_view(), exchange.header("x-api-key")}) {
    const auto is_offered = [&](const std::string& key) { return is_same_key(offered, key); };
    if (!offered.empty() && std::ranges::count_if(access.api_keys, is_offered) > 0) return std::nullopt;
  }
  exchange.add_header("WWW-Authenticate", "Bearer");
  return Problem{401,
                 "the API key is missing or wrong; send it as \"Authorization: Bearer KEY\" or \"x-api-key: KEY\""};
}

}  // namespace candor::server
