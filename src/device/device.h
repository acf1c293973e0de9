#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "device/layout.h"

namespace candor {

enum class DeviceKind { discrete_gpu, integrated_gpu, software_gpu, cpu, reference };

// How a GPU is reached, in the order of preference. One card may be seen through several.
enum class Api { vulkan, hip, cuda, opencl };
inline constexpr std::array apis = {Api::vulkan, Api::hip, Api::cuda, Api::opencl};

// "Vulkan", "HIP". In lower case, it starts the ids of its devices.
std::string name_of(Api api);

struct DeviceInfo {
  std::string id;  // What --device takes: "cpu", "vulkan0".
  DeviceKind kind = DeviceKind::cpu;
  Api api = Api::vulkan;  // Of a GPU.
  std::string name;
  std::string detail;  // The driver and its version, or the instruction set and threads.
  // Of a GPU, what stays when ids and names change. Either may be empty.
  std::string pci_address;  // "0000:03:00.0"
  std::string uuid;         // 32 hexadecimal digits.
  std::string compiler;     // Changes with the driver's build, and with options that change the code that it makes.

  std::optional<std::uint64_t> free_bytes;
  std::optional<std::uint64_t> total_bytes;
  std::uint64_t shared_bytes = 0;  // Of an APU's free bytes, those beyond its carve-out, which the CPU may take too.
  // Kept out of the plan's budget: what the driver and the back end take beside the arenas.
  std::uint64_t reserve_bytes = 0;

  std::uint64_t max_arena_bytes = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_region_bytes = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t region_alignment = 64;

  bool is_gpu() const { return kind != DeviceKind::cpu && kind != DeviceKind::reference; }
  const std::string& identity() const { return !pci_address.empty() ? pci_address : !uuid.empty() ? uuid : id; }
  // What names it from one run to the next: "hip:0000:03:00.0". A bare identity stands for the first API that has the
  // card, which is Vulkan if it can be.
  std::string lasting_name() const;
};

// Whether the two are one card, seen through two APIs.
bool is_same_card(const DeviceInfo& a, const DeviceInfo& b);

// How a device stores a weight: as groups of `group_rows` rows, the last one padded. In a stack of experts a group is
// one expert.
struct Packing {
  std::uint32_t group_rows = 1;
  std::uint64_t group_bytes = 0;
  bool can_stay_in_file = false;  // The kernels can read the mapped tensor as it is.
};

// What a kernel rounds to before it multiplies. Sums are always fp32 or exact.
enum class Precision {
  fp32,
  fp16,  // Both factors.
  int8   // The activations, to whole steps of 1/127 of the largest in each run of 32. Weights stay exact.
};

// One implementation of a kernel. Those of a kernel form a ladder, and the last rung needs nothing optional.
struct Variant {
  std::string kernel;  // "matvec"
  std::string rung;    // "subgroup"
  Precision precision = Precision::fp32;

  bool operator==(const Variant& other) const { return kernel == other.kernel && rung == other.rung; }
};

enum class Ticket : std::uint64_t {};

// In device/tuner.h.
class Tuner;
class TunableStage;

// What checking a stage needs beyond running it. Only while no step is in flight.
class Inspector {
 public:
  // Fills these arenas with NaN, so that whatever a kernel fails to write shows.
  virtual void poison(ArenaUse use) = 0;
  // One KV head's page as attention reads it, [page_tokens][key, value][head_width].
  virtual std::vector<float> read_page(CacheId cache, std::uint32_t kv_head, std::uint32_t page) = 0;
  // The variants that an op runs in this step.
  virtual std::vector<Variant> variants_of(std::size_t op_index, const Step& step) = 0;

 protected:
  ~Inspector() = default;
};

// A run of a plan's ops, compiled for one device, with its memory. Steps run in the order of submission.
class Stage {
 public:
  static constexpr unsigned max_steps_in_flight = 2;

  virtual ~Stage() = default;

  // Copies a weight into its slices. Called once for each weight that has any, before the first step; the tensor's
  // bytes are not needed afterwards.
  virtual void upload(WeightId weight) = 0;

  // Queues a step without waiting for it. `inputs` and `outputs` are host arrays in the order of the layout's lists.
  // Those arrays and `step` stay alive and untouched until wait() returns; the spans themselves need not.
  virtual Ticket submit(const Step& step, std::span<const float* const> inputs, std::span<float* const> outputs) = 0;

  // Returns once the step's outputs are written. Tickets are waited for in order. A stage that has thrown may only be
  // destroyed, which is safe with steps in flight and touches none of their arrays.
  virtual void wait(Ticket ticket) = 0;

  // In place of wait(): a stage that can stop midway does so once `cancelled` says so. The step's outputs and cache
  // entries are then undefined, and the result is false.
  virtual bool wait_unless(Ticket ticket, FunctionRef<bool()> /*cancelled*/) {
    wait(ticket);
    return true;
  }

  // Copy regions of its arenas out or in, one after another, while no step is in flight.
  virtual void read(std::span<const Region> regions, std::byte* to) = 0;
  virtual void write(std::span<const Region> regions, const std::byte* from) = 0;

  // The variants that its steps may run.
  virtual std::vector<Variant> variants() const = 0;

  // Later steps add the seconds that each op takes to its entry, by its index in the plan; an empty span ends that.
  // Only while no step is in flight. False if the device has no clock.
  virtual bool profile(std::span<double> /*op_seconds*/) { return false; }

  // Every GPU's stage has one.
  virtual Inspector* inspector() { return nullptr; }
  // The stages of a device with a tuner have one.
  virtual TunableStage* tunable() { return nullptr; }
};

// Creating a device costs no more than describing it; it claims resources when it is first asked to compute.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  // Whether a driver runs its kernels, so that they are checked before a model is loaded.
  virtual bool needs_proof() const { return info().is_gpu(); }

  // What placement needs to know. These depend on nothing but their arguments and the hardware, and hold for every
  // variant, so changing rung never changes memory.
  virtual Packing packing(const Weight& weight) const = 0;
  // The keys and values of one KV head in one page. Their arrangement is the back end's own.
  virtual std::uint64_t page_bytes(const KvCache& cache) const = 0;
  virtual std::uint64_t scratch_bytes(const Plan& plan, const Op& op, const Capacity& capacity) const = 0;
  // What a stage allocates on the device beside its arenas.
  virtual std::uint64_t table_bytes(const Capacity& /*capacity*/) const { return 0; }

  // Every variant that this device can run; those of one kernel from best to plainest.
  virtual std::vector<Variant> variants() const = 0;

  // Allocates the layout's arenas and takes, for each kernel, the best variant that is not in `excluded`. The device,
  // the plan and the layout outlive the stage.
  virtual std::unique_ptr<Stage> load(const Plan& plan, const StageLayout& layout,
                                      std::span<const Variant> excluded) = 0;

  // Times a plain read of far more memory than the caches hold. Takes under a second.
  virtual double measure_read_bytes_per_second() = 0;

  // If it has several ways to run an op, and a clock to time them.
  virtual const Tuner* tuner() const { return nullptr; }
};

}  // namespace candor
