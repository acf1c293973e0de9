#include "server/worker/surveying.h"

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/processor.h"
#include "doctor/doctor.h"
#include "engine/discovery.h"
#include "engine/gpu_watch.h"
#include "verify/verdict.h"

namespace candor::server {
namespace {

std::optional<std::uint64_t> others_bytes(const DeviceInfo& info, const std::vector<HeldMemory>& held) {
  if (!info.total_bytes || !info.free_bytes) return std::nullopt;
  std::uint64_t accounted = *info.free_bytes;
  for (const HeldMemory& some : held) accounted += some.identity == info.identity() ? some.bytes : 0;
  return *info.total_bytes - std::min(accounted, *info.total_bytes);
}

SurveyedDevice survey_device(const Device& device, const std::vector<HeldMemory>& held) {
  DeviceInfo info = device.info();
  if (!info.is_gpu()) info.total_bytes = total_memory_bytes();
  SurveyedDevice surveyed{info.id,          info.identity(),         info.name,
                          info.detail,      describe(info.kind),     info.is_gpu(),
                          info.total_bytes, others_bytes(info, held)};
  if (!device.needs_proof()) return surveyed;
  const verify::Verdict verdict(gpu_setting(info));
  surveyed.has_passed = !verdict.passed.empty();
  for (const auto& [variant, reason] : verdict.rejections)
    surveyed.rejections.push_back(fmt::format("{}.{} is not used, because {}", variant.kernel, variant.rung, reason));
  return surveyed;
}

}  // namespace

Survey take_survey(const SurveyOrder& order) {
  Survey survey;
  for (const doctor::Finding& finding : doctor::examine({})) {
    survey.findings.push_back({finding.id, std::string(describe(finding.severity)),
                               environment::with_home_hidden(finding.evidence),
                               environment::with_home_hidden(finding.fix)});
  }
  for (const std::shared_ptr<Device>& device : discover_devices().devices) {
    if (device->info().kind != DeviceKind::reference) survey.devices.push_back(survey_device(*device, order.held));
  }
  return survey;
}

}  // namespace candor::server
