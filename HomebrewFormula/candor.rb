# With this repository as a tap: brew tap local/candor URL_OR_PATH && brew install --HEAD candor
class Candor < Formula
  desc "Runs language models on the GPU that you own"
  license "MIT"
  head "file://#{Pathname(__dir__).parent}", using: :git, branch: "main"

  depends_on "boost" => :build
  depends_on "cli11" => :build
  depends_on "cmake" => :build
  depends_on "fast_float" => :build
  depends_on "llvm" => :build # Apple's C++ library has std::jthread only from Xcode 26 on.
  depends_on "ninja" => :build
  depends_on "nlohmann-json" => :build
  depends_on "node" => :build
  depends_on "opencl-headers" => :build
  depends_on "pkgconf" => :build
  depends_on "shaderc" => :build
  depends_on "spirv-headers" => :build
  depends_on "vulkan-headers" => :build
  depends_on "vulkan-volk" => :build
  depends_on "fmt"
  depends_on "libedit"
  depends_on macos: :ventura
  depends_on "molten-vk"
  depends_on "openssl@3"
  depends_on "pcre2"
  depends_on "spdlog"
  depends_on "utf8proc"

  uses_from_macos "curl"

  def install
    system "npm", "install", "--prefix", ".tools/page", "--ignore-scripts", "marked@4.2.3", "dompurify@2"
    system "cmake", "--preset", "macos", "-DCMAKE_OSX_DEPLOYMENT_TARGET=#{[MacOS.full_version.to_f, 13.3].max}", *std_cmake_args
    system "cmake", "--build", "build"
    system "cmake", "--install", "build"
  end

  service do
    run [opt_bin/"candor", "serve"]
    keep_alive true
    error_log_path var/"log/candor.log"
  end

  test do
    assert_match "cpu", shell_output("#{bin}/candor devices")
  end
end
