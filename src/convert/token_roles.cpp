#include "convert/token_roles.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/strings.h"

namespace candor::conversion {
namespace {

using Id = std::optional<std::uint32_t>;

Id find_id(std::span<const Piece> pieces, std::string_view text) {
  const auto found = std::find_if(pieces.begin(), pieces.end(), [&](const Piece& piece) { return piece.text == text; });
  return found == pieces.end() || text.empty() ? Id() : Id(found - pieces.begin());
}

// One id or a list. Ids that are no token, such as -1, are how some files say "none".
std::vector<std::uint32_t> read_ids(const Json& value, std::size_t tokens) {
  std::vector<std::uint32_t> ids;
  for (const Json& id : value.is_list() ? value.items() : std::vector{value}) {
    if (id && id.number() >= 0 && id.number() < static_cast<double>(tokens)) ids.push_back(id.count(0, tokens));
  }
  return ids;
}

// The tokenizer's own files come first, since chat templates take `bos_token` and `eos_token` from them.
Id find_role(const TokenizerFiles& files, std::span<const Piece> pieces, const std::string& role) {
  for (const Json& file : {files.settings, files.special_tokens}) {
    const Json token = file[role + "_token"];
    if (!token) continue;
    if (const Id id = find_id(pieces, token.is_string() ? token.string() : token["content"].string())) return id;
  }
  for (const Json& file : {files.config, files.generation}) {
    const std::vector<std::uint32_t> ids = read_ids(file[role + "_token_id"], pieces.size());
    if (!ids.empty()) return ids.front();
  }
  return std::nullopt;
}

// The tokens that tokenizer.json puts around every text.
struct Frame {
  Id before, after;
};

Frame read_frame(const Json& tokenizer, std::span<const Piece> pieces) {
  Frame frame;
  for (const Json& step : pipeline_steps(tokenizer["post_processor"])) {
    const std::string_view type = step["type"].string();
    if (type == "ByteLevel") continue;
    if (type == "BertProcessing") {
      const auto find_first = [&](const Json& text_and_id) {
        const std::vector<Json> items = text_and_id.items();
        return items.empty() ? Id() : find_id(pieces, items.front().string());
      };
      return {find_first(step["cls"]), find_first(step["sep"])};
    }
    if (type != "TemplateProcessing")
      throw step["type"].error(fmt::format("is {}, which is not supported", quote(type)));
    Id* place = &frame.before;
    for (const Json& part : step["single"].items()) {
      if (part["Sequence"]) {
        place = &frame.after;
        continue;
      }
      if (*place) throw step["single"].error("adds several tokens at one end of a text, which is not supported");
      *place = find_id(pieces, part["SpecialToken"]["id"].string());
      if (!*place) throw part["SpecialToken"]["id"].error("is not a token");
    }
  }
  return frame;
}

void set_role(Recipe& recipe, std::string_view role, Id id) {
  if (id) recipe.metadata.set_count(fmt::format("tokenizer.ggml.{}_token_id", role), *id);
}

// A model may end its reply in several ways. GGUF has room for two more: the end of a turn and that of a message.
void describe_other_endings(const TokenizerFiles& files, std::span<const Piece> pieces, Id eos, Recipe& recipe) {
  const Json listed = (files.generation["eos_token_id"] ? files.generation : files.config)["eos_token_id"];
  std::vector<std::uint32_t> endings = read_ids(listed, pieces.size());
  if (const Id named = find_role(files, pieces, "eos")) endings.insert(endings.begin(), *named);
  Id turn;
  Id message;
  std::vector<std::string> left_out;
  std::set<Id> seen = {eos};
  for (const std::uint32_t id : endings) {
    if (!seen.insert(id).second) continue;
    Id& place = turn || (pieces[id].text == "<|eom_id|>" && !message) ? message : turn;
    if (place) {
      left_out.push_back(quote(pieces[id].text));
    } else {
      place = id;
    }
  }
  set_role(recipe, "eot", turn);
  set_role(recipe, "eom", message);
  if (!left_out.empty()) {
    recipe.notices.push_back(
        fmt::format("a GGUF file names at most three end tokens, so a reply may not stop at {}", join(left_out, ", ")));
  }
}

}  // namespace

void describe_token_roles(const TokenizerFiles& files, std::span<Piece> pieces, Recipe& recipe) {
  const Frame frame = read_frame(files.tokenizer, pieces);
  const Id bos = frame.before ? frame.before : find_role(files, pieces, "bos");
  // Qwen3's embedding models end every text with another token than eos_token. Only EOS can be added to every text.
  const Id eos = frame.after ? frame.after : find_role(files, pieces, "eos");
  // Without the key, readers take a fixed id, which here would be an ordinary token.
  if (!eos) throw files.config["eos_token_id"].error("names no token, and neither do the tokenizer's files");
  set_role(recipe, "bos", bos);
  set_role(recipe, "eos", eos);
  set_role(recipe, "unknown", find_role(files, pieces, "unk"));
  set_role(recipe, "padding", find_role(files, pieces, "pad"));
  describe_other_endings(files, pieces, eos, recipe);
  for (const Id id : {bos, eos}) {
    if (id && pieces[*id].kind == TokenKind::user_defined) pieces[*id].kind = TokenKind::control;
  }

  // A lone tokenizer.model has no frame, and transformers then begins every text with BOS.
  const bool add_bos = files.settings["add_bos_token"].flag_or(frame.before || !files.tokenizer);
  recipe.metadata.set_flag("tokenizer.ggml.add_bos_token", add_bos && bos);
  recipe.metadata.set_flag("tokenizer.ggml.add_eos_token",
                           files.settings["add_eos_token"].flag_or(frame.after.has_value()));
}

void describe_bert_roles(const TokenizerFiles& files, std::span<Piece> pieces, Recipe& recipe) {
  const Frame frame = read_frame(files.tokenizer, pieces);
  if (!frame.before || !frame.after) {
    throw files.tokenizer["post_processor"].error(
        "does not put a text between two tokens, such as [CLS] and [SEP], which WordPiece in a GGUF file always does");
  }
  const Json unknown_text = files.tokenizer["model"]["unk_token"];
  const Id unknown = find_id(pieces, unknown_text.string());
  if (!unknown) throw unknown_text.error("is not a token");
  const auto describe = [&](std::string_view role, Id id) {
    if (id) pieces[*id].kind = TokenKind::control;
    set_role(recipe, role, id);
  };
  describe("bos", frame.before);
  describe("eos", frame.after);
  describe("seperator", frame.after);  // So the key is spelled.
  describe("unknown", unknown);
  describe("padding", find_role(files, pieces, "pad"));
  describe("mask", find_role(files, pieces, "mask"));
  recipe.metadata.set_flag("tokenizer.ggml.add_bos_token", true);
  recipe.metadata.set_flag("tokenizer.ggml.add_eos_token", true);
}

}  // namespace candor::conversion
