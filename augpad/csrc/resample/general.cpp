// The general resampling: plain loops, one output row at a time. However wide the filter is, it
// holds five rows of the source.
#include "resample/tiles.h"

namespace augpad::resampling {
namespace {

template <class Real>
Real finite_or_zero(Real value) {
  return value - value == 0 ? value : 0;
}

// Blends the lines of output `i`, as `read(to, index)` gives them. `spare` holds two lines.
template <class Real, class Read>
void blend_lines(Byte* line, Byte* spare, Index count, const Taps& taps, Index i, Read read) {
  const Real* const weights = static_cast<const Real*>(taps.weights) + i * taps.width;
  Real *const sums = reinterpret_cast<Real*>(line), *const anchors = reinterpret_cast<Real*>(spare);
  Byte* const values = spare + count * sizeof(Real);
  const Arithmetic arithmetic = sizeof(Real) == 4 ? Arithmetic::float32 : Arithmetic::float64;
  const auto add_line = pick_resample_loops().blend[static_cast<int>(arithmetic)].add_line;
  read(spare, taps.nearest[i]);
  for (Index k = 0; k < count; ++k) anchors[k] = finite_or_zero(anchors[k]), sums[k] = 0;
  for (Index tap = 0; tap < taps.count[i]; ++tap) {
    read(values, taps.first[i] + tap);
    add_line(line, values, spare, weights[tap], count);
  }
  for (Index k = 0; k < count; ++k) sums[k] += anchors[k];
}

double blend_along(const double* line, Index origin, Index step, const Taps& taps, Index i) {
  const double* const weights = static_cast<const double*>(taps.weights) + i * taps.width;
  const double anchor = finite_or_zero(line[origin + taps.nearest[i] * step]);
  double sum = 0;
  for (Index tap = 0; tap < taps.count[i]; ++tap) {
    sum += weights[tap] * (line[origin + (taps.first[i] + tap) * step] - anchor);
  }
  return anchor + sum;
}

}  // namespace

void read_row(const Job& job, const SourceTile& tile, Index row, Byte* buffer, Byte* spare) {
  const auto read = [&](Byte* to, Index slice) {
    tile.read(to, slice * job.slice_stride + row * job.src.row_stride, job.arithmetic,
              job.premultiply);
  };
  if (job.slices.width == 0) return read(buffer, 0);
  if (job.arithmetic == Arithmetic::float32) {
    return blend_lines<float>(buffer, spare, tile.elements(), job.slices, 0, read);
  }
  blend_lines<double>(buffer, spare, tile.elements(), job.slices, 0, read);
}

void resample_by_rows(const Job& job, Scratch& scratch) {
  const Index channels = job.src.channels, size = size_of(job.src.type);
  const Index span = std::max<Index>(4096, 8 * job.columns.width);  // so that tiles overlap little
  const Tiling tiling = cut_into_tiles(job, span, span);
  const TileWriter writer(job, tiling.outputs, scratch);
  const Narrow narrow = pick_cast_loops().narrower(Arithmetic::float64, job.src.type);
  const Index line_bytes = SourceTile(job.src, {0, tiling.sources}).elements() * sizeof(double);
  Byte *const line = scratch.take(line_bytes), *const spare = scratch.take(4 * line_bytes);
  Byte* const sums = scratch.take(tiling.outputs * channels * sizeof(double));
  Byte* const results = scratch.take(tiling.outputs * channels * size);
  for (Index first = 0; first < job.dst.width; first += tiling.outputs) {
    const Range columns{first, std::min(first + tiling.outputs, job.dst.width)};
    const SourceTile tile(job.src, sources(job.columns, first, columns.end));
    const Index pixels = columns.length();
    const Columns in = tile.columns(), out = writer.columns(pixels);
    for (Index y = 0; y < job.dst.height; ++y) {
      blend_lines<double>(line, spare, tile.elements(), job.rows, y, [&](Byte* to, Index row) {
        read_row(job, tile, row, to, spare + 2 * line_bytes);
      });
      for (Index x = 0; x < pixels; ++x) {
        for (Index c = 0; c < channels; ++c) {
          reinterpret_cast<double*>(sums)[x * out.pixel_step + c * out.channel_step] =
              blend_along(reinterpret_cast<double*>(line), in.origin + c * in.channel_step,
                          in.pixel_step, job.columns, first + x);
        }
      }
      if (job.premultiply) unpremultiply(sums, Arithmetic::float64, out, pixels, channels, 1);
      narrow(results, sums, pixels * channels);
      for (Index run = 0; run < writer.runs(); ++run) {
        writer.write(run, {y, y + 1}, columns, results + run * pixels * size, 0);
      }
    }
  }
}

}  // namespace augpad::resampling
