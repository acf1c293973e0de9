#include "base/stack.h"

#include <pthread.h>

#include "base/units.h"

namespace candor {

void with_full_stack(FunctionRef<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 * MiB);
  const auto run = [](void* function) -> void* {
    (*static_cast<FunctionRef<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  const bool has_started = pthread_create(&thread, &attributes, run, &work) == 0;
  pthread_attr_destroy(&attributes);
  has_started ? void(pthread_join(thread, nullptr)) : work();
}

}  // namespace candor
