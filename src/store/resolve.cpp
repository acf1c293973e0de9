#include "store/resolve.h"

#include <system_error>

#include "base/disk.h"
#include "base/file.h"
#include "base/log.h"
#include "base/strings.h"
#include "store/choice.h"
#include "store/holdings.h"
#include "store/http.h"
#include "store/intake.h"
#include "store/lookup.h"
#include "store/printable.h"
#include "store/registry.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_suggestions = 8;

// What a request stands for. Exactly one of `file`, `folder`, `repository` and `in_registry` is set.
struct Target {
  fs::path file;
  fs::path folder;
  std::string repository;
  std::string tag;
  std::optional<Entry> stored;  // Only if it was found by name.
  std::optional<OllamaName> in_registry;
  std::optional<Holding> held;  // If a manifest has that name.
  std::string unknown_name;     // As it was typed, if it may as well be a slip for a file or a stored model.
};

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool has_model_extension(std::string_view name) {
  const std::string lower = to_lower(name);
  return lower.ends_with(".gguf") || lower.ends_with(".safetensors") || lower.ends_with(".bin");
}

// Whether `text`, which names nothing on the disk, was meant to.
bool looks_like_path(const std::string& text) {
  const std::string name = to_lower(split_tag(text).name);
  const std::vector<std::string_view> parts = split(name, '/');
  return fs::path(text).has_root_name() || has_model_extension(name) || name.starts_with('.') ||
         name.starts_with('~') || name.find('\\') != std::string::npos || parts.size() > 2 ||
         (parts.size() == 2 && (!is_repository_id(name) || is_folder(text.substr(0, text.find('/')))));
}

Error missing_path(const std::string& text) {
  const fs::path path = text;
  std::error_code error;
  if (const fs::path target = fs::read_symlink(path, error); !error) {
    return Error(fmt::format("{} is a link to {}, which does not exist", printable(text), printable(target.string())));
  }
  if (error == std::errc::permission_denied) return file_error("open", path, error);

  std::vector<std::string> remedies;
  const fs::path parent = path.has_parent_path() ? path.parent_path() : ".";
  if (!is_folder(parent)) remedies.push_back(fmt::format("the folder {} does not exist", printable(parent.string())));
  for (const fs::path& neighbour : is_folder(parent) ? list_folder(parent) : std::vector<fs::path>()) {
    if (neighbour.extension() == ".gguf" && remedies.size() < max_suggestions) {
      remedies.push_back("there is " + printable(neighbour.string()));
    }
  }
  if (parse_repository(text)) remedies.push_back("for the repository of that name, write hf.co/" + printable(text));
  return Error(fmt::format("no such file or folder: {}", printable(text)), join(remedies, "\n"));
}

Target repository_target(const TaggedName& wanted) {
  return {.repository = wanted.name,
          .tag = wanted.tag,
          .stored = default_entry(tagged_entries(read_entries(repository_shelf(wanted.name)), wanted.tag))};
}

TaggedName require_repository(const std::string& text) {
  if (auto wanted = parse_repository(text)) return *wanted;
  throw Error(fmt::format("{} is not a repository on Hugging Face", quote(text)),
              "write OWNER/REPO or OWNER/REPO:QUANT");
}

Target entry_target(const Entry& entry) {
  if (entry.folder.empty()) return {.repository = entry.name, .tag = entry.tag, .stored = entry};
  return {.folder = entry.folder, .tag = entry.tag, .stored = entry};
}

// A name that only Ollama's routes list: that of a manifest, or an entry's in the characters that they allow.
std::optional<Target> listed_target(const std::string& text) {
  std::optional<Holding> held = find_holding_exactly(text);
  if (!held || (held->entry && !equal_ignoring_case(held->hashed_name, trim(text)))) return std::nullopt;
  if (held->entry) return entry_target(*held->entry);
  if (const auto wanted = has_hub_prefix(held->name) ? parse_repository(held->name) : std::nullopt) {
    return Target{.repository = wanted->name, .tag = wanted->tag, .held = std::move(held)};
  }
  return Target{.in_registry = require_ollama_name(text), .held = std::move(held)};
}

// HOST/OWNER/NAME[:TAG], unless it looks more like a mistyped path.
std::optional<OllamaName> name_with_host(const std::string& text) {
  std::optional<OllamaName> name = parse_ollama_name(text);
  if (!name || split(text, '/').size() < 3 || has_model_extension(name->model) || fs::path(text).has_root_name() ||
      is_folder(name->host)) {
    return std::nullopt;
  }
  return name->host == "localhost" || name->host.find_first_of(".:") != std::string::npos ? name : std::nullopt;
}

std::string unknown_name_cause(const std::string& text) {
  return fmt::format("there is no file, folder or stored model named {}", quote(text));
}

Error unknown_name(const std::string& text) {
  return Error(unknown_name_cause(text),
               "`candor list` shows the stored models; `candor pull` fetches NAME[:TAG] from Ollama's registry, and "
               "OWNER/REPO[:QUANT] from Hugging Face");
}

// A name without an owner stands for the source of the models that are stored under it, or else is in the registry.
Target short_name_target(const std::string& text) {
  const TaggedName wanted = split_tag(trim(text));
  const std::vector<Entry> all = read_entries();
  std::vector<Entry> entries = named_entries(all, wanted);
  const std::optional<Entry> stored = default_entry(entries);
  // Ollama's tags, such as "7b", are none that a repository or a folder could offer.
  const bool shelf_tag = wanted.tag.empty() || has_model_extension(wanted.tag) ||
                         tag_is_quantization(wanted.tag, quantization_in_name(wanted.tag));
  if (entries.empty() && shelf_tag) entries = named_entries(all, {.name = wanted.name});
  if (entries.empty()) {
    if (looks_like_path(text)) throw missing_path(text);
    if (const auto cached = find_holding(text); cached && cached->entry) {
      return {.repository = cached->entry->name, .tag = cached->entry->tag};
    }
    if (auto name = parse_ollama_name(text)) return {.in_registry = std::move(name), .unknown_name = text};
    throw unknown_name(text);
  }
  const Entry& source = stored ? *stored : entries[0];
  const std::string tag = stored ? stored->tag : wanted.tag;
  if (!source.folder.empty()) return {.folder = source.folder, .tag = tag, .stored = stored};
  if (is_repository_id(source.name)) return {.repository = source.name, .tag = tag, .stored = stored};
  throw Error(fmt::format("the record of {} is damaged: {}", source.full_name(), source.damage),
              "name its folder to convert it again, or remove it with `candor rm`");
}

Target identify(const ModelRequest& request) {
  const std::string& text = request.model;
  if (!request.hf_repo.empty()) {
    TaggedName wanted = require_repository(request.hf_repo);
    if (!request.hf_file.empty() && !text.empty()) {
      log::notice(
          fmt::format("{} is not used: --hf-file names the file, which goes to the Hugging Face cache", quote(text)));
    }
    if (!request.hf_file.empty() || !text.empty()) wanted.tag = request.hf_file.empty() ? text : request.hf_file;
    return repository_target(wanted);
  }
  if (!request.hf_file.empty()) throw Error("--hf-file names a file in a repository, but there is no -hf OWNER/REPO");
  if (trim(text).empty())
    throw Error("no model was named", "give a path, OWNER/REPO[:QUANT] or a name from `candor list`");

  std::error_code ignored;
  if (is_folder(text)) return {.folder = text};
  if (fs::exists(text, ignored)) return {.file = text};
  if (const TaggedName tagged = split_path_tag(text); is_folder(tagged.name))
    return {.folder = tagged.name, .tag = tagged.tag};
  if (fs::is_symlink(text, ignored)) throw missing_path(text);

  if (auto listed = listed_target(text)) return *listed;
  if (has_hub_prefix(trim(text))) return repository_target(require_repository(text));
  if (auto name = name_with_host(text)) return {.in_registry = std::move(name)};
  if (text.find("://") != std::string::npos) {
    throw Error(fmt::format("cannot fetch {}: Candor downloads only from Hugging Face and registries", quote(text)),
                "download the file and give its path, or set HF_ENDPOINT to a mirror and write OWNER/REPO");
  }
  if (split_tag(text).name.find('/') == std::string::npos) return short_name_target(text);
  const std::optional<TaggedName> wanted = parse_repository(text);
  if (!wanted) {
    // `candor list` names a conversion by its folder's path if need be, and it outlives the folder.
    const std::optional<Entry> stored = default_entry(folder_entries(text));
    if (!stored || split_path_tag(text).tag.empty()) throw missing_path(text);
    return {.folder = stored->folder, .tag = stored->tag, .stored = stored};
  }
  Target target = repository_target(*wanted);
  if (looks_like_path(std::string(trim(text))) && read_entries(repository_shelf(wanted->name)).empty()) {
    throw missing_path(text);
  }
  return target;
}

// A folder that is there may have changed, so its conversion is not taken on trust.
std::optional<LocalModel> ready(const Target& target) {
  if (!target.file.empty()) return LocalModel{.path = target.file, .name = printable(target.file.filename().string())};
  if (target.held) return local_model(target.held->open());
  if (!target.stored || !target.stored->is_present() || has_weights(target.folder)) return std::nullopt;
  return local_model(*target.stored);
}

Pulled fetch_from_registry(const Target& target, bool insecure, const Observer& observer) {
  const auto explained = [&](const Error& error) {
    if (target.unknown_name.empty()) return error;
    return Error(fmt::format("{}, and {}", unknown_name_cause(target.unknown_name), error.cause()), error.remedy());
  };
  try {
    return pull_from_registry(target.in_registry.value(), insecure, observer);
  } catch (const NotInRegistry& error) {
    throw explained(error);
  } catch (const Unreachable& error) {
    throw explained(error);
  }
}

Pulled fetch(const Target& target, WithoutHub without_hub, bool insecure, const Observer& observer) {
  if (target.in_registry) return fetch_from_registry(target, insecure, observer);
  if (!target.repository.empty()) return pull_repository({target.repository, target.tag}, without_hub, observer);
  if (!is_folder(target.folder)) throw missing_path(target.folder.string());
  return pull_folder(target.folder, target.tag, observer);
}

}  // namespace

LocalModel local_model(const Entry& entry) { return {.path = entry.gguf_paths()[0], .name = entry.full_name()}; }

LocalModel local_model(const NamedModel& model) {
  return {.path = model.path, .name = model.name, .layers = model.layers};
}

LocalModel resolve(const ModelRequest& request, const Observer& observer) {
  Target target = identify(request);
  if (auto model = ready(target)) return *model;
  if (target.stored && !target.stored->is_present()) {
    log::notice(fmt::format("the files of {} are missing or cut short; fetching it again", target.stored->full_name()));
    target.tag = target.stored->tag;
  }
  return fetch(target, WithoutHub::use_cache, request.insecure, observer).model;
}

LocalModel locate(const ModelRequest& request) {
  const Target target = identify(request);
  if (target.stored && target.stored->is_present()) return local_model(*target.stored);
  if (auto model = ready(target)) return *model;
  if (is_folder(target.folder)) {
    if (auto found = find_in_folder(target.folder, target.tag)) return found->model;
  }
  if (!target.unknown_name.empty()) throw unknown_name(target.unknown_name);
  if (!target.repository.empty() && !target.stored) {
    const auto cached = find_holding(TaggedName{target.repository, target.tag}.text());
    if (cached && cached->entry) return local_model(*cached->entry);
  }
  const std::string name =
      target.in_registry
          ? target.in_registry->text()
          : printable(
                TaggedName{target.folder.empty() ? target.repository : target.folder.string(), target.tag}.text());
  throw Error(
      fmt::format(fmt::runtime(target.stored ? "the files of {} are missing or cut short" : "{} is not stored"), name),
      fmt::format("`candor pull {}` {} it", name, target.folder.empty() ? "fetches" : "converts"));
}

Whereabouts find_whereabouts(const ModelRequest& request) {
  const Target target = identify(request);
  const bool names_repository =
      !target.repository.empty() && (!request.hf_repo.empty() || request.model.find('/') != std::string::npos);
  if (!target.repository.empty() && !ready(target)) return {.repository = {target.repository, target.tag}};
  if (!target.stored && is_folder(target.folder) && !find_in_folder(target.folder, target.tag))
    return {.unconverted_folder = {target.folder.string(), target.tag}};
  return {.repository = names_repository ? TaggedName{target.repository, target.tag} : TaggedName{},
          .local = locate(request)};
}

Pulled pull(const ModelRequest& request, const Observer& observer) {
  const Target target = identify(request);
  if (!target.file.empty()) return {*ready(target), PullOutcome::own_file};
  return fetch(target, WithoutHub::fail, request.insecure, observer);
}

Pulled pull_by_name(const std::string& name, bool insecure, const Observer& observer) {
  const std::optional<Holding> held = find_holding_exactly(name);
  if (held && held->entry) {
    if (held->entry->folder.empty()) return fetch(entry_target(*held->entry), WithoutHub::fail, insecure, observer);
    throw Error(fmt::format("{} was converted from a folder on the server", held->name),
                "`candor pull` there brings it up to date");
  }
  if (has_hub_prefix(trim(name)) || (!held && parse_repository(name))) {
    return pull_repository(require_repository(name), WithoutHub::fail, observer);
  }
  return pull_from_registry(require_ollama_name(name), insecure, observer);
}

}  // namespace candor::store
