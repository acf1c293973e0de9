#include "backends/reference/reference.h"

#include <chrono>
#include <numeric>

#include "backends/reference/stage.h"
#include "base/processor.h"
#include "base/units.h"

namespace candor::reference {
namespace {

class ReferenceDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }

  Packing packing(const Weight& weight) const override { return unchanged_rows(weight); }

  std::uint64_t page_bytes(const KvCache& cache) const override {
    return std::uint64_t{2} * page_tokens * cache.head_width * sizeof(float);
  }

  std::uint64_t scratch_bytes(const Plan& /*plan*/, const Op& /*op*/, const Capacity& /*capacity*/) const override {
    return 0;
  }
  std::vector<Variant> variants() const override { return {}; }

  std::unique_ptr<Stage> load(const Plan& plan, const StageLayout& layout,
                              std::span<const Variant> /*excluded*/) override {
    return std::make_unique<ReferenceStage>(plan, layout);
  }

  double measure_read_bytes_per_second() override {
    const std::vector<std::uint64_t> words(256 * MiB / sizeof(std::uint64_t), 1);
    const auto start = std::chrono::steady_clock::now();
    const std::uint64_t words_read = std::accumulate(words.begin(), words.end(), std::uint64_t{0});
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return static_cast<double>(words_read * sizeof(std::uint64_t)) / elapsed.count();
  }

 private:
  DeviceInfo info_{.id = "reference",
                   .kind = DeviceKind::reference,
                   .name = "scalar reference",
                   .detail = "slow; for checking the others",
                   .free_bytes = available_memory_bytes()};
};

}  // namespace

std::shared_ptr<Device> make_device() { return std::make_shared<ReferenceDevice>(); }

}  // namespace candor::reference
