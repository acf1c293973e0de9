#include "doctor/runtime_view.h"

#include "backends/jit/jit.h"

namespace candor::doctor {

RuntimeView look_at_runtime(Api api) {
  const gpu::Discovery found = jit::examine_at_risk(api);
  RuntimeView view{.problems = found.problems};
  for (const std::shared_ptr<Device>& device : found.devices) {
    const DeviceInfo& info = device->info();
    view.gpus.push_back(
        {info.id, info.name, info.detail, info.kind == DeviceKind::software_gpu, info.identity(), info.lasting_name()});
  }
  return view;
}

}  // namespace candor::doctor
