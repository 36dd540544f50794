#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/file.h"
#include "support/folders.h"
#include "support/process.h"

namespace hexkiln::test {
namespace {

std::string ReadText(const std::filesystem::path& path) {
  const std::vector<uint8_t> bytes = ReadFile(path).value();
  return {bytes.begin(), bytes.end()};
}

}  // namespace

ProcessResult RunProcess(const std::vector<std::string>& command) {
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = const_cast<char*>(command[i].c_str());

  const TempDir folder;
  const std::filesystem::path out = folder / "out";
  const std::filesystem::path err = folder / "err";
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, out.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), command[0]);
  }
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), ReadText(out),
          ReadText(err)};
}

std::string MustRun(const std::vector<std::string>& command) {
  ProcessResult result = RunProcess(command);
  if (result.status != 0) {
    throw std::runtime_error(
        fmt::format("{} exited with {}: {:.4000}", command[0], result.status, result.err));
  }
  return std::move(result.out);
}

}  // namespace hexkiln::test
