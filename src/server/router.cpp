#include "server/router.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/signals.h"
#include "base/strings.h"
#include "server/adapters.h"
#include "server/page.h"
#include "server/store_routes.h"

namespace candor::server {
namespace {

struct Route {
  std::string_view methods;
  std::string_view path;  // One that ends in an asterisk is a prefix.
  Protocol protocol;
  void (*answer)(Exchange&, Service&);  // Null for the version, which is the router's to tell.
  bool needs_key = true;
};

constexpr std::string_view get = "GET, HEAD", post = "POST";

constexpr auto routes = std::to_array<Route>({
    {get, "/", Protocol::ollama, page::front, false},
    {get, "/page/*", Protocol::ollama, page::file, false},
    {get, "/candor/status", Protocol::ollama, page::status},
    {get, "/candor/machine", Protocol::ollama, page::machine},
    {post, "/candor/fit", Protocol::ollama, page::fit},
    {post, "/candor/load", Protocol::ollama, page::load},

    {get, "/api/version", Protocol::ollama, nullptr},
    {post, "/api/chat", Protocol::ollama, ollama::chat},
    {post, "/api/generate", Protocol::ollama, ollama::generate},
    {post, "/api/embed", Protocol::ollama, ollama::embed},
    {post, "/api/embeddings", Protocol::ollama, ollama::embeddings},
    {get, "/api/tags", Protocol::ollama, store_routes::tags},
    {post, "/api/show", Protocol::ollama, store_routes::show},
    {get, "/api/ps", Protocol::ollama, store_routes::ps},
    {post, "/api/pull", Protocol::ollama, store_routes::pull},
    {post, "/api/create", Protocol::ollama, store_routes::create},
    {post, "/api/copy", Protocol::ollama, store_routes::copy},
    {"DELETE", "/api/delete", Protocol::ollama, store_routes::remove},
    {"HEAD, POST", "/api/blobs/*", Protocol::ollama, store_routes::blob},

    {post, "/v1/chat/completions", Protocol::openai, openai::chat},
    {post, "/chat/completions", Protocol::openai, openai::chat},
    {post, "/v1/completions", Protocol::openai, openai::completions},
    {post, "/v1/responses", Protocol::openai, openai::responses},
    {post, "/responses", Protocol::openai, openai::responses},
    {post, "/v1/embeddings", Protocol::openai, openai::embeddings},
    {get, "/v1/models", Protocol::openai, openai::models},
    {get, "/models", Protocol::openai, openai::models},
    {get, "/v1/models/*", Protocol::openai, openai::model},

    {post, "/v1/messages", Protocol::anthropic, anthropic::messages},
    {post, "/v1/messages/count_tokens", Protocol::anthropic, anthropic::count_tokens},

    {get, "/health", Protocol::llama_server, llama_server::health, false},
    {get, "/v1/health", Protocol::llama_server, llama_server::health, false},
    {get, "/props", Protocol::llama_server, llama_server::props},
    {get, "/metrics", Protocol::llama_server, llama_server::metrics},
    {post, "/completion", Protocol::llama_server, llama_server::completion},
    {post, "/completions", Protocol::llama_server, llama_server::completion},
    {post, "/infill", Protocol::llama_server, llama_server::infill},
    {post, "/embedding", Protocol::llama_server, llama_server::embedding},
    {post, "/embeddings", Protocol::llama_server, llama_server::embedding},
    {post, "/tokenize", Protocol::llama_server, llama_server::tokenize},
    {post, "/detokenize", Protocol::llama_server, llama_server::detokenize},
    {post, "/apply-template", Protocol::llama_server, llama_server::apply_template},
});

const Route* find_route(std::string_view path) {
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  const auto* found = std::ranges::find_if(routes, [&](const Route& route) {
    return route.path.ends_with('*') ? path.starts_with(route.path.substr(0, route.path.size() - 1))
                                     : path == route.path;
  });
  return found == routes.end() ? nullptr : found;
}

bool takes(const Route& route, std::string_view method) {
  return std::ranges::any_of(split(route.methods, ','), [&](std::string_view name) { return trim(name) == method; });
}

std::optional<Problem> answer(Exchange& exchange, Service& service, const Access& access, const Route* found,
                              std::string_view version) {
  if (auto problem = check_site(exchange, access)) return problem;
  if (exchange.method() == "OPTIONS") {  // A browser asks this before it sends a key.
    exchange.respond(204, "", "");
    return std::nullopt;
  }
  if (!found || found->needs_key) {
    if (auto problem = check_key(exchange, access)) return problem;
  }
  if (!found) return Problem{404, fmt::format("there is no route {}", quote(exchange.path()))};
  if (!takes(*found, exchange.method())) {
    exchange.add_header("Allow", found->methods);
    return Problem{405, fmt::format("{} takes {}, not {}", found->path, found->methods, quote(exchange.method()))};
  }
  try {
    found->answer ? found->answer(exchange, service) : ollama::version(exchange, version);
    return std::nullopt;
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    return problem_of(error);
  }
}

}  // namespace

void route(Exchange& exchange, Service& service, const Access& access, std::string_view version) {
  const Route* found = find_route(exchange.path());
  const std::optional<Problem> problem = answer(exchange, service, access, found, version);
  const std::string request = quote(fmt::format("{} {}", exchange.method(), exchange.path()));
  if (!problem) return log::detail(request);
  const std::string line = fmt::format("{}: {} {}", request, problem->status, quote(problem->message));
  problem->status == 500 ? log::error(line) : log::detail(line);
  const Protocol by_prefix = exchange.path().starts_with("/api/") ? Protocol::ollama : Protocol::openai;
  report(exchange, found ? found->protocol : by_prefix, *problem);
}

}  // namespace candor::server
