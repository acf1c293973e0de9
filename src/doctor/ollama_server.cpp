#include "doctor/ollama_server.h"

#include <curl/curl.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/units.h"

namespace candor::doctor {
namespace {

using nlohmann::json;

constexpr std::size_t max_answer_bytes = 1 * MiB;  // A model takes half a KiB.

std::size_t append(char* data, std::size_t /*size*/, std::size_t count, void* target) {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + count > max_answer_bytes) return 0;
  body.append(data, count);
  return count;
}

std::string get(const std::string& url, std::chrono::milliseconds patience) {
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  std::string body;
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl.get(), CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT_MS, static_cast<long>(patience.count()));
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
  const CURLcode code = curl_easy_perform(curl.get());
  if (code == CURLE_WRITE_ERROR) throw Error(fmt::format("its answer exceeds {}", format_bytes(max_answer_bytes)));
  if (code != CURLE_OK) throw Error(curl_easy_strerror(code));
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status != 200) throw Error(fmt::format("it answered with status {}", status));
  return body;
}

std::vector<LoadedModel> parse_models(const json& answer) {
  const json& entries = answer.at("models");
  if (!entries.is_array() && !entries.is_null()) throw Error("its answer is not Ollama's");
  std::vector<LoadedModel> models;
  for (const json& entry : entries) {
    models.push_back({.name = entry.at("name"),
                      .bytes = entry.at("size"),
                      .vram_bytes = entry.at("size_vram"),
                      .context = entry.value("context_length", std::uint64_t{0}),
                      .embeds = entry.value("/details/family"_json_pointer, std::string()).ends_with("bert")});
  }
  return models;
}

}  // namespace

OllamaServer ask_ollama(std::string url, std::chrono::milliseconds patience) {
  while (url.ends_with('/')) url.pop_back();
  const auto failed = [](std::string_view why) {
    return OllamaServer{.asked = true, .problem = fmt::format("Ollama's /api/ps cannot be read: {}", why)};
  };
  try {
    return {.asked = true, .models = parse_models(json::parse(get(url + "/api/ps", patience)))};
  } catch (const Error& error) {
    return failed(error.cause());
  } catch (const json::exception&) {
    return failed("its answer is not Ollama's");
  }
}

}  // namespace candor::doctor
