#pragma once

#include <functional>
#include <optional>

#include "text/jinja/call.h"

namespace candor::jinja {

// The `loop` of a for statement. Like Jinja's, it tests an item only when it needs that item, so the loop's condition
// sees what the body has done to a namespace so far.
class Loop : public Object {
 public:
  Loop(List candidates, std::function<bool(const Value&)> accepts)
      : candidates_(std::move(candidates)), accepts_(std::move(accepts)) {}

  std::optional<Value> next();
  // Lets go of the items and the condition, in case the template has kept the object.
  void finish();

  std::string_view type_name() const override { return "loop"; }
  std::optional<Value> attribute(std::string_view name) override;

 private:
  bool has_item(std::size_t index);

  List candidates_;
  std::function<bool(const Value&)> accepts_;
  std::size_t tested_ = 0;
  List items_;
  std::size_t visited_ = 0;  // Counts the current item.
};

}  // namespace candor::jinja
