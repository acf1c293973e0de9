#include "backends/jit/opencl_driver.h"

#include "base/system_log.h"
#include "base/units.h"
#include "device/device_fault.h"

namespace candor::jit {
namespace {

constexpr const char* options = "-cl-std=CL1.2 -w";
constexpr const char* prelude =
#include "embedded/opencl.cl.inc"
    ;

bool is_out_of_memory(cl_int result) {
  return result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY;
}

// A kernel's fault is reported by whichever call comes next.
void check_running(cl_int result, std::string_view action) {
  try {
    check_opencl(result, action);
  } catch (const Error& error) {
    if (is_out_of_memory(result)) throw;
    throw DeviceFault(error.cause(), error.remedy());
  }
}

class OpenclDriver final : public Driver {
 public:
  OpenclDriver(const OpenclApi& api, cl_device_id device, bool keeps_its_code)
      : cl_(api),
        device_(device),
        keeps_its_code_(keeps_its_code),
        context_(create(cl_.clCreateContext, cl_.clReleaseContext, "open the device", nullptr, 1, &device_, nullptr,
                        nullptr)),
        queue_(create_queue(0)),
        other_queue_(create_queue(CL_QUEUE_PROFILING_ENABLE)) {}

  Handle build(const Translation& translation, const CodeCache& cache) override {
    const std::string& source = translation.source;
    const Program program =
        keeps_its_code_ ? compile(source) : load(cache.find_or(source, [&] { return code_of(compile(source)); }));
    return create(cl_.clCreateKernel, cl_.clReleaseKernel, "find a kernel in its code", program.get(),
                  translation.signature.name.c_str());
  }

  Handle allocate(std::uint64_t bytes) override {
    return create(cl_.clCreateBuffer, cl_.clReleaseMemObject, "allocate " + format_bytes(bytes), context_.get(),
                  CL_MEM_READ_WRITE, bytes, nullptr);
  }

  Handle allocate_on_host(std::uint64_t bytes) override {
    const auto memory = std::make_shared<std::vector<std::byte>>(bytes);
    return {memory, memory->data()};
  }

  void write(void* buffer, std::uint64_t offset, std::span<const std::byte> bytes) override {
    check_running(cl_.clEnqueueWriteBuffer(queue_.get(), static_cast<cl_mem>(buffer), CL_FALSE, offset, bytes.size(),
                                           bytes.data(), 0, nullptr, nullptr),
                  "copy to the device");
  }

  void read(void* buffer, std::uint64_t offset, std::span<std::byte> bytes) override {
    check_running(cl_.clEnqueueReadBuffer(queue_.get(), static_cast<cl_mem>(buffer), CL_FALSE, offset, bytes.size(),
                                          bytes.data(), 0, nullptr, nullptr),
                  "copy from the device");
  }

  void fill(void* buffer, std::uint64_t words, std::uint32_t word) override {
    check_running(cl_.clEnqueueFillBuffer(queue_.get(), static_cast<cl_mem>(buffer), &word, sizeof word, 0,
                                          words * sizeof word, 0, nullptr, nullptr),
                  "fill a buffer");
  }

  void launch(Launch& launch) override {
    auto* const kernel = static_cast<cl_kernel>(launch.kernel);
    cl_uint index = 0;
    const auto pass = [&](const auto& value) {
      check_opencl(cl_.clSetKernelArg(kernel, index++, sizeof value, static_cast<const void*>(&value)),
                   "pass a kernel its arguments");
    };
    for (void* const buffer : launch.buffers) pass(buffer);
    for (const std::uint32_t word : launch.words) pass(word);
    const std::array<std::size_t, 2> all = {std::size_t{launch.threads} * launch.width, launch.height};
    const std::array<std::size_t, 2> group = {launch.threads, 1};
    check_running(
        cl_.clEnqueueNDRangeKernel(queue_.get(), kernel, 2, nullptr, all.data(), group.data(), 0, nullptr, nullptr),
        "launch a kernel");
  }

  Handle mark() override {
    cl_event event = nullptr;
    check_running(cl_.clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event), "record an event");
    const std::shared_ptr<_cl_event> owned(event, cl_.clReleaseEvent);
    flush();
    return owned;
  }

  void flush() override { check_running(cl_.clFlush(queue_.get()), "start its work"); }

  // On a queue with a clock, Rusticl waits for each command before it sends the next.
  void use_clock(bool wanted) override {
    if (wanted == is_timed_) return;
    check_running(cl_.clFinish(queue_.get()), "finish its work");
    std::swap(queue_, other_queue_);
    is_timed_ = wanted;
  }

  void wait_for(void* event) override {
    auto* const own = static_cast<cl_event>(event);
    check_running(cl_.clWaitForEvents(1, &own), "finish its work");
  }

  std::optional<std::chrono::duration<double>> time_between(void* earlier, void* later) override {
    const auto read_clock = [&](void* event, cl_ulong& ns) {
      return cl_.clGetEventProfilingInfo(static_cast<cl_event>(event), CL_PROFILING_COMMAND_END, sizeof ns, &ns,
                                         nullptr) == CL_SUCCESS;
    };
    cl_ulong start_ns = 0;
    cl_ulong end_ns = 0;
    if (!read_clock(earlier, start_ns) || !read_clock(later, end_ns) || end_ns < start_ns) return std::nullopt;
    return std::chrono::nanoseconds(end_ns - start_ns);
  }

  void drain() noexcept override { cl_.clFinish(queue_.get()); }

 private:
  using Program = std::shared_ptr<_cl_program>;

  template <class Object>
  static std::shared_ptr<Object> create(auto make, cl_int (*release)(Object*), std::string_view action,
                                        auto... arguments) {
    cl_int result = CL_SUCCESS;
    Object* const object = make(arguments..., &result);
    check_opencl(result, action);
    return {object, release};
  }

  std::shared_ptr<_cl_command_queue> create_queue(cl_command_queue_properties properties) const {
    return create(cl_.clCreateCommandQueue, cl_.clReleaseCommandQueue, "create a queue", context_.get(), device_,
                  properties);
  }

  Program compile(const std::string& source) const {
    std::array texts = {prelude, source.c_str()};
    return built(create(cl_.clCreateProgramWithSource, cl_.clReleaseProgram, "take a kernel's source", context_.get(),
                        texts.size(), texts.data(), nullptr));
  }

  std::string code_of(const Program& program) const {
    std::size_t bytes = 0;
    check_opencl(cl_.clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, nullptr),
                 "export a kernel");
    std::string code(bytes, '\0');
    char* start = code.data();
    check_opencl(
        cl_.clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof start, static_cast<void*>(&start), nullptr),
        "export a kernel");
    return code;
  }

  Program load(const std::string& code) const {
    const std::size_t bytes = code.size();
    const auto* start = reinterpret_cast<const unsigned char*>(code.data());
    return built(create(cl_.clCreateProgramWithBinary, cl_.clReleaseProgram, "load a kernel", context_.get(), 1,
                        &device_, &bytes, &start, nullptr));
  }

  Program built(Program program) const {
    if (cl_.clBuildProgram(program.get(), 1, &device_, options, nullptr, nullptr) != CL_SUCCESS)
      throw compile_error("OpenCL",
                          opencl_text(cl_.clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
    return program;
  }

  OpenclApi cl_;
  cl_device_id device_;
  bool keeps_its_code_;
  std::shared_ptr<_cl_context> context_;
  std::shared_ptr<_cl_command_queue> queue_, other_queue_;
  bool is_timed_ = false;
};

}  // namespace

void check_opencl(cl_int result, std::string_view action) {
  if (result == CL_SUCCESS) return;
  if (is_out_of_memory(result)) {
    throw Error(fmt::format("OpenCL cannot {}: out of memory", action),
                "close other programs that use the GPU, or pass a smaller context with -c");
  }
  throw Error(fmt::format("OpenCL cannot {}: error {}", action, result),
              "`candor doctor` and " + system_log() + " may say why");
}

std::unique_ptr<Driver> open_opencl_driver(const OpenclApi& api, cl_device_id device, bool keeps_its_code) {
  return std::make_unique<OpenclDriver>(api, device, keeps_its_code);
}

std::string opencl_compiler_stamp() {
  return fmt::format("{:016x}", std::hash<std::string>()(std::string(options) + prelude));
}

}  // namespace candor::jit
