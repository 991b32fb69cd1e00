// Which runs of threads overlap another access, of which one writes. check/offline/simt/elements.py cuts them up.
#pragma once

#include "simt/integers.h"

namespace engine::simt {

// One sweep over the addresses. Spans that write or overlap a write form clusters, and all of a cluster get one size.
inline nb::object shared_pieces(nb::handle of_order, nb::handle of_lows, nb::handle of_highs, nb::handle of_steps,
                                nb::handle of_writes, nb::handle of_sizes, nb::handle of_runs)
{
    const Indices order(of_order), lows(of_lows, order.size), highs(of_highs, order.size), sizes(of_sizes);
    const Dense<int32_t, NPY_INT32> steps(of_steps, order.size);
    const Flags writes(of_writes, sizes.size), meets_itself(of_runs);
    const Elements pieces = Elements::empty(byte_type(), meets_itself.size);
    std::fill_n(pieces.data, pieces.count, 0);
    struct Span {
        int64_t row, low, high, size;
    };
    std::vector<int64_t> cluster;
    int64_t cluster_end = -1, piece = 8, written_up_to = 0;
    const auto close = [&] {
        for (const int64_t row : cluster) {
            if (row < pieces.count && (cluster.size() > 1 || meets_itself.data[row]))
                pieces.data[row] = static_cast<char>(piece);
        }
        cluster.clear(), piece = 8;
    };
    const auto keep = [&](const Span& span) {
        if (span.low >= cluster_end) close();
        cluster.push_back(span.row), cluster_end = std::max(cluster_end, span.high);
        if (span.size) piece = std::min(piece, span.size);
    };
    std::vector<Span> reads; // since the last write, and beyond all so far
    for (int64_t place = 0; place < order.size; place++) {
        const int64_t row = order.data[place], ahead = order.data[std::min(place + 16, order.size - 1)];
        if (std::min(row, ahead) < 0 || std::max(row, ahead) >= order.size) throw nb::index_error("no such span");
        __builtin_prefetch(lows.data + ahead), __builtin_prefetch(highs.data + ahead);
        __builtin_prefetch(steps.data + ahead);
        const int64_t step = steps.data[row];
        if (step < 0 || step >= sizes.size) throw nb::index_error("no such step");
        const Span span{row, lows.data[row], highs.data[row], sizes.data[step]};
        if (writes.data[step]) {
            for (const Span& read : reads) {
                if (span.low < read.high) keep(read);
            }
            reads.clear(), written_up_to = std::max(written_up_to, span.high);
        }
        span.low < written_up_to ? keep(span) : reads.push_back(span);
    }
    close();
    return pieces.array();
}

} // namespace engine::simt
