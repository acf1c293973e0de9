#include "text/jinja/loop.h"

namespace candor::jinja {

bool Loop::has_item(std::size_t index) {
  while (index >= items_.size() && tested_ < candidates_.size()) {
    const Value& candidate = candidates_[tested_++];
    if (accepts_(candidate)) items_.push_back(candidate);
  }
  return index < items_.size();
}

std::optional<Value> Loop::next() {
  if (!has_item(visited_)) return std::nullopt;
  return items_[visited_++];
}

void Loop::finish() {
  candidates_ = List();
  items_ = List();
  accepts_ = nullptr;
}

std::optional<Value> Loop::attribute(std::string_view name) {
  if (!accepts_) throw unsupported("using `loop` after its end");
  if (name == "index") return visited_;
  if (name == "index0") return visited_ - 1;
  if (name == "first") return visited_ == 1;
  if (name == "last") return !has_item(visited_);
  if (name == "previtem") return visited_ > 1 ? items_[visited_ - 2] : Value::undefined("there is no previous item");
  if (name == "nextitem") return has_item(visited_) ? items_[visited_] : Value::undefined("there is no next item");
  if (name == "depth" || name == "depth0") return name == "depth" ? 1 : 0;
  if (name == "cycle" || name == "changed") throw unsupported(fmt::format("loop.{}", name));
  if (name != "length" && name != "revindex" && name != "revindex0") return std::nullopt;
  has_item(candidates_.size());
  return name == "length" ? items_.size() : items_.size() - visited_ + (name == "revindex" ? 1 : 0);
}

}  // namespace candor::jinja
