#include "store/hub.h"

#include <algorithm>

#include "base/disk.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "base/strings.h"
#include "base/units.h"
#include "formats/identify.h"
#include "formats/json.h"
#include "store/digest.h"
#include "store/names.h"

namespace candor::store {
namespace {

// A page of the hub's listing has up to 1,000 files and is about 400 KiB long.
constexpr std::uint64_t max_answer_bytes = 16 * MiB;
constexpr std::size_t max_answer_values = 1 << 19;
constexpr int max_pages = 100;

std::optional<std::string> find_token() {
  std::optional<std::string> token = environment::hugging_face_token();
  std::string origin = "HF_TOKEN";
  if (!token) {
    origin = environment::hugging_face_token_file().string();
    if (!file_bytes(origin)) return std::nullopt;
    token = trim(without_byte_order_mark(read_file(origin, 64 * KiB)));
  }
  if (token->empty()) return std::nullopt;
  if (std::any_of(token->begin(), token->end(), [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    throw Error(fmt::format("the token in {} contains a space, a line break or a character outside ASCII", origin),
                "copy it again from https://huggingface.co/settings/tokens");
  }
  return token;
}

// Gives `read` an answer of the hub's. Whatever is wrong with that, the way out is the same.
void read_answer(const std::string& text, const std::string& repository, FunctionRef<void(const Json&)> read) {
  try {
    // Json wants an object, and a listing is an array.
    read(Json::parse("{\"answer\":" + text + "}", "the answer", max_answer_values)["answer"]);
  } catch (const Error&) {
    throw Error(fmt::format("the answer about {} is not what a Hugging Face hub sends", repository),
                "check HF_ENDPOINT, and whether a proxy or a sign-in page is in the way");
  }
}

std::vector<HubFile> listed_files(const Json& listing) {
  if (!listing.is_list()) throw listing.error("is not a list");
  std::vector<HubFile> files;
  for (const Json& item : listing.items()) {
    if (item["type"].string() != "file") continue;
    const Json content = item["lfs"] ? item["lfs"] : item;
    files.push_back({.path = std::string(item["path"].string()),
                     .size_bytes = (content["size"] ? content : item)["size"].count(0, max_file_bytes),
                     .hash = std::string(content["oid"].string())});
  }
  return files;
}

void check_online(const std::string& repository) {
  if (!environment::hugging_face_offline()) return;
  throw Unreachable(fmt::format("cannot ask the hub for {}, because HF_HUB_OFFLINE is set", repository),
                    "unset it, or use one of the models in `candor list`");
}

// The query of the rel="next" address in a Link header. The rest of that address is not used: a mirror may repeat the
// hub's own, and the token must go nowhere but to the endpoint.
std::optional<std::string> next_page_query(std::string_view links) {
  for (const std::string_view link : split(links, '<')) {
    const std::size_t end = link.find('>');
    if (end == std::string_view::npos || link.find("next", end) == std::string_view::npos) continue;
    const std::string_view address = link.substr(0, end);
    return std::string(address.substr(address.find('?') + 1));
  }
  return std::nullopt;
}

}  // namespace

Hub::Hub(const Observer& observer)
    : endpoint_(environment::hugging_face_endpoint()), token_(find_token()), http_(token_, observer, "HF_ENDPOINT") {
  const std::string lower = to_lower(endpoint_);
  if (!lower.starts_with("https://") && !lower.starts_with("http://")) {
    throw Error("HF_ENDPOINT does not start with https:// or http://");
  }
}

HubRevision Hub::main_revision(const std::string& repository) {
  check_online(repository);
  HubRevision revision;
  const std::string url = fmt::format("{}/api/models/{}/revision/main", endpoint_, repository);
  read_answer(get_text(url, repository), repository, [&](const Json& model) {
    // The hub also answers to other letter cases and to former names. The first is mended; the second stays as typed,
    // so that the model is found again under that name.
    const std::string_view id = model["id"].string_or(repository);
    revision.repository = equal_ignoring_case(id, repository) ? id : repository;
    revision.commit = model["sha"].string();
    if (!is_hash(revision.commit)) throw model["sha"].error("is not a commit");
  });
  list_files(revision);
  return revision;
}

void Hub::list_files(HubRevision& revision) {
  std::optional<std::string> query = "recursive=true";
  for (int page = 0; query; ++page) {
    if (page == max_pages) {
      throw Error(
          fmt::format("the list of files in {} runs past the limit of {} pages", revision.repository, max_pages));
    }
    const std::string url =
        fmt::format("{}/api/models/{}/tree/{}?{}", endpoint_, revision.repository, revision.commit, *query);
    std::vector<HubFile> files;
    read_answer(get_text(url, revision.repository), revision.repository,
                [&](const Json& listing) { files = listed_files(listing); });
    for (HubFile& file : files) {
      // The hub lists a gated repository for anyone, but with asterisks for the hashes.
      if (file.hash.starts_with('*')) throw gated(revision.repository);
      if (is_safe_relative_path(file.path) && is_hash(file.hash)) {
        revision.files.push_back(std::move(file));
      } else {
        log::notice(
            fmt::format("ignoring {} in {}: its path or hash is not valid", quote(file.path), revision.repository));
      }
    }
    query = next_page_query(http_.header("Link"));
  }
}

void Hub::read(const HubRevision& revision, const HubFile& file, std::uint64_t first_byte, HttpClient::BodySink sink) {
  check_online(revision.repository);
  const std::string url =
      fmt::format("{}/{}/resolve/{}/{}", endpoint_, revision.repository, revision.commit, encode_url_path(file.path));
  long status = http_.get(url, first_byte, sink);
  if (status == 416 && first_byte > 0) status = http_.get(url, 0, sink);  // The server will not serve a range.
  if (status == 404)
    throw Error(fmt::format("the hub lists this file in {}, but does not have it", revision.repository));
  check_status(status, revision.repository);
}

std::string Hub::get_text(const std::string& url, const std::string& repository) {
  HttpClient::Answer answer = http_.get_text(url, max_answer_bytes);
  check_status(answer.status, repository);
  return std::move(answer.text);
}

void Hub::check_status(long status, const std::string& repository) const {
  if (status == 200 || status == 206) return;
  const std::string code = http_.header("X-Error-Code");
  const std::string message = http_.header("X-Error-Message");
  if (code == "GatedRepo") throw gated(repository);
  if (code == "RevisionNotFound") throw Error(fmt::format("{} has no main branch", repository));
  if (status == 401 && token_ && message.starts_with("Invalid credentials")) {
    throw Error("the hub does not accept your token", "renew it in HF_TOKEN or with `hf auth login`");
  }
  // To someone without access, the hub does not reveal whether a repository exists.
  if (status == 401 || status == 404) {
    throw Error(fmt::format("repository {} was not found on the hub, or is private (status {})", repository, status),
                "check the spelling; if you meant a file or a folder, there is none at that path\n" + access_remedy());
  }
  const bool quotable = !message.empty() && (!token_ || message.find(*token_) == std::string::npos);
  throw Error(
      fmt::format("the hub refused the request for {} with status {}{}", repository, status,
                  quotable ? ": " + quote(message) : ""),
      status == 403 ? "the repository may be gated or private, or a proxy may block it\n" + access_remedy() : "");
}

Error Hub::gated(const std::string& repository) const {
  return Error(fmt::format("{} is gated: its owner has to grant you access", repository),
               fmt::format("accept its terms at https://huggingface.co/{}\n{}", repository, access_remedy()));
}

std::string Hub::access_remedy() const {
  return token_ ? "check that your token (HF_TOKEN, or from `hf auth login`) may read this repository"
                : "for access, set HF_TOKEN to a token from https://huggingface.co/settings/tokens";
}

}  // namespace candor::store
