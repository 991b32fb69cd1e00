// The chip's figures, for a program's host code. A Python job reads them from `rank.chip`.
#pragma once

#ifdef __COMMSIM_PROGRAM__
#include "../../host/include/cann/platform.h"
#endif

#ifdef __COMMSIM_HOST__
#include "commsim/launches.h"

namespace commsim::host {
inline const bool has_figures = [] {
    const auto next = [](int row, int column) { return reinterpret_cast<const char*>(ask("figure", row, column)); };
    for (int row = 0; next(row, 0); row++) platform.sections[next(row, 0)][next(row, 1)] = next(row, 2);
    return true;
}();
} // namespace commsim::host
#endif
