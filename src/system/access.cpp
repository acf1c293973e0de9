#include "system/access.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/strings.h"
#include "system/fields.h"

namespace candor::system {
namespace {

// Only the system's own groups are named: a user's bears that user's name. Nor may a name break the command it goes in.
std::optional<std::string> group_name(const Root& root, unsigned group) {
  constexpr unsigned first_user_group = 1000;
  const Reading entry = root.read_excerpt("/etc/group", [&](std::string_view text) {
    std::string kept;
    for (const std::string_view line : lines(text)) {
      const auto parts = split(line, ':');  // Name, password, number, members.
      const bool plain = std::ranges::all_of(parts[0], [](unsigned char c) { return std::isalnum(c) || c == '_'; });
      if (parts.size() < 3 || !plain || parse_number(parts[2]).value_or(first_user_group) >= first_user_group) continue;
      if (parts[0] == "render" || parts[0] == "video" || parse_number(parts[2]) == group)
        kept += fmt::format("{}:x:{}:\n", parts[0], parts[2]);
    }
    return kept;
  });
  const std::string entries = entry.text.value_or("");
  for (const std::string_view line : lines(entries)) {
    if (const auto parts = split(line, ':'); parse_number(parts[2]) == group) return std::string(parts[0]);
  }
  return std::nullopt;
}

std::string container_flags(const std::string& node) {
  if (node.starts_with("/dev/nvidia")) return "--gpus all -e NVIDIA_DRIVER_CAPABILITIES=all";
  return node.starts_with("/dev/dri") ? "--device /dev/dri" : "--device " + node;
}

Obstacle forbidden(const Root& root, const std::string& node, std::optional<unsigned> group) {
  const std::string cause = fmt::format("this user may not open {}", node);
  if (in_container(root)) {
    // A group's name means nothing across the container's wall, and rootless Podman hides its number too.
    return {cause, fmt::format("docker run {0} --group-add \"$(stat -c %g {1})\" ...\n"
                               "podman run {0} --group-add keep-groups ...",
                               container_flags(node), node)};
  }
  const auto name = group ? group_name(root, *group) : std::nullopt;
  const std::string then = "\"$USER\"   # then log out and in again";
  if (!name || name == "root") {
    return {cause,
            fmt::format("sudo chgrp render {0} && sudo chmod g+rw {0}\nsudo usermod -aG render {1}", node, then)};
  }
  return {fmt::format("{}, which belongs to the group {}", cause, *name),
          fmt::format("sudo usermod -aG {} {}", *name, then)};
}

}  // namespace

std::optional<Obstacle> node_obstacle(const Root& root, const std::string& node) {
  const auto [error, group] = root.try_device(node);
  if (!error) return std::nullopt;
  if (error == std::errc::permission_denied) return forbidden(root, node, group);
  const bool missing = error == std::errc::no_such_file_or_directory;
  const std::string pass_in = fmt::format("docker run {} ...   # or podman run", container_flags(node));
  if (missing && in_container(root)) return Obstacle{fmt::format("{} is missing in this container", node), pass_in};
  if (missing) {
    return Obstacle{fmt::format("{} is missing", node),
                    fmt::format("sudo udevadm trigger   # for a service, also set PrivateDevices=no\n{}", pass_in)};
  }
  if (error == std::errc::operation_not_permitted) {
    return Obstacle{fmt::format("the device rules of this container or service forbid {}", node),
                    in_container(root) ? pass_in : fmt::format("DeviceAllow={} rw   # in the service's unit", node)};
  }
  return Obstacle{fmt::format("{} cannot be opened: {}", node, error.message()),
                  "journalctl -k -b | grep -iE 'drm|amdgpu|nvrm'   # says why; a restart often helps"};
}

std::optional<Obstacle> find_obstacle(const Root& root, const Gpu& gpu) {
  if (gpu.driver == "nvidia") return node_obstacle(root, "/dev/nvidiactl");
  if (gpu.driver == "radeon") {
    return Obstacle{
        "the kernel drives it with radeon, which has no Vulkan",
        boot_with("amdgpu", "radeon.si_support=0 radeon.cik_support=0 amdgpu.si_support=1 amdgpu.cik_support=1")};
  }
  if (gpu.render_node) return node_obstacle(root, *gpu.render_node);
  if (gpu.driver == "vfio-pci" || gpu.driver == "pci-stub") {
    return Obstacle{fmt::format("it is kept for a virtual machine, by {}", *gpu.driver),
                    fmt::format("sudo driverctl unset-override {}", gpu.pci_address.value_or("ADDRESS"))};
  }
  const std::string cause =
      gpu.driver ? fmt::format("its kernel driver, {}, made no render node", *gpu.driver) : "no kernel driver runs it";
  if (gpu.vendor == Vendor::amd) {
    return Obstacle{cause,
                    "sudo modprobe amdgpu\n"
                    "journalctl -k -b | grep amdgpu   # look for missing firmware; do not boot with nomodeset"};
  }
  if (gpu.vendor == Vendor::nvidia) return Obstacle{cause, "sudo modprobe nvidia   # after installing NVIDIA's driver"};
  return Obstacle{cause, "journalctl -k -b | grep -i drm   # says why"};
}

std::string boot_with(std::string_view name, std::string_view options) {
  return fmt::format(
      "echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX {}\"' | sudo tee /etc/default/grub.d/{}.cfg\n"
      "sudo update-grub   # then restart",
      options, name);
}

}  // namespace candor::system
