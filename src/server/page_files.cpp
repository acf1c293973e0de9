// The routes of page.h that serve the embedded files.
#include <algorithm>
#include <array>

#include "base/strings.h"
#include "server/json.h"
#include "server/page.h"
#include "server/problem.h"

namespace candor::server::page {
namespace {

using namespace std::string_view_literals;

struct File {
  std::string_view name, bytes;
};

constexpr auto files = std::to_array<File>({
#include "embedded/page.inc"
});

// Whatever a model writes can neither run nor make the browser fetch anything.
constexpr std::string_view policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'";

std::string_view type_of(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

void send(Exchange& exchange, std::string_view name) {
  const auto* const found = std::ranges::find(files, name, &File::name);
  if (found == files.end()) return report(exchange, Protocol::ollama, {404, "the page has no file " + quote(name)});
  exchange.add_header("Content-Security-Policy", policy);
  exchange.add_header("X-Content-Type-Options", "nosniff");
  exchange.add_header("Referrer-Policy", "no-referrer");
  exchange.add_header("Cache-Control", "no-cache");
  exchange.respond(200, type_of(name), found->bytes);
}

}  // namespace

// Some HTTP libraries accept HTML by default, but only a browser asks for XHTML beside it.
void front(Exchange& exchange, Service& /*service*/) {
  exchange.add_header("Vary", "Accept");
  const std::string accepted = to_lower(exchange.header("Accept"));
  if (accepted.starts_with("text/html") && accepted.find("application/xhtml+xml") != std::string::npos)
    return send(exchange, "index.html");
  exchange.respond(200, "text/plain; charset=utf-8", "Ollama is running");  // Clients look for these words.
}

void file(Exchange& exchange, Service& /*service*/) { send(exchange, exchange.path().substr("/page/"sv.size())); }

}  // namespace candor::server::page
