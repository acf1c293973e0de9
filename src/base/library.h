#pragma once

#include <optional>
#include <string>
#include <vector>

namespace candor {

// A shared library that was opened at run time. It is never closed: GPU runtimes leave threads behind that run its
// code.
class Library {
 public:
  // By its path, or by a name that the system looks for. Nothing if there is no such file; one that is there and cannot
  // be loaded is an Error.
  static std::optional<Library> open(const std::string& name);

  // Throws if it has no such symbol.
  template <class Function>
  void find(const std::string& symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(address_of(symbol));
  }

  // Where the system found it.
  std::string path() const;

  // Of every library in this process, whoever loaded it.
  static std::vector<std::string> loaded_paths();

 private:
  explicit Library(void* handle) : handle_(handle) {}
  void* address_of(const std::string& symbol) const;

  void* handle_;
};

}  // namespace candor
