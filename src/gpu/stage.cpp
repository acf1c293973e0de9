#include "gpu/stage.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "base/error.h"
#include "base/log.h"
#include "gpu/cache_layout.h"
#include "gpu/codebooks.h"
#include "gpu/hazards.h"
#include "gpu/lowering.h"
#include "gpu/op_timer.h"
#include "gpu/pacing.h"
#include "gpu/uploader.h"

namespace candor::gpu {
namespace {

struct ArenaMemory {
  ArenaMemory(Queue* queue, std::uint64_t bytes) : buffer(queue->allocate(bytes, MemoryUse::device)) {}

  Buffer buffer;
};

// What one step in flight needs for itself. A value that enters or leaves the stage has a buffer in the host's memory.
struct Slot {
  Slot(Queue& queue, const StageLayout& layout)
      : table(queue.allocate(step_table_bytes(layout.capacity), MemoryUse::upload)), commands(queue.make_commands()) {
    for (const ValueId id : layout.inputs) inputs.push_back(queue.allocate(layout.values[id].bytes, MemoryUse::upload));
    for (const ValueId id : layout.outputs)
      outputs.push_back(queue.allocate(layout.values[id].bytes, MemoryUse::download));
  }

  Buffer table;
  std::vector<Buffer> inputs, outputs;
  std::unique_ptr<Commands> commands;

  // What the commands were recorded for.
  StepShape shape;
  double cost_budget = 0;
  double cost = 0;
  std::vector<std::size_t> lap_ops;  // In a profile, the op that each lap belongs to. The first is the inputs' copies.

  const Step* step = nullptr;
  std::vector<float*> destinations;
};

class GpuStage final : public Stage, Inspector, TunableStage {
 public:
  GpuStage(OpenGpu& gpu, const Plan& plan, const StageLayout& layout, std::span<const Variant> excluded)
      : gpu_(gpu),
        queue_(*gpu.queue),
        plan_(plan),
        layout_(layout),
        choices_(gpu.abilities.shaders, excluded),
        lowering_(plan, layout, gpu.abilities.shaders, choices_),
        pace_(gpu.abilities.assumed_cost_per_second),
        table_(queue_.allocate(step_table_bytes(layout.capacity), MemoryUse::device)),
        codebooks_(upload_codebooks(queue_)) {
    for (const Variant& variant : gpu.uncompilable) choices_.step_down_from(variant);
    expect_launchable();
    for (const Arena& arena : layout.arenas)
      arenas_.push_back(obtained_.emplace_back(arena.obtain<ArenaMemory>(&queue_, arena.bytes))->buffer);
    for (unsigned slot = 0; slot < max_steps_in_flight; ++slot) slots_.emplace_back(queue_, layout);
    compile();
    uploader_.emplace(queue_, plan, layout, arenas_);
  }

  // A model may have a stage for each layer, and all are loaded before any runs. So none keeps its staging buffers.
  void upload(WeightId weight) override {
    uploader_.value().upload(weight);
    if (--weights_awaited_ == 0) finish_uploading();
  }

  Ticket submit(const Step& step, std::span<const float* const> inputs, std::span<float* const> outputs) override {
    finish_uploading();

    // The first slot is preferred, so that a lone stream of steps keeps replaying one recording.
    const auto slot = std::ranges::find(slots_, nullptr, &Slot::step);
    if (slot == slots_.end()) throw std::logic_error("too many steps in flight");
    write_table(step, *slot);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      std::copy_n(reinterpret_cast<const std::byte*>(inputs[i]), bytes(layout_.inputs[i], step), slot->inputs[i].data);
    slot->step = &step;
    slot->destinations.assign(outputs.begin(), outputs.end());
    if (slot->shape != shape_of(step) || slot->cost_budget != pace_.cost_budget()) record(*slot);
    slot->commands->submit();
    return static_cast<Ticket>(slot - slots_.begin());
  }

  void wait(Ticket ticket) override {
    Slot& slot = slots_.at(static_cast<std::size_t>(ticket));
    slot.commands->wait();
    if (const auto elapsed = slot.commands->elapsed()) pace_.observe(slot.cost, *elapsed);
    const auto laps = slot.commands->laps();
    for (std::size_t lap = 1; lap < laps.size(); ++lap) op_seconds_[slot.lap_ops[lap]] += laps[lap].count();
    for (std::size_t i = 0; i < slot.outputs.size(); ++i) {
      std::copy_n(slot.outputs[i].data, output_bytes(layout_.outputs[i], *slot.step),
                  reinterpret_cast<std::byte*>(slot.destinations[i]));
    }
    slot.step = nullptr;
  }

  void read(std::span<const Region> regions, std::byte* to) override {
    const Buffer staging = queue_.allocate(total_bytes(regions), MemoryUse::download);
    queue_.run_once([&](Commands& commands) {
      for (std::uint64_t offset = 0; const Region& region : regions) {
        commands.copy(arenas_[region.arena], staging, {region.offset, offset, region.bytes});
        offset += region.bytes;
      }
    });
    std::copy_n(staging.data, total_bytes(regions), to);
  }

  void write(std::span<const Region> regions, const std::byte* from) override {
    const Buffer staging = queue_.allocate(total_bytes(regions), MemoryUse::upload);
    std::copy_n(from, total_bytes(regions), staging.data);
    queue_.run_once([&](Commands& commands) {
      for (std::uint64_t offset = 0; const Region& region : regions) {
        commands.copy(staging, arenas_[region.arena], {offset, region.offset, region.bytes});
        offset += region.bytes;
      }
    });
  }

  std::vector<Variant> variants() const override {
    std::vector<Variant> used(shaders_.size());
    std::ranges::transform(shaders_, used.begin(), &Shader::variant);
    return used;
  }

  bool profile(std::span<double> op_seconds) override {
    op_seconds_ = op_seconds;
    forget_recordings();
    return gpu_.abilities.has_clock;
  }

  Inspector* inspector() override { return this; }
  TunableStage* tunable() override { return this; }

 private:
  void choose(const Winners& winners) override {
    choices_.winners() = winners;
    expect_launchable();
    compile();
    forget_recordings();
  }

  std::vector<std::unique_ptr<OpTimer>> timers(std::size_t op_index, const Step& step,
                                               std::span<const Winners> entrants,
                                               std::uint64_t eviction_bytes) override {
    // Small and finite, whether it is read as bytes, as two halves or as a float.
    constexpr std::uint32_t cache_word = 0x2C5A'AC31;
    finish_uploading();
    write_table(step, slots_.front());
    fill(ArenaUse::cache, cache_word);
    queue_.run_once([&](Commands& commands) {
      commands.copy(slots_.front().table, table_, {.bytes = step_table_bytes(layout_.capacity)});
    });

    std::vector<std::vector<Dispatch>> lowered;
    for (const Winners& winners : entrants) {
      Choices choices = choices_;
      choices.winners() = winners;
      std::vector<Dispatch>& dispatches = lowered.emplace_back(
          Lowering(plan_, layout_, gpu_.abilities.shaders, choices).dispatches(shape_of(step), op_index, op_index + 1));
      if (!std::ranges::all_of(dispatches, [&](const Dispatch& some) { return can_launch(some); })) dispatches.clear();
    }
    return make_timers(gpu_, {arenas_, table_, codebooks_}, lowered, eviction_bytes);
  }

  void poison(ArenaUse use) override { fill(use, ~0U); }

  void fill(ArenaUse use, std::uint32_t word) {
    queue_.run_once([&](Commands& commands) {
      for (std::size_t index = 0; index < arenas_.size(); ++index) {
        if (layout_.arenas[index].use == use) commands.fill(arenas_[index], word);
      }
    });
  }

  std::vector<float> read_page(CacheId id, std::uint32_t kv_head, std::uint32_t page) override {
    const KvCache& cache = plan_.caches[id];
    const Slice& slice =
        *std::ranges::find_if(layout_.caches[id], [&](const Slice& some) { return kv_head < some.first + some.count; });
    const std::uint64_t size = cache_page_bytes(cache);
    const std::uint64_t index = std::uint64_t{kv_head - slice.first} * page_count(cache, layout_.capacity) + page;
    const Region region{slice.region.arena, slice.region.offset + index * size, size};
    std::vector<std::uint32_t> words(size / sizeof(std::uint32_t));
    read({&region, 1}, reinterpret_cast<std::byte*>(words.data()));
    return decode_cache_page(cache, words);
  }

  std::vector<Variant> variants_of(std::size_t op_index, const Step& step) override {
    std::vector<Variant> used;
    for (const Dispatch& dispatch : lowering_.dispatches(shape_of(step), op_index, op_index + 1)) {
      const Variant& variant = shader_of(dispatch.specialization).variant;
      if (std::ranges::count(used, variant) == 0) used.push_back(variant);
    }
    return used;
  }

  void compile() {
    std::set<Specialization> needed = lowering_.specializations();
    while (!compiles(needed)) {
      expect_launchable();
      needed = lowering_.specializations();
    }
    shaders_.clear();
    for (const Specialization& specialization : needed) shaders_.insert(&shader_of(specialization));
  }

  // If not, the rungs that failed have been given up.
  bool compiles(const std::set<Specialization>& needed) {
    std::map<const Shader*, Error> failures;
    for (const auto& [specialization, error] : queue_.compile(needed))
      failures.emplace(&shader_of(specialization), error);
    for (const auto& [shader, error] : failures) {
      const Variant& variant = shader->variant;
      const Shader* const next = choices_.step_down_from(variant);
      if (next == nullptr) throw Error(error);
      gpu_.uncompilable.push_back(variant);
      log::notice(fmt::format("the kernel {0}.{1} is replaced by {0}.{2} on {3}, because {4}", variant.kernel,
                              variant.rung, next->variant.rung, gpu_.name, error.what()));
    }
    return failures.empty();
  }

  void write_table(const Step& step, Slot& slot) const {
    write_step_table(step, layout_.capacity,
                     {reinterpret_cast<std::uint32_t*>(slot.table.data),
                      step_table_bytes(layout_.capacity) / sizeof(std::uint32_t)});
  }

  void forget_recordings() {
    for (Slot& slot : slots_) slot.shape = {};
  }

  void finish_uploading() {
    if (uploader_) uploader_->finish();
    uploader_.reset();
  }

  bool can_launch(const Dispatch& dispatch) const {
    const auto& most = gpu_.abilities.max_workgroups;
    return dispatch.width <= most[0] && dispatch.height <= most[1];
  }

  void expect_launchable() {
    const Capacity& most = layout_.capacity;
    for (const StepShape& shape :
         {StepShape{1, 1, 1, most.pages}, {most.rows, most.output_rows, most.rows, most.pages}}) {
      for (const Dispatch& dispatch : lowering_.dispatches(shape)) {
        if (can_launch(dispatch)) continue;
        throw Error(fmt::format("a kernel needs {} by {} workgroups, more than {} can launch", dispatch.width,
                                dispatch.height, gpu_.name),
                    shape.rows > 1 ? "pass a smaller batch with -ub" : "pass --device cpu");
      }
    }
  }

  std::uint64_t bytes(ValueId value, const Step& step) const {
    return sizeof(float) * row_count(plan_.values[value], step) * plan_.values[value].width;
  }
  std::uint64_t output_bytes(ValueId value, const Step& step) const {
    return sizeof(float) * output_floats(plan_, value, step);
  }

  void record(Slot& slot) {
    slot.shape = shape_of(*slot.step);
    slot.cost_budget = pace_.cost_budget();
    slot.cost = 0;
    const std::vector<Submission> submissions =
        cut_into_submissions(lowering_.dispatches(slot.shape), slot.cost_budget);
    std::size_t dispatches = 0;
    for (const Submission& submission : submissions) dispatches += submission.size();

    Commands& commands = *slot.commands;
    commands.begin(dispatches, std::max<std::size_t>(submissions.size(), 1), op_seconds_.empty() ? 0 : 1 + dispatches);
    const StageMemory memory{arenas_, table_, codebooks_};
    slot.lap_ops.clear();
    const auto end_lap = [&](std::size_t op_index) {
      if (op_seconds_.empty()) return;
      commands.lap();
      slot.lap_ops.push_back(op_index);
    };
    commands.copy(slot.table, table_, {.bytes = step_table_bytes(layout_.capacity)});
    for (std::size_t i = 0; i < slot.inputs.size(); ++i) {
      const Region& region = layout_.values[layout_.inputs[i]];
      commands.copy(slot.inputs[i], arenas_[region.arena], {0, region.offset, bytes(layout_.inputs[i], *slot.step)});
    }
    commands.barrier();
    end_lap(layout_.first_op);
    for (const Submission& submission : submissions) {
      if (&submission != &submissions.front()) commands.next_submission();
      Hazards hazards;
      for (const Dispatch& dispatch : submission) {
        if (hazards.needs_barrier(dispatch)) commands.barrier();
        commands.dispatch(dispatch, memory);
        end_lap(dispatch.op_index);
      }
      slot.cost += cost_of(submission);
    }
    commands.barrier();
    for (std::size_t i = 0; i < slot.outputs.size(); ++i) {
      const Region& region = layout_.values[layout_.outputs[i]];
      commands.copy(arenas_[region.arena], slot.outputs[i],
                    {region.offset, 0, output_bytes(layout_.outputs[i], *slot.step)});
    }
    commands.end();
  }

  OpenGpu& gpu_;
  Queue& queue_;
  const Plan& plan_;
  const StageLayout& layout_;
  Choices choices_;
  Lowering lowering_;
  std::set<const Shader*> shaders_;
  Pace pace_;
  std::span<double> op_seconds_;
  Buffer table_;
  Buffer codebooks_;
  std::vector<std::shared_ptr<ArenaMemory>> obtained_;  // Held so that the device's later stages find them.
  std::vector<Buffer> arenas_;
  std::deque<Slot> slots_;
  std::optional<Uploader> uploader_;  // Until the last weight, or the first step.
  std::ptrdiff_t weights_awaited_ =
      std::ranges::count_if(layout_.weights, [](const auto& slices) { return !slices.empty(); });
};

}  // namespace

std::unique_ptr<Stage> make_stage(OpenGpu& gpu, const Plan& plan, const StageLayout& layout,
                                  std::span<const Variant> excluded) {
  return std::make_unique<GpuStage>(gpu, plan, layout, excluded);
}

}  // namespace candor::gpu
