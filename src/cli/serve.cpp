#include <condition_variable>
#include <cstdlib>

#include "base/console.h"
#include "base/environment.h"
#include "base/log.h"
#include "base/platform.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/library_entry.h"
#include "cli/model_flags.h"
#include "cli/serve_options.h"
#include "cli/version.h"
#include "formats/model_file.h"
#include "server/model_service.h"
#include "server/worker/worker.h"

namespace candor::cli {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<server::HttpServer> listen(const server::Address& address) {
  if (address.is_https)
    throw Error("Candor does not serve https", "set OLLAMA_HOST without it, and put a proxy in front");
  try {
    return std::make_unique<server::HttpServer>(address.host, address.port);
  } catch (const server::AddressInUse& error) {
    const char* const ollama = address.port != server::Address().port ? ""
                               : this_platform != Platform::gnu_linux
                                   ? "if that is Ollama, quit its app\n"
                                   : "if that is Ollama, stop it with `sudo systemctl stop ollama`, or quit its app\n";
    throw Error(error.cause(), fmt::format("{}--port {} listens elsewhere", ollama, address.port % UINT16_MAX + 1));
  }
}

store::NamedModel fixed_model(ServeOptions& options, const store::ModelRequest& request) {
  const store::LocalModel local = fetch_model(request);
  options.residents.fixed_key = settings_key(local);
  store::NamedModel model = store::name_file(local.path, options.alias.value_or(local.name));
  model.layers = local.layers;
  if (const auto listed = library_entry(local)) model.digest = listed->digest;
  return model;
}

// Beside the server, which answers 503 meanwhile.
void keep_loaded(const std::stop_token& stop, server::ModelService& service) {
  try {
    service.load_fixed_model();
  } catch (const std::exception& error) {
    log::error(error.what());
    std::_Exit(1);
  }
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  while (!never.wait_for(lock, stop, 10s, [&] { return stop.stop_requested(); })) service.recover();
}

}  // namespace

void serve(Flags& flags) {
  ServeOptions options = parse_serve_options(flags);
  const std::optional<store::NamedModel> model =
      options.model ? std::optional(fixed_model(options, *options.model)) : std::nullopt;
  if (options.draft_model) fetch_model(*options.draft_model);
  server::ModelService service(options.residents, model, options.max_requests);

  const std::unique_ptr<server::HttpServer> http = listen(options.address);
  const bool port_is_news = std::exchange(options.address.port, http->port()) == 0;
  options.access.is_loopback = http->is_loopback();
  if (port_is_news || log::verbosity() != log::Verbosity::quiet)
    console::draw(fmt::format("listening on {}\n", options.address.url()));
  if (!options.access.is_loopback && options.access.api_keys.empty())
    log::notice("whoever can reach this address can use, pull and delete models; --api-key prevents that");
  if (environment::ollama_setting("GPU_OVERHEAD").value_or("0") != "0")
    log::notice("OLLAMA_GPU_OVERHEAD has no effect; a smaller -c leaves more of the GPU's memory free");

  const std::jthread loader(keep_loaded, std::ref(service));
  http->run([&](server::Exchange& exchange) { server::route(exchange, service, options.access, version()); },
            [&] {
              log::info("finishing the requests under way; a second signal ends them");
              service.drain();
            });
}

void serve_as_worker(Flags& flags) {
  ServeOptions options = parse_serve_options(flags);
  if (options.draft_model)
    options.worker.engine.model.draft_model =
        std::make_shared<const ModelFile>(store::locate(*options.draft_model).path);
  server::run_worker(options.worker);
}

}  // namespace candor::cli
