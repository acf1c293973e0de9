#include "cli/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/console.h"
#include "base/log.h"
#include "base/units.h"

namespace candor::cli {
namespace {

using namespace std::chrono_literals;

std::string bar(std::uint64_t done, std::uint64_t total, std::size_t width) {
  const auto filled = static_cast<std::size_t>(static_cast<double>(width) * static_cast<double>(std::min(done, total)) /
                                               static_cast<double>(total));
  return fmt::format("[{}{}]", std::string(filled, '='), std::string(width - filled, ' '));
}

}  // namespace

std::string Progress::figures(std::uint64_t done, std::uint64_t total) const {
  const auto amount = [&](std::uint64_t n) { return unit_ == Unit::bytes ? format_bytes(n) : std::to_string(n); };
  std::string text = amount(done);
  if (total != 0) text = fmt::format("{:3}%  {} of {}", std::min(done, total) * 100 / total, text, amount(total));

  const double elapsed_s = std::chrono::duration<double>(shown_ - started_).count();
  if (elapsed_s < 0.5 || done <= first_done_) return text;
  const double per_second = static_cast<double>(done - first_done_) / elapsed_s;
  if (unit_ == Unit::bytes) text += fmt::format("  {}/s", format_bytes(static_cast<std::uint64_t>(per_second)));
  if (done >= total) return text;
  const auto left_s = static_cast<std::uint64_t>(static_cast<double>(total - done) / per_second);
  return text + fmt::format("  {}:{:02} left", left_s / 60, left_s % 60);
}

void Progress::update(std::string_view task, std::uint64_t done, std::uint64_t total) {
  if (log::verbosity() == log::Verbosity::quiet) return;
  static const bool on_terminal = console::is_terminal(console::Stream::error);
  const Clock::time_point now = Clock::now();
  const bool finished = total != 0 && done >= total;
  if (task != task_) {
    end_line();
    task_ = task;
    first_done_ = done;
    started_ = now;
  } else if (finished ? done == shown_done_ : now - shown_ < (on_terminal ? 100ms : 5000ms)) {
    return;
  }
  shown_ = now;
  shown_done_ = done;

  const std::string text = figures(done, total);
  if (!on_terminal) return log::info(fmt::format("{}  {}", task_, text));

  // A line that wraps cannot be redrawn, so the bar gives way first and then the task's name.
  constexpr std::size_t widest_figures = 52;
  const std::size_t width = console::columns() - 1;
  const std::size_t bar_width = std::min<std::size_t>(20, width - std::min(width, task_.size() + widest_figures + 4));
  const bool with_bar = total != 0 && bar_width >= 5;
  const std::size_t name_width = width - std::min(width, text.size() + 1);
  console::draw(fmt::format("\r{:.{}} {}{:.{}}\x1b[K", task_, name_width,
                            with_bar ? bar(done, total, bar_width) + " " : "", text, width));
  line_open_ = true;
  if (finished) end_line();
}

void Progress::end_line() {
  if (line_open_) console::draw("\n");
  line_open_ = false;
}

}  // namespace candor::cli
