# shellcheck shell=bash
# What compiling for macOS needs on Linux. There is no linker for it here, and nothing to run the result on.
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/common.sh"

macos=$root/.tools/macos

# Zig's package has the headers of macOS's C library and of libc++. The other libraries' are as new as Homebrew's.
install_macos_headers() {
  install_program_packages
  install_packages python3-venv
  install_clang
  install_tools macos --no-deps fmt=12.2 cli11=2.7 libboost-headers=1.91 nlohmann_json=3.12 fast_float=8 \
    libcurl=8 libedit libutf8proc pcre2 openssl=3
  install_tools macos/spdlog --no-deps spdlog=1.17 # Apart, because its package asks for an older fmt.
  [[ ! -d $macos/zig ]] || return 0
  install_python_packages .ci/requirements.txt # For its pip.
  ln -sf /usr/include/{CL,spirv,vk_video,volk.h,vulkan} "$macos/include"
  "$python" -m pip install --quiet --disable-pip-version-check --target "$macos/zig" ziglang==0.17.1 </dev/null >&2
}

# macos_flags ARCHITECTURE: one a line. With the annotations, what macOS 13.3's own libc++ lacks is an error.
macos_flags() {
  local zig=$macos/zig/ziglang/lib
  printf '%s\n' "--target=$1-apple-macos13.3" -std=c++20 -nostdinc "-I$root/src" \
    -isystem{"$zig/"{libcxx/include,libcxxabi/include,include,libc/include/any-darwin-any},"$macos"{,/spdlog}/include} \
    -D_LIBCPP_HAS_{THREADS,MONOTONIC_CLOCK,TERMINAL,FILESYSTEM,RANDOM_DEVICE,LOCALIZATION,UNICODE,WIDE_CHARACTERS} \
    -D_LIBCPP_{HAS_VENDOR_AVAILABILITY_ANNOTATIONS,HAS_MUSL_LIBC=0,ABI_VERSION=1,ABI_NAMESPACE=__1,PSTL_BACKEND_SERIAL} \
    -D_LIBCPP_{HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE,ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE} \
    -DFMT_DEPRECATED_HEAVY_CORE -DSPDLOG_{COMPILED_LIB,FMT_EXTERNAL} '-DCANDOR_VERSION=""'
}
