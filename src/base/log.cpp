#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <atomic>
#include <mutex>

#include "base/console.h"

namespace candor::log {
namespace {

std::atomic<Verbosity> current_verbosity = Verbosity::normal;
std::function<void(std::string_view)> notice_receiver;

// So that a message ends its lines as prompts and progress do, on every system.
class ConsoleSink : public spdlog::sinks::base_sink<std::mutex> {
  // NOLINTBEGIN(readability-identifier-naming): spdlog's names.
  void sink_it_(const spdlog::details::log_msg& message) override {
    console::draw(std::string(message.payload.data(), message.payload.size()) + '\n');
  }
  void flush_() override {}
  // NOLINTEND(readability-identifier-naming)
};

spdlog::logger& logger() {
  static spdlog::logger instance("candor", std::make_shared<ConsoleSink>());
  return instance;
}

}  // namespace

void set_verbosity(Verbosity verbosity) { current_verbosity = verbosity; }
Verbosity verbosity() { return current_verbosity; }

void detail(std::string_view message) {
  if (verbosity() == Verbosity::verbose) logger().info("{}", message);
}

void info(std::string_view message) {
  if (verbosity() != Verbosity::quiet) logger().info("{}", message);
}

void notice(std::string_view message) {
  logger().warn("notice: {}", message);
  if (notice_receiver) notice_receiver(message);
}

void copy_notices_to(std::function<void(std::string_view)> receiver) { notice_receiver = std::move(receiver); }

void error(std::string_view message) { logger().error("error: {}", message); }

}  // namespace candor::log
