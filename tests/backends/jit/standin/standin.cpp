// Stands in for HIP and hiprtc, or for CUDA and NVRTC. It aborts on a call that a real runtime would not forgive: one
// without the device's context, on an object that is gone, or that frees memory under queued work. Work stays queued
// until it is waited for. The environment says what it is like:
//
//   STANDIN_CARDS    chips between commas, on buses 3, 4 and so on. "gfx1036+" is integrated.
//                    HIP_VISIBLE_DEVICES picks among them.
//   STANDIN_FAULT    "FUNCTION NUMBER": the function of module_api.h gives that error, or crashes if it is -1.
//   STANDIN_REFUSES  a text that no kernel's body may have.
//   STANDIN_WAIT_MS  how long each wait for an event takes beside the work.
//   STANDIN_CLANG    the compiler with which kernels are emulated. Without it they do nothing.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>
#include <utility>

#include "backends/jit/module_api.h"
#include "emulator.h"

namespace {

using candor::jit::HipProperties;
using candor::jit::Uuid;

#ifdef STANDIN_IS_CUDA
constexpr candor::jit::Attributes numbers = candor::jit::cuda_attributes;
#else
constexpr candor::jit::Attributes numbers = candor::jit::hip_attributes;
#endif

std::string setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

void expect(bool met, const char* what) {
  if (met) return;
  std::fprintf(stderr, "stand-in: %s\n", what);
  std::abort();
}

struct Card {
  std::string chip;
  bool is_integrated;
  int bus;
};

std::vector<Card> cards() {
  std::vector<Card> all;
  std::istringstream chips(setting("STANDIN_CARDS"));
  for (std::string chip; std::getline(chips, chip, ',');)
    all.push_back({chip.substr(0, chip.find('+')), chip.ends_with('+'), static_cast<int>(3 + all.size())});
  if (std::getenv("HIP_VISIBLE_DEVICES") == nullptr) return all;
  std::vector<Card> visible;
  std::istringstream indices(setting("HIP_VISIBLE_DEVICES"));
  for (std::size_t index = 0; indices >> index && index < all.size(); indices.ignore()) visible.push_back(all[index]);
  return visible;
}

int wave_size(int device) { return cards().at(device).chip.starts_with("gfx9") ? 64 : 32; }

struct Object {
  int device;
  std::string bytes;
  std::vector<std::function<void()>> queued;
  std::chrono::steady_clock::time_point time;
  std::optional<standin::EmulatedKernel> kernel;
};

struct Program {
  std::string source, log, code;
};

std::recursive_mutex mutex;
std::map<const void*, std::unique_ptr<Object>> objects;  // Memory is known by its address.
std::array<int, 8> context_holds;
thread_local int current = -1;
int compilations = 0;

Object& object_at(const void* handle) {
  const auto found = objects.find(handle);
  expect(found != objects.end(), "there is no such object");
  expect(found->second->device == current && context_holds.at(current) > 0, "the object's context is not current");
  return *found->second;
}

int create(void** handle, std::size_t bytes = 1) {
  expect(current >= 0 && context_holds.at(current) > 0, "no context is current");
  auto object = std::make_unique<Object>(Object{current, std::string(std::max<std::size_t>(bytes, 32), '\xff')});
  *handle = object->bytes.data();
  objects[*handle] = std::move(object);
  return 0;
}

int destroy(void* handle) {
  expect(object_at(handle).queued.empty(), "a stream is destroyed with work in it");
  objects.erase(handle);
  return 0;
}

int enqueue(void* stream, std::vector<const void*> memory, const std::function<void()>& work) {
  // The allocations that these addresses lie in must outlast the work.
  for (const void*& address : memory) address = std::prev(objects.upper_bound(address))->first;
  object_at(stream).queued.emplace_back([=] {
    for (const void* allocation : memory) object_at(allocation);
    work();
  });
  return 0;
}

int run_queues() {
  for (const auto& [handle, object] : objects) {
    if (object->device != current) continue;
    for (const auto& work : std::exchange(object->queued, {})) work();
  }
  return 0;
}

int copy_out(char* to, const std::string& text) {
  std::ranges::copy(text, to);
  return 0;
}

template <class Value>
int give(Value* to, const std::type_identity_t<Value>& value) {
  *to = value;
  return 0;
}

// The functions of module_api.h.
namespace api {

int init(unsigned /*flags*/) { return cards().empty() ? candor::jit::error_no_device : 0; }
int version(int* number) {
  return give(number, numbers.wave_size == candor::jit::hip_attributes.wave_size ? 60'342'134 : 12'090);
}
int error_text(int /*number*/, const char** text) { return give(text, "the stand-in's fault"); }
int count_devices(int* count) { return give(count, static_cast<int>(cards().size())); }
int get_device(int* device, int index) { return give(device, index); }
int device_name(char* to, int /*size*/, int device) { return copy_out(to, "Stand-in " + cards().at(device).chip); }
int pci_address(char* to, int size, int device) {
  return std::snprintf(to, size, "0000:%02X:00.0", cards().at(device).bus) < 0;
}
int uuid(Uuid* to, int device) { return give(to, {static_cast<unsigned char>(cards().at(device).bus)}); }

int attribute(int* value, int number, int device) {
  const Card card = cards().at(device);
  const int capability = card.chip.starts_with("sm_") ? std::stoi(card.chip.substr(3)) : 0;
  const std::map<int, int> values = {{numbers.threads, 1024},
                                     {numbers.shared_bytes, 65536},
                                     {numbers.wave_size, wave_size(device)},
                                     {numbers.processors, 4},
                                     {numbers.is_integrated, card.is_integrated},
                                     {numbers.grid_width, 1 << 30},
                                     {numbers.grid_height, 65535},
                                     {candor::jit::cuda_capability_major, capability / 10},
                                     {candor::jit::cuda_capability_minor, capability % 10}};
  return give(value, values.at(number));
}

int retain_context(void** context, int device) { return give(context, &++context_holds.at(device)); }
int use_context(void* context) {
  return give(&current, static_cast<int>(static_cast<int*>(context) - context_holds.data()));
}

int release_context(int device) {
  const auto is_its = [&](const auto& entry) { return entry.second->device == device; };
  expect(--context_holds.at(device) > 0 || std::ranges::none_of(objects, is_its), "a context ends before its objects");
  return 0;
}

int memory_info(std::size_t* free_bytes, std::size_t* total_bytes) {
  expect(current >= 0 && context_holds.at(current) > 0, "no context is current");
  return give(free_bytes, std::size_t{7} << 30) + give(total_bytes, std::size_t{8} << 30);
}

int allocate(void** memory, std::size_t bytes) { return create(memory, bytes); }
int allocate_on_host(void** memory, std::size_t bytes, unsigned /*flags*/) { return create(memory, bytes); }
int create_stream(void** stream, unsigned /*flags*/) { return create(stream); }
int create_event(void** event, unsigned /*flags*/) { return create(event); }
constexpr auto release = destroy, release_on_host = destroy, destroy_stream = destroy, destroy_event = destroy,
               unload_module = destroy;

int write(void* to, const void* from, std::size_t bytes, void* stream) {
  return enqueue(stream, {to, from}, [=] { std::memcpy(to, from, bytes); });
}
constexpr auto read = write;

int fill(void* to, unsigned word, std::size_t words, void* stream) {
  return enqueue(stream, {to}, [=] { std::fill_n(static_cast<unsigned*>(to), words, word); });
}

int record_event(void* event, void* stream) {
  return enqueue(stream, {}, [=] { object_at(event).time = std::chrono::steady_clock::now(); });
}

int wait_for_stream(void* /*stream*/) { return run_queues(); }
int wait_for_event(void* /*event*/) {
  std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi("0" + setting("STANDIN_WAIT_MS"))));
  return run_queues();
}

// A busy machine must not make the clock mislead a test, so every run is said to be short.
int milliseconds_between(float* milliseconds, void* earlier, void* later) {
  expect(object_at(earlier).time <= object_at(later).time, "the events are out of order");
  return give(milliseconds, 1);
}

// Code is its length, a line's end, and then what the emulator runs.
int load_module(void** module, const void* code) {
  char* end = nullptr;
  const std::size_t bytes = std::strtoul(static_cast<const char*>(code), &end, 10);
  create(module);
  if (bytes > 0) object_at(*module).kernel.emplace(std::string(end + 1, bytes));
  return 0;
}

int find_kernel(void** kernel, void* module, const char* /*name*/) { return give(kernel, module); }

int launch(void* kernel, unsigned width, unsigned height, unsigned /*depth*/, unsigned threads, unsigned /*y*/,
           unsigned /*z*/, unsigned /*shared_bytes*/, void* stream, void** parameters, void** /*extra*/) {
  expect(width > 0 && height > 0, "a grid is empty");
  const std::optional<standin::EmulatedKernel>& emulated = object_at(kernel).kernel;
  return enqueue(
      stream, {kernel}, emulated ? emulated->launch(width, height, threads, wave_size(current), parameters) : [] {});
}

Program& program_at(void* program) { return *static_cast<Program*>(program); }

int create_program(void** program, const char* source, const char* /*name*/, int /*count*/, const char** /*headers*/,
                   const char** /*names*/) {
  return give(program, new Program{source});
}

int compile_program(void* handle, int /*count*/, const char** /*options*/) {
  constexpr int failed = 6;
  auto& [source, log, code] = program_at(handle);
  ++compilations;
  const std::string refused = setting("STANDIN_REFUSES");
  const std::string clang = setting("STANDIN_CLANG");
  if (!refused.empty() && source.find(refused, source.rfind("KERNEL(")) != std::string::npos) {
    log = "kernel:1:1: error: " + refused + " is not supported";
    return failed;
  }
  mutex.unlock();
  const std::string library = clang.empty() ? "" : standin::compile_for_processor(clang, source, log);
  mutex.lock();
  code = std::to_string(library.size()) + "\n" + library;
  return !clang.empty() && library.empty() ? failed : 0;
}

int log_size(void* program, std::size_t* bytes) { return give(bytes, program_at(program).log.size() + 1); }
int get_log(void* program, char* to) { return copy_out(to, program_at(program).log); }
int code_size(void* program, std::size_t* bytes) { return give(bytes, program_at(program).code.size()); }
int get_code(void* program, char* to) { return copy_out(to, program_at(program).code); }

int destroy_program(void** program) {
  delete &program_at(*program);
  return 0;
}

}  // namespace api

int fault_of(const std::string& function) {
  const std::string fault = setting("STANDIN_FAULT");
  const int number = fault.starts_with(function + " ") ? std::stoi(fault.substr(function.size())) : 0;
  expect(number != -1, "it was told to crash");
  return number;
}

template <auto function, const char* name, class Signature>
struct Guarded;

template <auto function, const char* name, class... Parameters>
struct Guarded<function, name, int(Parameters...)> {
  static int call(Parameters... parameters) {
    const std::scoped_lock lock(mutex);
    const int fault = fault_of(name);
    return fault != 0 ? fault : function(parameters...);
  }
};

}  // namespace

// The loader asks a resolver for each function's address, which spares naming its parameters.
#ifdef STANDIN_IS_CUDA
#define PICK(hip, cuda) cuda
#else
#define PICK(hip, cuda) hip
#endif
// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming)
#define EXPORT(ours, hip, cuda, parameters)                                                               \
  constexpr char name_of_##ours[] = #ours;                                                                \
  extern "C" auto* resolve_##ours() { return &Guarded<api::ours, name_of_##ours, int parameters>::call; } \
  extern "C" int PICK(hip, cuda)                                                                          \
  parameters __attribute__((ifunc("resolve_" #ours)));
CANDOR_MODULE_FUNCTIONS(EXPORT)
CANDOR_COMPILER_FUNCTIONS(EXPORT)
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int hipGetDevicePropertiesR0600(HipProperties* properties, int device) {
  return copy_out(properties->architecture.data(), cards().at(device).chip);
}

// For tests.
extern "C" int standin_held() { return static_cast<int>(objects.size()) + *std::ranges::max_element(context_holds); }
extern "C" int standin_compilations() { return compilations; }
