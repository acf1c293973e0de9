#include "emulator.h"

#include <dlfcn.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>
#include <vector>

#include "lanes.h"

namespace standin {
namespace {

namespace fs = std::filesystem;

using Arguments = std::array<unsigned long, 64>;
using RunThread = void (*)(const Lanes*, const unsigned long*);

[[noreturn]] void stop(const char* why) {
  std::fprintf(stderr, "emulator: %s\n", why);
  std::abort();
}

// Named so that no two libraries of a process ever have one path, which dlopen() would take for one library.
struct Folder {
  Folder() {
    if (mkdtemp(path.data()) == nullptr) stop("there is no temporary folder");
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path); }

  std::string path = fs::temp_directory_path() / "standin-XXXXXX";
};

std::string content_of(const std::string& path) { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }

// Where a thread waits: at the line of a wave's operation, or at one of these.
constexpr int at_barrier = -1, at_end = -2;

struct Thread {
  ucontext_t context;
  std::vector<char> stack;
  int place = 0;
  unsigned exchanges = 0;
};

Lanes lanes;
ucontext_t scheduler;
std::array<Thread, 1024> threads;
// Exchanges alternate, so that a lane can bring the next while another still reads the last.
std::array<std::array<LaneWords, 64>, 2> brought;
RunThread run_thread;
const unsigned long* arguments;

void wait_at(int place) {
  threads[lanes.thread].place = place;
  swapcontext(&threads[lanes.thread].context, &scheduler);
}

const LaneWords* exchange(const LaneWords& own, int line) {
  auto& all = brought[threads[lanes.thread].exchanges++ % 2];
  all[lanes.thread % lanes.wave_size] = own;
  wait_at(line);
  return all.data();
}

// A thread goes on to the next workgroup when it is resumed.
void serve() {
  while (true) {
    run_thread(&lanes, arguments);
    wait_at(at_end);
  }
}

// Until each lane is at a barrier or has ended. True if any is at a barrier.
bool run_wave(unsigned first, unsigned end) {
  const auto wave = std::span(threads).subspan(first, end - first);
  while (true) {
    for (lanes.thread = first; lanes.thread < end; ++lanes.thread) {
      if (threads[lanes.thread].place != at_end) swapcontext(&scheduler, &threads[lanes.thread].context);
    }
    const auto [least, most] = std::ranges::minmax_element(wave, {}, &Thread::place);
    if (most->place < 0) return most->place == at_barrier;
    if (least->place != most->place) stop("only some lanes reached an operation of their wave");
  }
}

void run_workgroup(unsigned count) {
  for (Thread& thread : std::span(threads).first(count)) {
    thread.place = 0;
    thread.exchanges = 0;
    if (!thread.stack.empty()) continue;
    thread.stack.resize(std::size_t{512} * 1024);
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = thread.stack.data(), .ss_size = thread.stack.size()};
    makecontext(&thread.context, serve, 0);
  }
  for (bool goes_on = true; goes_on;) {
    goes_on = false;
    for (unsigned first = 0; first < count; first += lanes.wave_size)
      goes_on |= run_wave(first, std::min(first + lanes.wave_size, count));
  }
}

}  // namespace

std::string compile_for_processor(const std::string& clang, const std::string& source, std::string& log) {
  const Folder folder;
  const std::size_t name = source.rfind("candor_");
  std::ofstream(folder.path + "/kernel.cpp")
      << source << "EXPORT(" << source.substr(name, source.find('(', name) - name) << ")\n";
  const std::string command =
      "cd '" + folder.path + "' && '" + clang +
      "' -std=c++20 -w -O0 -shared -fPIC -nostdlib -fno-exceptions --ld-path=/usr/bin/ld -march=native "
      "-include '" STANDIN_FOLDER "/built_ins.h' kernel.cpp -o kernel.so 2>log";
  const bool compiled =
      std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor): the paths are the test's own.
  log = content_of(folder.path + "/log");
  return compiled ? content_of(folder.path + "/kernel.so") : "";
}

EmulatedKernel::EmulatedKernel(const std::string& library) {
  const Folder folder;
  std::ofstream(folder.path + "/kernel.so") << library;
  library_ = dlopen((folder.path + "/kernel.so").c_str(), RTLD_NOW);
  if (library_ == nullptr) stop(dlerror());
}

std::function<void()> EmulatedKernel::launch(unsigned width, unsigned height, unsigned count, unsigned wave_size,
                                             void** parameters) const {
  std::array<unsigned, Arguments().size()> sizes{};
  Arguments copied{};
  const unsigned given = reinterpret_cast<unsigned (*)(unsigned*)>(dlsym(library_, "parameter_sizes"))(sizes.data());
  for (unsigned i = 0; i < given; ++i) std::memcpy(&copied[i], parameters[i], sizes[i]);
  return [=, run = reinterpret_cast<RunThread>(dlsym(library_, "run_thread"))] {
    run_thread = run;
    arguments = copied.data();
    lanes = {.barrier = [] { wait_at(at_barrier); }, .exchange = exchange, .wave_size = wave_size};
    for (lanes.group_y = 0; lanes.group_y < height; ++lanes.group_y) {
      for (lanes.group_x = 0; lanes.group_x < width; ++lanes.group_x) run_workgroup(count);
    }
  };
}

}  // namespace standin
