#pragma once

#include <variant>

#include "server/service.h"

// What the server and a worker say to each other. Both are one build, so the bytes need no version.
//
// A worker answers any number of PlanOrders. After a LoadOrder, which is for the last of them, it takes only Submit and
// Cancel, and leaves at the end of the channel.
namespace candor::server {

struct HeldMemory {
  std::string identity;  // Of a device.
  std::uint64_t bytes = 0;
};

struct PlanOrder {
  std::string name, path;
  std::string settings_key;  // What `candor config` knows it by.
  std::optional<std::string> go_template, jinja_template;
  std::optional<std::uint32_t> least_context;  // num_ctx
  std::uint32_t wished_context = 0;            // Its Modelfile's, or what was advertised. Taken if it fits.
  std::vector<HeldMemory> held;                // By other workers, which can make way; so it counts as free.
  bool is_exact = false;                       // Then `least_context` is also the most.
  bool wants_fits = false;                     // And nothing else. No LoadOrder may follow.
};

struct SurveyOrder {
  std::vector<HeldMemory> held;
};

struct LoadOrder {};

struct Submit {
  std::uint64_t id = 0;
  Request request;
};

struct Cancel {
  std::uint64_t id = 0;
};

using Order = std::variant<PlanOrder, SurveyOrder, LoadOrder, Submit, Cancel>;

// The answer to a PlanOrder or a LoadOrder.
struct Layout {
  Card card;
  std::uint32_t sequences = 0;
  std::vector<DevicePart> devices;
  bool accepts_smaller_context = false;  // Than a request's num_ctx.
  std::vector<HeldMemory> arenas;        // Once loaded: what it surely holds of each GPU, which leaves out the reserve.
  std::vector<Fit> fits;
};

struct Progress {
  std::uint64_t id = 0;
  Event event;
};

// With no id it is about an order, or is the worker's last word.
struct Failed {
  std::optional<std::uint64_t> id;
  Failure::Kind kind = Failure::Kind::bad_request;
  std::string cause, remedy;
  std::uint32_t prompt_tokens = 0, context = 0;
  bool blames_gpu = false;  // If the model is on one.

  // What is not an Error is our own fault, and `broken`.
  static Failed from(const std::exception& error, std::optional<std::uint64_t> id = {});
  Failure failure() const;
};

struct Notice {
  std::string text;
};

struct Workload {
  std::uint64_t processing = 0;
};

// A Card comes before the failure of a plan, if the model could be read.
using Report = std::variant<Layout, Survey, Card, Progress, Failed, Notice, Workload>;

std::string encode(const Order& order);
std::string encode(const Report& report);
Order decode_order(std::string_view bytes);
Report decode_report(std::string_view bytes);

}  // namespace candor::server
