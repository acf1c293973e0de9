#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <thread>

#include "base/child_process.h"
#include "server/wire.h"

namespace candor::server {

// Where one request's events wait for its thread.
class Inbox {
 public:
  void post(Event event);
  void fail(Failed failed);
  void cancel();
  void throw_if_cancelled();
  // As Ticket::next().
  std::optional<Event> take(std::chrono::milliseconds patience);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Event> events_;
  std::optional<Failed> failed_;
  bool is_cancelled_ = false;
};

// The server's side of a worker.
class WorkerLink {
 public:
  // What is known of an order afterwards. Of a plan that failed, that may be the card.
  struct Answer {
    Layout layout;
    std::optional<Failed> failed;
    Survey survey;
  };

  explicit WorkerLink(std::vector<std::string> arguments) : process_(std::move(arguments)) {}
  ~WorkerLink() { stop(); }

  // Before listen(). A worker that stays silent for longer is killed.
  Answer ask(const Order& order, std::chrono::milliseconds patience);

  // Once it is loaded. `on_end` is called on another thread when the worker is gone, before its requests fail.
  void listen(std::function<void(const Failed& why)> on_end);
  std::uint64_t submit(Request request, std::shared_ptr<Inbox> inbox);
  // Cancels the request, unless it is over.
  void withdraw(std::uint64_t id);
  // Returns once it has saved its cache and is gone.
  void stop();

  std::vector<std::string> notices() const;
  std::uint64_t processing() const;
  std::optional<std::uint64_t> private_bytes() const { return process_.private_bytes(); }

 private:
  Failed death(std::chrono::milliseconds patience);
  void note(const Notice& notice);
  void deliver(Report& report);

  ChildProcess process_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<Inbox>> inboxes_;
  std::uint64_t next_id_ = 0;
  std::vector<std::string> notices_;
  std::uint64_t processing_ = 0;
  std::optional<Failed> ending_;
  std::thread listener_;
};

}  // namespace candor::server
