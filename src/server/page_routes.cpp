// The routes of page.h that answer in JSON.
#include <nlohmann/json.hpp>

#include "server/answer.h"
#include "server/page.h"
#include "server/store_routes.h"
#include "server/writing.h"

namespace candor::server::page {
namespace {

Json or_null(std::optional<std::uint64_t> number) { return number ? Json(*number) : Json(); }

store::NamedModel changeable_model(Service& service, const Field& body) {
  if (service.has_fixed_model())
    throw Error("this server was started with one model and its context", "start it with another -c, or without -m");
  return service.find(store_routes::named_model(body));
}

}  // namespace

void status(Exchange& exchange, Service& service) {
  const Counters counters = service.counters();
  respond_json(exchange, {{"has_fixed_model", service.has_fixed_model()},
                          {"generated_tokens", counters.generated_tokens},
                          {"processing", counters.processing},
                          {"waiting", counters.waiting},
                          {"models", store_routes::describe_running(service)}});
}

void machine(Exchange& exchange, Service& service) {
  const Survey survey = service.survey();
  Json devices = Json::array();
  for (const SurveyedDevice& device : survey.devices) {
    devices.push_back({{"id", device.id},
                       {"identity", device.identity},
                       {"name", device.name},
                       {"driver", device.driver},
                       {"kind", device.kind},
                       {"is_gpu", device.is_gpu},
                       {"total_bytes", or_null(device.total_bytes)},
                       {"others_bytes", or_null(device.others_bytes)},
                       {"has_passed", device.has_passed},
                       {"rejections", device.rejections}});
  }
  Json findings = Json::array();
  for (const auto& [id, severity, evidence, fix] : survey.findings)
    findings.push_back({{"id", id}, {"severity", severity}, {"evidence", evidence}, {"fix", fix}});
  respond_json(exchange, {{"devices", devices}, {"findings", findings}});
}

void fit(Exchange& exchange, Service& service) {
  Json contexts = Json::array();
  for (const Fit& fit : service.fits(changeable_model(service, read_json(exchange)))) {
    contexts.push_back({{"context", fit.context},
                        {"fits", fit.fits},
                        {"is_default", fit.is_default},
                        {"problem", fit.problem.empty() ? Json() : Json(store::without_paths(fit.problem))},
                        {"devices", store_routes::describe_parts(fit.devices)}});
  }
  respond_json(exchange, {{"contexts", contexts}});
}

void load(Exchange& exchange, Service& service) {
  const Field body = read_json(exchange);
  const store::NamedModel model = changeable_model(service, body);
  const auto context = body["context"].as<std::uint32_t>();
  if (context == 0) body["context"].refuse("must be positive");
  Answer answer(
      exchange, service,
      {.model = model.name, .demands = {.context = context, .is_exact = true}, .request = {.task = Task::load}});
  answer.collect();
  respond_json(exchange, with_notices({{"model", answer.model()}}, answer));
}

}  // namespace candor::server::page
