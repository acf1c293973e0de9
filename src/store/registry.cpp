#include "store/registry.h"

#include <algorithm>
#include <set>

#include "base/disk.h"
#include "base/environment.h"
#include "base/strings.h"
#include "store/download.h"
#include "store/draft.h"
#include "store/holdings.h"
#include "store/intake.h"
#include "store/space.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view partial_extension = ".incomplete";

std::string endpoint_of(const OllamaName& name, bool insecure) {
  if (environment::hugging_face_offline()) {
    throw Unreachable(fmt::format("cannot ask {}, because HF_HUB_OFFLINE is set", name.host),
                      "unset it, or use one of the models in `candor list`");
  }
  // Open WebUI marks every pull as insecure, which is no reason to give up TLS where there is some.
  if (name.has_default_host() || equal_ignoring_case(name.host, "ollama.com")) {
    std::string endpoint = environment::registry_endpoint();
    if (to_lower(endpoint).starts_with("https://") || to_lower(endpoint).starts_with("http://")) return endpoint;
    throw Unreachable("CANDOR_REGISTRY does not start with https:// or http://");
  }
  if (name.scheme == "http" && !insecure) {
    throw Error(fmt::format("{} would be fetched in plain HTTP", name.text()), "pull it with --insecure");
  }
  return fmt::format("{}://{}", insecure && name.scheme != "https" ? "http" : "https", name.host);
}

// One model's corner of a registry.
class Registry {
 public:
  Registry(const OllamaName& name, bool insecure, const Observer& observer)
      : name_(name),
        url_(fmt::format("{}/v2/{}/{}", endpoint_of(name, insecure), name.owner, name.model)),
        http_(std::nullopt, observer, name.has_default_host() ? "CANDOR_REGISTRY" : "the registry's name") {
    http_.add_header("Accept: application/vnd.docker.distribution.manifest.v2+json, */*");
  }

  Manifest manifest() {
    const auto [status, text] = http_.get_text(fmt::format("{}/manifests/{}", url_, name_.tag), max_text_blob_bytes);
    if (status == 404) {
      throw NotInRegistry(fmt::format("{} was not found in {}", name_.text(), name_.host),
                          "check the name and the tag; a model on Hugging Face is written OWNER/REPO[:QUANT]");
    }
    check_status(status);
    try {
      return Manifest::parse(text);
    } catch (const Error& error) {
      throw error.about(name_.text());
    }
  }

  void read(const Blob& blob, std::uint64_t first_byte, HttpClient::BodySink sink) {
    const std::string url = fmt::format("{}/blobs/sha256:{}", url_, blob.hash);
    long status = http_.get(url, first_byte, sink);
    if (status == 416 && first_byte > 0) status = http_.get(url, 0, sink);  // The server will not serve a range.
    check_status(status);
  }

 private:
  // What the server says is not repeated: a request may have named it, and must not get to read it through us.
  void check_status(long status) const {
    if (status == 200 || status == 206) return;
    throw Error(fmt::format("{} refused {} with status {}", name_.host, name_.text(), status),
                status == 401 || status == 403
                    ? "it may be private, and Candor signs in to no registry; it can use what Ollama has pulled"
                    : "");
  }

  const OllamaName& name_;
  std::string url_;
  HttpClient http_;
};

HubFile as_file(const Blob& blob) {
  return {.path = fmt::format("the {} layer", blob.kind), .size_bytes = blob.size_bytes, .hash = blob.hash};
}

bool is_current(const std::optional<Holding>& held, const Manifest& manifest, const Observer& observer) {
  if (!held || !held->manifest) return false;
  try {
    held->open();
    if (held->manifest->read().text != manifest.text) return false;
  } catch (const Error&) {
    return false;
  }
  return std::ranges::all_of(manifest.blobs, [&](const Blob& blob) {
    return verify(held->manifest->blobs_folder() / blob.file_name(), as_file(blob), observer);
  });
}

// Whether the draft has the blob, from an earlier attempt or now from one of the stores.
bool gather(const Draft& draft, const Blob& blob, const Observer& observer) {
  const fs::path place = draft.folder() / blob.file_name();
  if (verify(place, as_file(blob), observer)) return true;
  remove_file(place);
  std::vector<fs::path> stores = environment::ollama_stores();
  stores.insert(stores.begin(), library_folder());
  return std::ranges::any_of(stores, [&](const fs::path& store) {
    const fs::path there = store / "blobs" / blob.file_name();
    try {
      if (!verify(there, as_file(blob), observer)) return false;
    } catch (const Error&) {
      check_cancelled(observer);
      return false;  // It is another user's, and can be downloaded instead.
    }
    draft.borrow(there, blob);
    return true;
  });
}

void fetch_blobs(Registry& registry, const Manifest& manifest, const Draft& draft, const std::string& name,
                 const Observer& observer) {
  const auto partial = [&](const Blob& blob) { return draft.folder() / blob.file_name().append(partial_extension); };
  std::set<std::string> names;
  std::vector<Blob> missing;
  std::uint64_t missing_bytes = 0;
  for (const Blob& blob : manifest.blobs) {
    if (!names.insert(blob.file_name()).second || gather(draft, blob, observer)) continue;
    missing.push_back(blob);
    missing_bytes += blob.size_bytes - std::min(blob.size_bytes, file_bytes(partial(blob)).value_or(0));
  }
  for (const fs::path& path : list_folder(draft.folder())) {
    if (!names.contains(path.stem().string()) && file_bytes(path)) remove_file(path);  // Of an earlier version.
  }
  check_space(name, 0, missing_bytes);
  for (const Blob& blob : missing) {
    const auto read = [&](std::uint64_t first_byte, HttpClient::BodySink sink) {
      registry.read(blob, first_byte, sink);
    };
    try {
      download(read, as_file(blob), partial(blob), observer);
    } catch (const Error& error) {
      throw error.about(as_file(blob).path);
    }
    move_file(partial(blob), draft.folder() / blob.file_name());
  }
}

}  // namespace

Pulled pull_from_registry(const OllamaName& name, bool insecure, const Observer& observer) {
  check_format();
  Registry registry(name, insecure, observer);
  const Manifest manifest = registry.manifest();
  for (const std::string& kind : std::set(manifest.left_out.begin(), manifest.left_out.end())) {
    notify(observer, fmt::format("Candor uses only the text model of {}, and leaves out its {}", name.text(), kind));
  }

  Draft draft(name, Draft::IfUnfinished::keep, observer);
  const std::optional<Holding> old = find_holding_exactly(name.text());
  if (is_current(old, manifest, observer)) {
    draft.discard();
    return {local_model(old->open()), PullOutcome::up_to_date};
  }
  fetch_blobs(registry, manifest, draft, name.text(), observer);
  try {
    draft.check(manifest);
  } catch (const Error& error) {
    if (old) draft.discard();
    throw Error(fmt::format("{} cannot be run: {}", name.text(), error.cause()),
                old ? "the stored model stays as it was"
                    : fmt::format("choose another model; `candor rm {}` deletes the download", name.text()));
  }
  draft.commit(manifest);
  return {local_model(find_holding_exactly(name.text()).value().open()),
          old ? PullOutcome::updated : PullOutcome::stored};
}

}  // namespace candor::store
