// Call stacks as small numbers, which are called sites. It takes one for nearly every instruction.
#pragma once

#include "machine/clock.h"
#include "table.h"

#include <vector>

namespace engine {

// Gives the site of the instruction that is being issued.
struct Locator {
    virtual ~Locator() = default;
    virtual int site() = 0;
};

// For Python's frames. `Stacks` numbers each call that has not been met before.
class FrameWalker : public Locator {
public:
    int site() override
    {
        std::vector<nb::object> frames = std::move(spare_);
        PyObject* frame = Py_XNewRef(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
        for (; frame; frame = reinterpret_cast<PyObject*>(PyFrame_GetBack(as_frame(frame)))) {
            frames.push_back(nb::steal(frame));
        }
        int site = NO_SITE;
        for (; !frames.empty(); frames.pop_back()) site = on_top_of(site, frames.back());
        spare_ = std::move(frames);
        return site;
    }

private:
    static PyFrameObject* as_frame(nb::handle frame) { return reinterpret_cast<PyFrameObject*>(frame.ptr()); }

    int on_top_of(int caller, nb::handle frame)
    {
        const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(as_frame(frame))));
        const Call call{caller, reinterpret_cast<int64_t>(code.ptr()), PyFrame_GetLasti(as_frame(frame))};
        if (const auto found = sites_.find(call); found != sites_.end()) return found->second;
        codes_.push_back(code);
        const int site = nb::cast<int>(nb::find(this).attr(NAME("on_top_of"))(caller, frame));
        sites_.emplace(call, site);
        return site;
    }

    using Call = std::array<int64_t, 3>;
    Table<Call, int> sites_;
    std::vector<nb::object> codes_; // kept alive, since their addresses are keys
    std::vector<nb::object> spare_; // empty, but with room
};

} // namespace engine
