#include "system/sample.h"

#include <algorithm>

#include "system/report.h"

namespace candor::system {
namespace {

Sample sample_of(const std::vector<Adapter>& adapters) {
  Sample sample;
  for (const Adapter& adapter : adapters) {
    GpuSample& one = sample.gpus.emplace_back(GpuSample{.gpu = to_gpu(adapter),
                                                        .sensors = {.busy_percent = adapter.busy_percent,
                                                                    .temperature_celsius = adapter.temperature_celsius,
                                                                    .power_watts = adapter.power_watts}});
    if (!adapter.clients) continue;
    sample.hidden_processes = 0;
    std::vector<Client>& clients = one.clients.emplace();
    for (const AdapterClient& client : *adapter.clients)
      clients.push_back({client.pid, client.name, {.vram_bytes = client.vram_bytes, .gtt_bytes = client.shared_bytes}});
  }
  return sample;
}

Sample sample_of(const Root& root, const std::vector<Gpu>& gpus) {
  const Clients clients = find_clients(root);
  Sample sample;
  if (!clients.error) sample.hidden_processes = clients.hidden_processes;
  for (const Gpu& gpu : gpus) {
    GpuSample& one = sample.gpus.emplace_back(GpuSample{.gpu = gpu, .sensors = read_sensors(root, gpu)});
    update_memory(root, one.gpu);
    // NVIDIA's own driver keeps its clients to itself.
    if (clients.error || !gpu.pci_address || gpu.driver == "nvidia") continue;
    std::ranges::copy_if(clients.list, std::back_inserter(one.clients.emplace()),
                         [&](const Client& client) { return client.holding.pci_address == gpu.pci_address; });
  }
  return sample;
}

}  // namespace

Sampler::Sampler(Root root) : root_(std::move(root)), in_sysfs_(find_gpus_unopened(root_)) {}

Sample Sampler::take() const {
  const std::optional<Report> report = read_report(root_, AdapterDetail::activity);
  Sample sample = report ? sample_of(report->adapters.value_or(std::vector<Adapter>())) : sample_of(root_, in_sysfs_);
  std::erase_if(sample.gpus, [](const GpuSample& one) { return one.gpu.vendor == Vendor::other; });
  return sample;
}

}  // namespace candor::system
