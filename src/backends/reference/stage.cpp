#include "backends/reference/stage.h"

#include <algorithm>
#include <cmath>

#include "device/host_stage.h"
#include "quant/decode.h"
#include "quant/half.h"

namespace candor::reference {
namespace {

double dot(std::span<const float> a, std::span<const float> b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += double{a[i]} * b[i];
  return sum;
}

void rms_norm(std::span<float> x, const float* scale, float epsilon) {
  const double rms = std::sqrt(dot(x, x) / static_cast<double>(x.size()) + epsilon);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(x[i] / rms * scale[i]);
}

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::silu:
      return x / (1 + std::exp(-x));
  }
  return NAN;
}

class ReferenceStage final : public HostStage {
 public:
  using HostStage::HostStage;
  std::vector<Variant> variants() const override { return {}; }

 private:
  enum class Half { keys, values };

  void run(const Op& op, const Step& step) override {
    std::visit([&](const auto& kind) { compute(kind, step); }, op);
  }

  std::span<float> row(ValueId value, std::size_t index) const {
    return {floats(value) + index * width(value), width(value)};
  }

  std::vector<float> row(WeightId weight, std::size_t index) const {
    const Tensor& tensor = plan().weights[weight].tensor;
    std::vector<float> decoded(tensor.columns());
    decode(tensor.type, {bytes(weight) + index * tensor.row_bytes(), tensor.row_bytes()}, decoded);
    return decoded;
  }

  // Output `column` of a projection, for each row of `in`.
  std::vector<double> project(const Projection& projection, std::size_t column, ValueId in, const Step& step) const {
    const std::vector<float> weights = row(projection.matrix, column);
    std::vector<double> results(rows(in, step), projection.bias ? floats(*projection.bias)[column] : 0);
    for (std::size_t r = 0; r < results.size(); ++r) results[r] += dot(weights, row(in, r));
    return results;
  }

  // A cache is [kv head][page][slot][keys, values][head_width].
  std::span<std::uint16_t> entry(CacheId id, std::size_t kv_head, const SequenceRun& run, std::size_t position,
                                 Half half) const {
    const std::size_t head_width = plan().caches[id].head_width;
    const std::size_t page = kv_head * layout().capacity.pages + run.pages[position / page_tokens];
    const std::size_t index = (page * page_tokens + position % page_tokens) * 2 + static_cast<std::size_t>(half);
    return {reinterpret_cast<std::uint16_t*>(bytes(id)) + index * head_width, head_width};
  }

  void turn(std::span<float> head, const Rope& rope, std::size_t position) const {
    for (std::size_t pair = 0; pair < rope.dimensions / 2; ++pair) {
      float& a = head[rope.pairs == RopePairs::adjacent ? 2 * pair : pair];
      float& b = head[rope.pairs == RopePairs::adjacent ? 2 * pair + 1 : pair + rope.dimensions / 2];
      const double angle = static_cast<float>(position) * floats(rope.frequencies)[pair];
      const double turned_a = a * std::cos(angle) - b * std::sin(angle);
      const double turned_b = a * std::sin(angle) + b * std::cos(angle);
      a = static_cast<float>(turned_a * rope.magnitude);
      b = static_cast<float>(turned_b * rope.magnitude);
    }
  }

  void compute(const op::Embed& op, const Step& step) const {
    for (std::size_t r = 0; r < step.tokens.size(); ++r)
      std::ranges::copy(row(op.table, step.tokens[r]), row(op.out, r).begin());
  }

  void compute(const op::SelectRows& op, const Step& step) const {
    for (std::size_t r = 0; r < step.output_rows.size(); ++r)
      std::ranges::copy(row(op.in, step.output_rows[r]), row(op.out, r).begin());
  }

  void compute(const op::RmsNorm& op, const Step& step) const {
    for (std::size_t r = 0; r < rows(op.in, step); ++r) {
      std::ranges::copy(row(op.in, r), row(op.out, r).begin());
      rms_norm(row(op.out, r), floats(op.scale), op.epsilon);
    }
  }

  void compute(const op::MatMul& op, const Step& step) const {
    std::size_t column = 0;
    for (const Projection& segment : op.segments) {
      for (std::size_t i = 0; i < plan().weights[segment.matrix].rows(); ++i, ++column) {
        const std::vector<double> results = project(segment, i, op.in, step);
        for (std::size_t r = 0; r < results.size(); ++r) {
          row(op.out, r)[column] = static_cast<float>(results[r] + (op.residual ? row(*op.residual, r)[column] : 0));
        }
      }
    }
  }

  void compute(const op::GatedMatMul& op, const Step& step) const {
    for (std::size_t column = 0; column < width(op.out); ++column) {
      const std::vector<double> gate = project(op.gate, column, op.in, step);
      const std::vector<double> up = project(op.up, column, op.in, step);
      for (std::size_t r = 0; r < gate.size(); ++r)
        row(op.out, r)[column] = static_cast<float>(activate(op.activation, gate[r]) * up[r]);
    }
  }

  void compute(const op::RopeStore& op, const Step& step) const {
    const KvCache& cache = plan().caches[op.cache];
    const std::size_t heads = width(op.out) / cache.head_width;
    for (const SequenceRun& run : step.runs) {
      for (std::size_t i = 0; i < run.rows; ++i) {
        const std::size_t position = run.first_position + i;
        const std::span<const float> in = row(op.in, run.first_row + i);
        std::vector<float> qkv(in.begin(), in.end());
        const auto head = [&](std::size_t h) { return std::span(qkv).subspan(h * cache.head_width, cache.head_width); };

        for (std::size_t h = 0; h < heads + cache.kv_heads; ++h) {
          if (op.norm)
            rms_norm(head(h), floats(h < heads ? op.norm->query_scale : op.norm->key_scale), op.norm->epsilon);
          turn(head(h), op.rope, position);
        }
        std::copy_n(qkv.begin(), width(op.out), row(op.out, run.first_row + i).begin());
        for (std::size_t h = 0; h < cache.kv_heads; ++h) {
          std::ranges::transform(head(heads + h), entry(op.cache, h, run, position, Half::keys).begin(), to_f16);
          std::ranges::transform(head(heads + cache.kv_heads + h),
                                 entry(op.cache, h, run, position, Half::values).begin(), to_f16);
        }
      }
    }
  }

  void compute(const op::Attention& op, const Step& step) const {
    const KvCache& cache = plan().caches[op.cache];
    const std::size_t heads = width(op.in) / cache.head_width;
    for (const SequenceRun& run : step.runs) {
      for (std::size_t i = 0; i < run.rows; ++i) {
        for (std::size_t h = 0; h < heads; ++h) {
          const auto head = [&](ValueId value) {
            return row(value, run.first_row + i).subspan(h * cache.head_width, cache.head_width);
          };
          attend(op, run, h / (heads / cache.kv_heads), run.first_position + i + 1, head(op.in), head(op.out));
        }
      }
    }
  }

  // One query over the first `length` positions of its sequence.
  void attend(const op::Attention& op, const SequenceRun& run, std::size_t kv_head, std::size_t length,
              std::span<const float> query, std::span<float> out) const {
    std::vector<double> scores(length);
    for (std::size_t p = 0; p < length; ++p) {
      const std::span<const std::uint16_t> key = entry(op.cache, kv_head, run, p, Half::keys);
      for (std::size_t d = 0; d < query.size(); ++d) scores[p] += double{op.scale} * query[d] * from_f16(key[d]);
    }
    const double top = *std::ranges::max_element(scores);
    double total = 0;
    std::vector<double> mixed(out.size());
    for (std::size_t p = 0; p < length; ++p) {
      const std::span<const std::uint16_t> value = entry(op.cache, kv_head, run, p, Half::values);
      const double share = std::exp(scores[p] - top);
      total += share;
      for (std::size_t d = 0; d < out.size(); ++d) mixed[d] += share * from_f16(value[d]);
    }
    for (std::size_t d = 0; d < out.size(); ++d) out[d] = static_cast<float>(mixed[d] / total);
  }
};

}  // namespace

std::unique_ptr<Stage> make_stage(const Plan& plan, const StageLayout& layout) {
  return std::make_unique<ReferenceStage>(plan, layout);
}

}  // namespace candor::reference
