#include "text/marked_text.h"

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace candor {
namespace {

Origin origin_after(std::size_t changes) { return changes % 2 == 0 ? Origin::chat_template : Origin::message; }

}  // namespace

std::size_t MarkedText::changes_up_to(std::size_t offset) const {
  return std::upper_bound(changes_.begin(), changes_.end(), offset) - changes_.begin();
}

Origin MarkedText::origin(std::size_t begin, std::size_t end) const {
  const std::size_t changes = changes_up_to(begin);
  return changes < changes_.size() && changes_[changes] < end ? Origin::message : origin_after(changes);
}

MarkedText MarkedText::slice(std::size_t begin, std::size_t end) const {
  MarkedText part;
  part.append(*this, begin, end);
  return part;
}

void MarkedText::append(std::string_view text, Origin origin) {
  if (text.empty()) return;
  if (text.size() > max_bytes - size()) {
    throw Error(fmt::format("the text is longer than the limit of {}", format_bytes(max_bytes)));
  }
  if (origin != origin_after(changes_.size())) changes_.push_back(static_cast<std::uint32_t>(size()));
  bytes_ += text;
}

void MarkedText::append(const MarkedText& other, std::size_t begin, std::size_t end) {
  for (std::size_t changes = other.changes_up_to(begin); begin < end; ++changes) {
    const std::size_t run_end =
        changes < other.changes_.size() ? std::min<std::size_t>(other.changes_[changes], end) : end;
    append(other.view().substr(begin, run_end - begin), origin_after(changes));
    begin = run_end;
  }
}

}  // namespace candor
