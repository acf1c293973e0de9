# shellcheck shell=bash
# What the scripts share. Installing and building leave the working directory, standard input and standard output alone.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
python=$root/.tools/python/bin/python

# With relative paths in its keys, ccache serves every checkout.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root} CCACHE_NOHASHDIR=1

say() { echo "$*" >&2; }

fail() {
  say "error: $1"
  [[ $# -eq 1 ]] || printf '  %s\n' "${@:2}" >&2
  exit 1
}

# The names are the same on Debian 12 and 13 and Ubuntu 24.04. In "a|b", an installed b will do, and b is
# installed where there is no a.
program_packages=(
  g++ cmake ninja-build 'pkgconf|pkg-config' glslc ca-certificates
  'libboost1.81-dev|libboost1.83-dev' libcli11-dev 'libcurl4-openssl-dev|libcurl4-gnutls-dev' libedit-dev libfmt-dev libpcre2-dev libspdlog-dev
  libssl-dev libutf8proc-dev libvulkan-dev libvulkan-volk-dev nlohmann-json3-dev opencl-c-headers spirv-headers
  libjs-marked node-dompurify libvulkan1 mesa-vulkan-drivers
)

requirements=(
  'g++ 12 or later, CMake 3.25 or later, Ninja, pkg-config and glslc (shaderc);'
  'the development files of Boost 1.81 or later, CLI11, libcurl, libedit, fmt, PCRE2, spdlog, OpenSSL, utf8proc, nlohmann JSON,'
  "Vulkan and volk; Khronos's OpenCL and SPIR-V headers; marked and DOMPurify; and, to use a GPU, the Vulkan loader and a driver."
  'The tests add GoogleTest, the Vulkan validation layers, Mesa, PoCL, Chromium, and Python 3.11 or later with venv.'
)

installs_packages() { [[ -z ${CANDOR_NO_INSTALL:-} ]] && command -v apt-get >/dev/null; }

missing_packages() {
  local wanted name installed
  # dpkg-query fails on a name that it has never seen, and still lists the others.
  # shellcheck disable=SC2016,SC2068
  installed=$(dpkg-query --show --showformat ' ${db:Status-Status}:${Package} ' ${@//|/ } 2>/dev/null) || true
  for wanted; do
    for name in ${wanted//|/ }; do
      [[ $installed != *" installed:$name "* ]] || continue 2
    done
    echo "$wanted"
  done
}

# Of each "a|b", the first that apt offers, or else a.
offered_packages() {
  local wanted name
  for wanted; do
    for name in ${wanted//|/ }; do
      if [[ $wanted != *'|'* || $(LC_ALL=C apt-cache policy "$name") == *'Candidate: '[0-9]* ]]; then
        echo "$name"
        continue 2
      fi
    done
    echo "${wanted%%|*}"
  done
}

install_packages() {
  installs_packages || return 0
  local wanted missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0 -o DPkg::Lock::Timeout=300)
  mapfile -t wanted < <(missing_packages "$@")
  [[ ${#wanted[@]} -gt 0 ]] || return 0
  mapfile -t missing < <(offered_packages "${wanted[@]}")

  local remedy=(
    "as root: apt-get install --no-install-recommends ${missing[*]}"
    'or set CANDOR_NO_INSTALL=1 to build with what you have'
  )
  if [[ $(id -u) -ne 0 ]]; then
    command -v sudo >/dev/null || fail "packages are missing, and there is no sudo to install them" "${remedy[@]}"
    apt=(sudo "${apt[@]}")
  fi
  say "Installing ${missing[*]}"
  # One broken source fails the update, yet need not stop the installation. --no-remove: a package that conflicts
  # with ours is its owner's to give up.
  "${apt[@]}" update </dev/null >&2 || true
  mapfile -t missing < <(offered_packages "${wanted[@]}")
  "${apt[@]}" install --yes --no-install-recommends --no-remove "${missing[@]}" </dev/null >/dev/null ||
    fail "cannot install the packages; Debian 12 and 13 and Ubuntu 24.04 have them all" "${remedy[@]}"
}

install_program_packages() { install_packages "${program_packages[@]}"; }

install_test_packages() {
  local packages=(libgtest-dev libgmock-dev vulkan-validationlayers pocl-opencl-icd ocl-icd-libopencl1 python3-venv)
  # Debian's Chromium tests the page, and brings SwiftShader. Ubuntu has no such package, and the tests that want it skip.
  if grep -qsx ID=debian /etc/os-release; then packages+=(chromium-common chromium fonts-dejavu-core); fi
  install_packages "${program_packages[@]}" "${packages[@]}"
}

# install_tools FOLDER PACKAGE...: from conda-forge, into .tools/FOLDER.
install_tools() {
  local prefix=$root/.tools/$1 packages=("${@:2}")
  [[ $(cat "$prefix/installed" 2>/dev/null) != "${packages[*]}" ]] || return 0
  command -v micromamba >/dev/null ||
    fail "micromamba is missing; it installs ${packages[*]}" \
      "install it; scripts/build and scripts/test do without"
  say "Installing ${packages[*]} into .tools/$1"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
  echo "${packages[*]}" >"$prefix/installed"
}

# Debian 12's glslc and lavapipe predate cooperative matrices, and that lavapipe is slow to compile pipelines.
install_newer_vulkan() { install_tools vulkan shaderc=2026 mesa-lavapipe=26; }

# Debian's clang-tidy walks the standard library's headers for every file, which takes more than twice as long.
install_clang() { install_tools tidy clang-tools=22.1 clang-22=22.1; }

# download_from_debian SUITE FOLDER APT_ARGUMENT...: with lists of their own, so that neither the system's packages nor
# its sources change. Source packages are listed only for the command "source".
download_from_debian() {
  local suite=$1 work=$2 kind=deb
  [[ $3 != source ]] || kind=deb-src
  mkdir -p "$work/lists/partial"
  echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $suite main" >"$work/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::Cache=$work"
    -o "Dir::State::Lists=$work/lists" -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" "${@:3}") </dev/null >&2 || fail "cannot get ${*:4} from Debian's $suite"
}

# unpack_packages SUITE FOLDER PACKAGE...: into FOLDER/files.
unpack_packages() {
  local suite=$1 work=$2 packages=("${@:3}") package
  download_from_debian "$suite" "$work" download "${packages[@]/%//$suite}"
  for package in "$work"/*.deb; do dpkg --extract "$package" "$work/files"; done
}

# conda-forge's HIP comes without headers, and those of Debian 12 and 13 are ROCm 5's.
install_hip_headers() {
  local prefix=$root/.tools/hip-headers
  [[ ! -d $prefix/include ]] && installs_packages && grep -qsx ID=debian /etc/os-release || return 0
  say "Unpacking HIP's headers from forky into .tools/hip-headers"
  rm -rf "$prefix"
  unpack_packages forky "$prefix/download" libamdhip64-dev
  mv "$prefix/download/files/usr/include" "$prefix"
  rm -rf "$prefix/download"
}

# Installing the package would start a service.
install_haproxy() {
  local prefix=$root/.tools/haproxy
  installs_packages && grep -qsx VERSION_CODENAME=bookworm /etc/os-release || return 0
  install_packages liblua5.3-0 libopentracing-c-wrapper0
  [[ ! -f $prefix/haproxy ]] || return 0
  say "Unpacking HAProxy into .tools/haproxy"
  rm -rf "$prefix"
  unpack_packages bookworm "$prefix/download" haproxy
  mv "$prefix/download/files/usr/sbin/haproxy" "$prefix"
  rm -rf "$prefix/download"
}

# Debian 12's RADV knows neither gfx1151 nor cooperative matrices. That of its backports is unpacked into .tools/radv.
install_radv() {
  local prefix=$root/.tools/radv work
  [[ ! -f $prefix/radeon_icd.json ]] || return 0
  installs_packages && grep -qsx VERSION_CODENAME=bookworm /etc/os-release || return 0
  say "Unpacking Mesa from bookworm-backports into .tools/radv"
  work=$prefix/download
  rm -rf "$prefix"
  unpack_packages bookworm-backports "$work" mesa-vulkan-drivers libdrm2 libdrm-amdgpu1
  cp -a "$work"/files/usr/lib/*/{libvulkan_radeon.so,libdrm*} "$prefix"
  # Last, since it marks the folder as complete.
  sed -E 's|"[^"]*(libvulkan_radeon.so)"|"./\1"|' "$work"/files/usr/share/vulkan/icd.d/radeon_icd*.json >"$prefix/radeon_icd.json"
  rm -rf "$work"
}

# install_python_packages REQUIREMENTS_FILE
install_python_packages() {
  local venv=$root/.tools/python
  local installed=$venv/installed-${1//\//-}
  "$python" -c 'import pip' 2>/dev/null || python3 -m venv --clear "$venv" >&2
  cmp -s "$root/$1" "$installed" && return
  say "Installing $1 into .tools/python"
  "$python" -m pip install --quiet --disable-pip-version-check --requirement "$root/$1" </dev/null >&2
  cp "$root/$1" "$installed"
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  cmake -S "$root" --log-level=WARNING --preset "$@" </dev/null >&2 ||
    fail "cannot configure the build, which needs" "${requirements[@]}"
}

# Whether build/ is this checkout's optimised build, and not one copied from elsewhere or configured otherwise.
release_is_configured() {
  local cache=$root/build/CMakeCache.txt
  [[ -f $root/build/build.ninja ]] && grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$cache" &&
    grep -qx 'CMAKE_BUILD_TYPE:.*=Release' "$cache"
}

# build FOLDER [TARGET...]: silent when there is nothing to do.
build() {
  cmake --build "$root/$1" ${2:+--target "${@:2}"} </dev/null |
    sed -uE '/Re-checking globbed directories|^ninja: no work to do/d' >&2
}

# build_tests [CMAKE_OPTION...]
build_tests() {
  install_test_packages
  release_is_configured || set -- --fresh "$@"
  configure release -DCANDOR_TESTS=ON "$@"
  build build
}

# run_ctest FOLDER [CTEST_OPTION...]
run_ctest() { ctest --test-dir "$root/$1" --parallel 2 --timeout 900 --output-on-failure --no-tests=error "${@:2}"; }
