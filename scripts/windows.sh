# shellcheck shell=bash
# What cross-compiling for Windows needs, on Debian 12. It fills the folder that cmake/MinGW.cmake names.
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/common.sh"

windows=$root/.tools/windows
library=$windows/Library
shipped=$library/shipped # What goes into the zip beside the program.

# Those in C serve any compiler as conda-forge has built them. Later versions of its libcurl need ICU.
install_c_libraries() {
  local package
  command -v micromamba >/dev/null || fail "micromamba is missing; it installs libcurl, OpenSSL and PCRE2 for Windows"
  micromamba create --yes --quiet --prefix "$windows" --platform win-64 --override-channels --channel conda-forge \
    libcurl=8.18 openssl=3 pcre2=10 >&2
  mkdir -p "$shipped/licences"
  cp "$library"/bin/{libcurl,libssh2,zlib,libcrypto-3-x64,pcre2-8,vcruntime140}.dll "$shipped"
  for package in libcurl libssh2 libzlib openssl pcre2 vc14_runtime; do
    cp -r "$(sed -nE 's/.*"extracted_package_dir": "(.*)".*/\1/p' "$windows/conda-meta/$package"-[0-9]*.json)/info/licenses" \
      "$shipped/licences/$package"
  done
}

# Those that are only headers are the system's own.
link_header_libraries() {
  local package
  mkdir -p "$library/share/cmake"
  ln -s /usr/include/{boost,CL,CLI,nlohmann,spirv,vk_video,volk.c,volk.h,vulkan} "$library/include"
  cp -r /usr/share/cmake/{CLI11,nlohmann_json} "$library/share/cmake"
  mkdir -p "$library/lib/any/cmake"
  cp -r /usr/lib/*/cmake/{Boost*,boost_headers*} "$library/lib/any/cmake"
  for package in libcli11-dev libvulkan-volk-dev nlohmann-json3-dev libjs-marked node-dompurify mingw-w64-common; do
    cp "/usr/share/doc/$package/copyright" "$shipped/licences/$package"
  done
}

# g++ 12.2 writes a path as UTF-8, but reads one as Latin-1 (GCC bug 95048). A copy of its header reads UTF-8.
mend_paths() {
  mkdir -p "$library/mended/bits"
  sed 's/\(struct _UCvt : std::codecvt\)<wchar_t, char, std::mbstate_t>/\1_utf8_utf16<wchar_t>/' \
    /usr/lib/gcc/x86_64-w64-mingw32/12-posix/include/c++/bits/fs_path.h >"$library/mended/bits/fs_path.h"
}

# The others are built from Debian's sources, since C++ does not link across compilers.
build_static_libraries() {
  local work=$windows/sources name
  download_from_debian bookworm "$work" source --download-only fmtlib spdlog utf8proc googletest
  for name in fmtlib spdlog utf8proc googletest; do
    mkdir "$work/$name"
    tar -xf "$work/$name"_*.orig.tar.*z -C "$work/$name" --strip-components 1
    cmake -S "$work/$name" -B "$work/$name/build" -G Ninja --toolchain "$root/cmake/MinGW.cmake" --log-level=ERROR \
      -Wno-dev --no-warn-unused-cli -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$library" -DCMAKE_CXX_STANDARD=20 \
      -DFMT_DOC=OFF -DFMT_TEST=OFF -DSPDLOG_BUILD_EXAMPLE=OFF -DSPDLOG_FMT_EXTERNAL=ON >/dev/null
    cmake --build "$work/$name/build" --target install >"$work/log" || fail "cannot build $name; see $work/log"
    [[ $name == googletest ]] || cp "$work/$name"/LICENSE* "$shipped/licences/$name"
  done
  rm -rf "$work"
}

install_windows_libraries() {
  install_program_packages
  install_packages g++-mingw-w64-x86-64-posix
  install_newer_vulkan
  [[ ! -f $library/complete ]] || return 0
  say "Gathering libraries for Windows in .tools/windows"
  rm -rf "$windows"
  install_c_libraries
  link_header_libraries
  mend_paths
  build_static_libraries
  touch "$library/complete"
}

prepare_wine() {
  install_packages wine wine64
  export WINEPREFIX=$root/.tools/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' WINEPATH=Z:$shipped LC_ALL=C.UTF-8
  [[ -d $WINEPREFIX ]] || { wineboot --init && wine winecfg -v win10 && wineserver --wait; } >&2
  # Its services would otherwise start under a test, and keep that one's output open.
  { wineserver --persistent && wineboot; } </dev/null &>/dev/null
  trap 'wineserver --kill' EXIT
}
