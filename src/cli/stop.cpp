#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/server_client.h"
#include "store/printable.h"

namespace candor::cli {

void stop(Flags& flags) {
  std::string model;
  flags.argument("MODEL", "A name from `candor ps`", model);
  flags.parse();

  ServerClient server = ServerClient::require();
  const server::Field answer = [&] {
    try {
      return server.post("/api/generate", {{"model", model}, {"keep_alive", 0}});
    } catch (const ServerError& error) {
      if (error.status != 404) throw;
      throw Error(fmt::format("the server has no model {}", quote(model)), "`candor ps` lists those that are loaded");
    }
  }();
  if (answer["notices"]) throw Error(store::printable(join(answer["notices"].texts(), "; ")), "stop the server itself");
  log::info(fmt::format("{} is unloaded, or will be when its requests are done", store::printable(model)));
}

}  // namespace candor::cli
