#pragma once

#include <string>
#include <vector>

#include "cli/flags.h"
#include "store/resolve.h"

namespace candor::cli {

// The model of a command that takes one: its first argument, or -m, -hf and --hf-file.
class ModelFlags {
 public:
  // Before any other argument is declared.
  explicit ModelFlags(Flags& flags);

  // After parse(). When flags name the model, the first argument is not MODEL: it goes to the front of `words`, or is
  // an error for a command that takes none.
  store::ModelRequest request(std::vector<std::string>* words = nullptr) const;

  // After parse().
  bool names_one() const {
    return argument_ || !request_.model.empty() || !request_.hf_repo.empty() || !request_.hf_file.empty();
  }

 private:
  const Flags* flags_;
  std::optional<std::string> argument_;
  store::ModelRequest request_;
};

// Finds the model, and shows the progress of a download or conversion, which Ctrl-C stops cleanly.
store::LocalModel fetch_model(const store::ModelRequest& request);

}  // namespace candor::cli
