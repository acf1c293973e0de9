#include "convert/write.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "base/log.h"
#include "base/processor.h"
#include "base/strings.h"
#include "base/thread_pool.h"
#include "convert/mix.h"
#include "formats/gguf_writer.h"
#include "quant/decode.h"
#include "quant/encode.h"

namespace candor::conversion {
namespace {

namespace fs = std::filesystem;

// A thread takes one piece at a time, small enough to stay in its cache. Both are whole blocks of every type.
constexpr std::uint64_t piece_weights = 1 << 14;
constexpr std::uint64_t batch_weights = 1 << 22;

// Weights are counted in the order of the output.
void read_weights(const Source& source, std::uint64_t first, std::span<float> weights) {
  const Tensor& tensor = source.tensor;
  const std::uint64_t head_size = source.interleaved_head_size;
  if (head_size == 0) return decode(tensor.type, tensor.data.subspan(encoded_bytes(tensor.type, first)), weights);

  const std::uint64_t row_weights = tensor.rows() * tensor.columns() / tensor.shape.back();
  while (!weights.empty()) {
    const std::uint64_t row = first / row_weights;
    const std::uint64_t column = first % row_weights;
    const std::uint64_t in_head = row % head_size;
    const std::uint64_t source_row = row - in_head + in_head / 2 + in_head % 2 * (head_size / 2);
    const std::uint64_t count = std::min<std::uint64_t>(weights.size(), row_weights - column);
    decode(tensor.type, tensor.data.subspan(encoded_bytes(tensor.type, source_row * row_weights + column)),
           weights.first(count));
    weights = weights.subspan(count);
    first += count;
  }
}

class Transcoder {
 public:
  explicit Transcoder(unsigned threads) : pool_(threads), decoded_(threads * piece_weights) {}

  // The result lasts until the next call.
  std::span<const std::byte> transcode(const Source& source, WeightType type, std::uint64_t first,
                                       std::uint64_t count) {
    const Tensor& tensor = source.tensor;
    // Quantizing again could only add error. Floats take the long way, which checks them and changes nothing.
    if (type == tensor.type && traits(type).quantized()) {
      return tensor.data.subspan(encoded_bytes(type, first), encoded_bytes(type, count));
    }
    encoded_.resize(encoded_bytes(type, count));
    try {
      pool_.for_each(divide_up(count, piece_weights), [&](std::size_t piece, unsigned thread) {
        const std::uint64_t start = piece * piece_weights;
        const auto weights =
            std::span(decoded_).subspan(thread * piece_weights, std::min(piece_weights, count - start));
        read_weights(source, first + start, weights);
        encode(type, weights, std::span(encoded_).subspan(encoded_bytes(type, start)));
      });
    } catch (const Error& error) {
      throw error.about("tensor " + quote(tensor.name));
    }
    return encoded_;
  }

 private:
  ThreadPool pool_;
  std::vector<float> decoded_;  // A piece for each thread.
  std::vector<std::byte> encoded_;
};

std::vector<Tensor> choose_types(const Metadata& metadata, std::span<const Source> sources,
                                 const Quantization& quantization, bool allow_requantize) {
  const auto is_output = [](const Source& source) { return source.tensor.name == "output.weight"; };
  const Mix mix(quantization, metadata, std::any_of(sources.begin(), sources.end(), is_output));
  std::vector<Tensor> tensors;
  std::size_t substituted = 0;
  std::set<std::string> substitutions;
  for (const Source& source : sources) {
    const Tensor& from = source.tensor;
    const WeightType type = mix.type(from);
    if (type != from.type && traits(from.type).quantized() && !allow_requantize) {
      throw Error(
          fmt::format("the model is quantized already: tensor {} is {}", quote(from.name), traits(from.type).name),
          "start from an F16 or BF16 file, for the best quality\n"
          "or pass --allow-requantize, and keep the errors of both quantizations");
    }
    if (const WeightType preferred = mix.preferred_type(from); type != preferred) {
      ++substituted;
      substitutions.insert(fmt::format("{} for {}", traits(type).name, traits(preferred).name));
    }
    tensors.push_back({from.name, type, from.shape});
  }
  if (substituted > 0) {
    log::notice(fmt::format("{} of {} tensors get a larger type, as their rows are not a whole number of blocks: {}",
                            substituted, tensors.size(), join({substitutions.begin(), substitutions.end()}, ", ")));
  }
  return tensors;
}

}  // namespace

void check_output(const fs::path& output, std::span<const fs::path> inputs) {
  std::error_code ignored;
  if (!fs::exists(output, ignored)) return;
  const std::string remedy = "choose another name for the output";
  if (!fs::is_regular_file(output, ignored)) {
    throw Error(fmt::format("{} exists and is not a regular file", output.string()), remedy);
  }
  for (const fs::path& input : inputs) {
    if (fs::equivalent(input, output, ignored)) {
      throw Error(fmt::format("writing {} would destroy the input", output.string()), remedy);
    }
  }
}

void write_model(const fs::path& output, Metadata metadata, std::span<const Source> sources,
                 const Quantization& quantization, const QuantizeOptions& options, ConvertProgress progress,
                 FunctionRef<void(std::span<const std::byte>)> release) {
  const std::vector<Tensor> tensors = choose_types(metadata, sources, quantization, options.allow_requantize);
  metadata.set_count("general.file_type", quantization.file_type);
  metadata.set_count("general.quantization_version", 2);

  std::uint64_t total_bytes = 0;
  for (const Tensor& tensor : tensors) total_bytes += tensor.rows() * tensor.row_bytes();
  std::uint64_t done_bytes = 0;
  progress(done_bytes, total_bytes);

  Transcoder transcoder(options.threads != 0 ? options.threads : usable_cores());
  write_gguf(output, metadata, tensors, [&](std::size_t index, ByteSink sink) {
    const Tensor& from = sources[index].tensor;
    const std::uint64_t weights = from.rows() * from.columns();
    for (std::uint64_t first = 0; first < weights; first += batch_weights) {
      const std::uint64_t count = std::min(batch_weights, weights - first);
      const std::span<const std::byte> bytes = transcoder.transcode(sources[index], tensors[index].type, first, count);
      sink(bytes);
      release(from.data.subspan(encoded_bytes(from.type, first), encoded_bytes(from.type, count)));
      done_bytes += bytes.size();
      progress(done_bytes, total_bytes);
    }
    // Interleaving, and the kernel's reading ahead, bring back some of what was released.
    release(from.data);
  });
}

}  // namespace candor::conversion
