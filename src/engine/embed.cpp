#include "engine/embed.h"

#include <deque>

#include "base/error.h"
#include "engine/engine.h"

namespace candor {

void embed(Engine& engine, std::span<const std::vector<Token>> texts,
           FunctionRef<void(std::size_t, std::span<const float>)> sink) {
  for (std::size_t index = 0; index < texts.size(); ++index) {
    if (texts[index].empty()) throw Error(fmt::format("text {} has no tokens", index + 1), "leave it out");
    if (texts[index].size() <= engine.context()) continue;
    throw Error(fmt::format("text {} has {} tokens, and the context holds {}", index + 1, texts[index].size(),
                            engine.context()),
                "cut it into shorter texts");
  }
  for (std::size_t first = 0; first < texts.size();) {
    std::deque<Sequence> sequences;
    std::vector<Feed> feeds;
    std::size_t tokens = 0;
    for (const std::vector<Token>& text : texts.subspan(first)) {
      tokens += text.size();
      if (feeds.size() == engine.sequences() || tokens > engine.context()) break;
      feeds.push_back({&sequences.emplace_back(engine.new_sequence()), text});
    }
    engine.evaluate(feeds, [&](std::size_t feed, std::size_t /*token*/, std::span<const float> embedding) {
      sink(first + feed, embedding);
    });
    first += feeds.size();
  }
}

}  // namespace candor
