#include "backends/jit/module_driver.h"

#include "base/units.h"
#include "device/device_fault.h"

namespace candor::jit {
namespace {

class ModuleDriver final : public Driver {
 public:
  ModuleDriver(const ModuleApi& api, int device, ModuleCompiler compiler)
      : api_(api),
        context_(api, device),
        compiler_(std::move(compiler)),
        stream_(create(&ModuleApi::create_stream, &ModuleApi::destroy_stream, "create a stream", stream_non_blocking)) {
  }

  Handle build(const Translation& translation, const CodeCache& cache) override {
    const std::string code = cache.find_or(translation.source, [&] { return compiler_.compile(translation.source); });
    // HIP goes on reading the code after it has loaded it.
    const auto kept = std::make_shared<std::pair<std::string, Handle>>(code, nullptr);
    kept->second = create(&ModuleApi::load_module, &ModuleApi::unload_module, "load a kernel", kept->first.data());
    void* kernel = nullptr;
    api_.check(context_->find_kernel(&kernel, kept->second.get(), translation.signature.name.c_str()),
               "find a kernel in its code");
    return {kept, kernel};
  }

  Handle allocate(std::uint64_t bytes) override {
    return create(&ModuleApi::allocate, &ModuleApi::release, "allocate " + format_bytes(bytes), bytes);
  }

  Handle allocate_on_host(std::uint64_t bytes) override {
    return create(&ModuleApi::allocate_on_host, &ModuleApi::release_on_host,
                  fmt::format("pin {} of the host's memory", format_bytes(bytes)), bytes, 0);
  }

  void write(void* buffer, std::uint64_t offset, std::span<const std::byte> bytes) override {
    check_running(context_->write(static_cast<std::byte*>(buffer) + offset, bytes.data(), bytes.size(), stream_.get()),
                  "copy to the GPU");
  }

  void read(void* buffer, std::uint64_t offset, std::span<std::byte> bytes) override {
    check_running(context_->read(bytes.data(), static_cast<std::byte*>(buffer) + offset, bytes.size(), stream_.get()),
                  "copy from the GPU");
  }

  void fill(void* buffer, std::uint64_t words, std::uint32_t word) override {
    check_running(context_->fill(buffer, word, words, stream_.get()), "fill a buffer");
  }

  void launch(Launch& launch) override {
    std::array<void*, gpu::Bindings::count + launch_words> parameters{};
    auto next = parameters.begin();
    for (void*& buffer : launch.buffers) *next++ = static_cast<void*>(&buffer);
    for (std::uint32_t& word : launch.words) *next++ = &word;
    check_running(context_->launch(launch.kernel, launch.width, launch.height, 1, launch.threads, 1, 1, 0,
                                   stream_.get(), parameters.data(), nullptr),
                  "launch a kernel");
  }

  Handle mark() override {
    void* created = nullptr;
    check_running(context_->create_event(&created, 0), "create an event");
    Handle event(created, [this](void* owned) { context_->destroy_event(owned); });
    check_running(context_->record_event(event.get(), stream_.get()), "record an event");
    return event;
  }

  void wait_for(void* event) override { check_running(context_->wait_for_event(event), "finish its work"); }

  std::optional<std::chrono::duration<double>> time_between(void* earlier, void* later) override {
    float milliseconds = 0;
    if (context_->milliseconds_between(&milliseconds, earlier, later) != 0) return std::nullopt;
    return std::chrono::duration<double, std::milli>(milliseconds);
  }

  void drain() noexcept override { context_->wait_for_stream(stream_.get()); }

 private:
  Handle create(auto make, auto destroy, std::string_view action, auto... arguments) {
    void* object = nullptr;
    api_.check((context_.operator->()->*make)(&object, arguments...), action);
    return {object, [this, destroy](void* owned) { (context_.operator->()->*destroy)(owned); }};
  }

  // A kernel's fault is reported by whichever call comes next.
  void check_running(int result, std::string_view action) const {
    try {
      api_.check(result, action);
    } catch (const Error& error) {
      if (result == error_out_of_memory) throw;
      throw DeviceFault(error.cause(), error.remedy());
    }
  }

  ModuleApi api_;
  ModuleContext context_;
  ModuleCompiler compiler_;
  Handle stream_;
};

}  // namespace

ModuleContext::ModuleContext(const ModuleApi& api, int device) : api_(api), device_(device) {
  api.check(api.retain_context(&context_, device), "open the GPU");
}

ModuleContext::~ModuleContext() { api_.release_context(device_); }

const ModuleApi* ModuleContext::operator->() const {
  api_.use_context(context_);
  return &api_;
}

std::unique_ptr<Driver> open_module_driver(const ModuleApi& api, int device, const ModuleCompiler& compiler) {
  return std::make_unique<ModuleDriver>(api, device, compiler);
}

}  // namespace candor::jit
