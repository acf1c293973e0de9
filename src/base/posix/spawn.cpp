#include "base/posix/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#ifdef __APPLE__
extern char** environ;
#endif

namespace candor::posix {

int spawn(const std::string& program, std::vector<std::string> words, Role role, int descriptor, pid_t& child) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, descriptor, role == Role::worker ? STDIN_FILENO : STDOUT_FILENO);
  if (role == Role::command) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  }
  short flags = role == Role::worker ? POSIX_SPAWN_SETSID : 0;
#ifdef __APPLE__
  flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
  if (role == Role::worker) {
    for (const int shared : {STDOUT_FILENO, STDERR_FILENO}) posix_spawn_file_actions_addinherit_np(&actions, shared);
  }
#else
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, flags);
  const int failure = posix_spawnp(&child, program.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return failure;
}

}  // namespace candor::posix
