#include "base/environment.h"

#include <cstdlib>
#include <map>

#include "base/platform.h"
#include "support/expect_error.h"
#include "support/variables.h"

namespace candor::environment {
namespace {

// Starts with none of the variables set, and puts them back afterwards.
class Environment : public testing::Test {
 protected:
  Environment() {
    for (const char* name : {"HOME", "USERPROFILE", "LOCALAPPDATA", "CANDOR_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME",
                             "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_ENDPOINT", "HF_TOKEN"}) {
      const char* value = std::getenv(name);
      original_[name] = value != nullptr ? std::optional<std::string>(value) : std::nullopt;
      set(name, "");
    }
  }

  ~Environment() override {
    for (const auto& [name, value] : original_) test::set_variable(name, value.value_or(""));
  }

  static void set(const char* name, const char* value) { test::set_variable(name, value); }

 private:
  std::map<std::string, std::optional<std::string>> original_;
};

TEST_F(Environment, EachVariableOverridesThoseBeforeIt) {
  struct Case {
    const char *name, *value, *data, *cache, *hub;
  };
  const std::vector<Case> on_windows = {
      {"USERPROFILE", "/u", "/u/AppData/Local/Candor", "/u/AppData/Local/Candor/cache", "/u/.cache/huggingface/hub"},
      {"LOCALAPPDATA", "/l", "/l/Candor", "/l/Candor/cache", "/u/.cache/huggingface/hub"},
      {"CANDOR_HOME", "~\\m", "/u/m", "/u/m/cache", "/u/.cache/huggingface/hub"},
  };
  const std::vector<Case> elsewhere = {
      {"HOME", "/u", "/u/.local/share/candor", "/u/.cache/candor", "/u/.cache/huggingface/hub"},
      {"CANDOR_HOME", "", "/u/.local/share/candor", "/u/.cache/candor", "/u/.cache/huggingface/hub"},
      {"XDG_DATA_HOME", "/d", "/d/candor", "/u/.cache/candor", "/u/.cache/huggingface/hub"},
      {"XDG_CACHE_HOME", "/c", "/d/candor", "/c/candor", "/c/huggingface/hub"},
      {"CANDOR_HOME", "/m", "/m", "/m/cache", "/c/huggingface/hub"},
      {"HF_HOME", "/h", "/m", "/m/cache", "/h/hub"},
      {"HUGGINGFACE_HUB_CACHE", "/old", "/m", "/m/cache", "/old"},
      {"HF_HUB_CACHE", "/new", "/m", "/m/cache", "/new"},
  };
  for (const Case& step : this_platform == Platform::windows ? on_windows : elsewhere) {
    set(step.name, step.value);
    EXPECT_EQ(data_folder(), step.data) << step.name;
    EXPECT_EQ(cache_folder(), step.cache) << step.name;
    EXPECT_EQ(hugging_face_cache(), step.hub) << step.name;
  }
}

TEST_F(Environment, WithoutAHomeSaysWhatToSet) {
  EXPECT_ERROR(data_folder(),
               this_platform == Platform::windows ? "set USERPROFILE or LOCALAPPDATA" : "set HOME or XDG_DATA_HOME");
}

TEST_F(Environment, ValuesFromAFileWithWindowsLineEndsAreClean) {
  EXPECT_EQ(hugging_face_endpoint(), "https://huggingface.co");
  EXPECT_EQ(hugging_face_token(), std::nullopt);
  set("HF_ENDPOINT", "https://mirror.example/\r");
  set("HF_TOKEN", "hf_abc\r");
  EXPECT_EQ(hugging_face_endpoint(), "https://mirror.example");
  EXPECT_EQ(hugging_face_token(), "hf_abc");
}

}  // namespace
}  // namespace candor::environment
