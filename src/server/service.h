#pragma once

#include <chrono>
#include <memory>

#include "server/failure.h"
#include "server/request.h"
#include "server/survey.h"
#include "store/library.h"

// What the protocols are adapters over. Every call may come from any thread, may block, and may throw a Failure.
namespace candor::server {

// What a model can do here.
struct Card {
  std::uint32_t context = 0;  // What is being served, or would be. 0 if it cannot be loaded.
  std::string problem;        // Why not.
  bool embeds = false;        // Then it generates nothing.
  bool chats = false, tools = false, reasoning = false, infill = false;
  std::string chat_template;
  std::string bos, eos;
};

struct DevicePart {
  std::string id, identity, name;
  bool is_gpu = false;
  std::uint32_t layers = 0;
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> budget_bytes;
  std::uint64_t weight_bytes = 0, cache_bytes = 0;  // Of `bytes`.
  std::string verification;  // "verified", "verified with replacements", "partly verified"; empty for the CPU.
};

// "vulkan0 (Radeon RX 7600) and cpu (Ryzen 5 5600)"
std::string name_devices(const std::vector<DevicePart>& devices);

// What a model would take with one context.
struct Fit {
  std::uint32_t context = 0;
  bool fits = false;
  bool is_default = false;
  std::vector<DevicePart> devices;
  std::string problem;  // If it cannot even be laid out. Then it has no devices.
};

struct Running {
  store::NamedModel model;
  std::uint32_t context = 0;
  std::uint32_t sequences = 0;
  std::vector<DevicePart> devices;
  std::vector<std::string> notices;                                 // Of its load and since.
  std::optional<std::chrono::system_clock::time_point> expires_at;  // Never, if absent.
};

struct Demands {
  std::optional<std::uint32_t> context;                     // num_ctx
  std::optional<std::chrono::duration<double>> keep_alive;  // Negative is for ever.
  bool is_exact = false;                                    // A larger context will not do either.
};

struct Counters {
  std::uint64_t prompt_tokens = 0, cached_tokens = 0, reply_tokens = 0;  // Here the prompt's exclude the cached.
  double prompt_seconds = 0, reply_seconds = 0;
  std::uint64_t generated_tokens = 0;  // As they come, whatever becomes of their request.
  std::uint64_t finished = 0, failed = 0, cancelled = 0, loads = 0;
  std::uint64_t processing = 0, waiting = 0;  // Now.
};

// One request under way. Destroying it cancels it.
class Ticket {
 public:
  virtual ~Ticket() = default;

  // Nothing if no event came in that time. Throws the request's Failure, and Stopped once it is cancelled.
  virtual std::optional<Event> next(std::chrono::milliseconds patience) = 0;
  // From any thread; it does not block.
  virtual void cancel() = 0;
};

class Service {
 public:
  virtual ~Service() = default;

  // With -m there is one model, which answers to every name, the empty one too.
  virtual bool has_fixed_model() const = 0;
  virtual std::vector<store::NamedModel> models() = 0;
  virtual store::NamedModel find(const std::string& name) = 0;
  // One for each. It loads nothing.
  virtual std::vector<Card> cards(const std::vector<store::NamedModel>& models) = 0;
  virtual std::vector<Running> running() = 0;
  // From a small context to the model's limit, as if the other models were gone. It loads nothing.
  virtual std::vector<Fit> fits(const store::NamedModel& model) = 0;
  virtual Survey survey() = 0;

  // Returns at once. The model is loaded, if need be, during the ticket's first next(), which may then overstay.
  virtual std::shared_ptr<Ticket> start(const store::NamedModel& model, const Demands& demands, Request request) = 0;
  // Once its requests are done. The fixed model stays.
  virtual void unload(const store::NamedModel& model) = 0;

  // Throws `unavailable` while the fixed model loads or the server drains, and after a GPU has failed, until a model
  // has loaded on it again.
  virtual void check_health() = 0;
  virtual Counters counters() = 0;
};

}  // namespace candor::server
