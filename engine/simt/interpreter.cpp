// Runs the operations of a block's Python functions. The threads at the earliest place go first, and as one.
// frontends/simt/python_block.py makes the frames, and does all that an operation asks for besides jumps.
#include "simt/access_watch.h"
#include "simt/operands.h"

#include <nanobind/stl/vector.h>

#include <map>

namespace engine {
namespace simt {
namespace {

// As in machine/simt/operations.py.
enum class Kind { EVALUATE = 1, BRANCH, JUMP, RETURN };

// The Python object of a frame keeps alive all that its handles name, so that the collector sees every cycle.
struct Operation {
    Kind kind;
    nb::handle expression, variable, target, live;
    int to;
    bool is_join, calls_out;
    int64_t site = RunningLanes::NO_SITE_YET;

    bool needs(nb::handle name) const { return PySet_Contains(live.ptr(), name.ptr()) == 1; }
};

struct Frame {
    Frame(const nb::list& lowered, const nb::list& expressions, const nb::dict& variables, Frame* caller, int called_at,
          std::vector<int> path)
        : variables(variables), caller(caller), called_at(called_at), path(std::move(path))
    {
        for (nb::handle each : lowered) {
            const auto number = [&](nb::handle name) { return nb::cast<int>(each.attr(name)); };
            const auto holds = [&](nb::handle name) { return nb::cast<bool>(each.attr(name)); };
            operations.push_back({static_cast<Kind>(number(NAME("kind"))), expressions[operations.size()],
                                  each.attr(NAME("variable")), each.attr(NAME("target")), each.attr(NAME("live")),
                                  number(NAME("to")), holds(NAME("is_join")), holds(NAME("calls_out"))});
        }
    }

    std::vector<Operation> operations;
    nb::handle variables;
    Frame* caller;
    int called_at;
    std::vector<int> path;
};

// The array of `function(one, other)`, lane by lane.
template <typename Function>
nb::object combined(nb::handle one, nb::handle other, const Function& function)
{
    const Flags left(one), right(other, left.size);
    const NewLanes<bool> result(left.size);
    const auto *a = reinterpret_cast<const uint8_t*>(left.data), *b = reinterpret_cast<const uint8_t*>(right.data);
    fill_lanes(reinterpret_cast<uint8_t*>(result.data), left.size, [=](int64_t at) { return function(a[at], b[at]); });
    return result.array;
}

class Interpreter {
public:
    Frame* frame = nullptr;
    int at = 0;

    Interpreter(nb::handle block, RunningLanes& lanes, AccessWatch& watch, MaskedLanes& masked_lanes)
        : block_(block), lanes_(lanes), watch_(watch), masked_lanes_(masked_lanes)
    {
    }

    bool has_threads() const { return !groups_.empty(); }

    nb::list groups() const
    {
        nb::list found;
        for (const auto& [place, each] : groups_)
            found.append(nb::make_tuple(nb::find(each.frame), each.at, each.mask));
        return found;
    }

    void wait_at(Frame& where, int operation, nb::object mask)
    {
        std::vector<int> place = where.path;
        place.push_back(operation);
        Group& group = groups_[std::move(place)];
        if (group.mask) masked_lanes_.rejoined(mask = combined(mask, group.mask, std::bit_or<>()));
        group = {&where, operation, std::move(mask)};
    }

    // The running threads come to their operation again.
    void wait_here() { wait_at(*frame, at, mask_); }

    void assign(Frame& where, nb::handle name, nb::object value)
    {
        if (name.is_none()) return;
        if (is_needed_by_others(where, name)) {
            if (const nb::object old = nb::borrow(PyDict_GetItem(where.variables.ptr(), name.ptr()))) {
                const nb::object integers = value.is(old) ? old : merge(mask_, value, old);
                value = integers.is_none() ? IMPORTED("machine.simt.thread_values", "merge")(mask_, value, old, name)
                                           : integers;
            }
        }
        if (PyDict_SetItem(where.variables.ptr(), name.ptr(), value.ptr()) < 0) throw nb::python_error();
    }

    // Until no thread can run, or other threads may be held. Returns whether any could run.
    bool run(nb::handle held)
    {
        const bool holds_any = count(held);
        bool has_run = false;
        for (bool goes_on = true; goes_on && take_earliest(holds_any ? held : nb::handle()); has_run = true)
            goes_on = run_together();
        return has_run;
    }

private:
    struct Group {
        Frame* frame = nullptr;
        int at = 0;
        nb::object mask;
    };

    bool take_earliest(nb::handle held)
    {
        for (auto each = groups_.begin(); each != groups_.end(); ++each) {
            Group& group = each->second;
            nb::object mask = held ? combined(group.mask, held, std::greater<>()) : group.mask;
            const int64_t active = count(mask);
            if (!active) continue;
            frame = group.frame, at = group.at, active_ = active;
            if (held && active < count(group.mask)) {
                group.mask = combined(group.mask, held, std::bit_and<>());
            } else {
                mask = std::move(group.mask);
                groups_.erase(each);
            }
            lanes_.activate(mask_ = std::move(mask));
            return true;
        }
        return false;
    }

    // Until the threads part, or come to where others may be waiting. Returns false if that may hold some.
    bool run_together()
    {
        do {
            Operation& operation = frame->operations.at(at);
            lanes_.known_site = &operation.site;
            if (operation.kind == Kind::JUMP) {
                const bool is_turn = operation.to <= at;
                if (is_turn) block_.attr(NAME("_turn"))(groups_.empty());
                return wait_at(*frame, operation.to, mask_), !is_turn;
            }
            if (operation.calls_out) watch_.begin_operation(is_discarded(operation));
            nb::object value = evaluate(operation);
            if (operation.kind == Kind::RETURN) return leave(std::move(value)), true;
            if (operation.kind == Kind::BRANCH) {
                if (!branch(value, operation.to)) return true;
            } else if (value.type().is(IMPORTED("machine.simt.operations", "Call"))) {
                return nb::cast<bool>(block_.attr(NAME("enter"))(value));
            } else {
                assign(*frame, operation.target, std::move(value));
                at++;
            }
        } while (groups_.empty() || !frame->operations.at(at).is_join);
        return wait_here(), true;
    }

    nb::object evaluate(const Operation& operation) const
    {
        PyObject* found =
            operation.variable.is_none() ? nullptr : PyDict_GetItem(frame->variables.ptr(), operation.variable.ptr());
        return found ? nb::borrow(found) : checked(PyObject_CallNoArgs(operation.expression.ptr()));
    }

    static bool is_discarded(const Operation& operation)
    {
        return operation.kind == Kind::EVALUATE && operation.target.is_none();
    }

    // Returns whether the threads stay together.
    bool branch(nb::handle condition, int otherwise)
    {
        if (!PyArray_CheckExact(condition.ptr())) {
            const int holds = PyObject_IsTrue(condition.ptr());
            if (holds < 0) throw nb::python_error();
            return at = holds ? at + 1 : otherwise, true;
        }
        const bool fits = PyArray_SIZE(reinterpret_cast<PyArrayObject*>(condition.ptr())) == Flags(mask_).size;
        nb::object taken = fits ? combined(mask_, condition, std::bit_and<>())
                                : IMPORTED("machine.simt.thread_values", "truth")(condition) & mask_;
        const int64_t taking = count(taken);
        if (!taking || taking == active_) return at = taking ? at + 1 : otherwise, true;
        wait_at(*frame, otherwise, combined(mask_, taken, std::bit_xor<>()));
        wait_at(*frame, at + 1, std::move(taken));
        return false;
    }

    void leave(nb::object value)
    {
        if (!frame->caller) return;
        assign(*frame->caller, frame->caller->operations.at(frame->called_at).target, std::move(value));
        wait_at(*frame->caller, frame->called_at + 1, mask_);
    }

    // Whether threads that are not running may still read a variable.
    bool is_needed_by_others(const Frame& where, nb::handle name) const
    {
        for (const auto& [place, group] : groups_) {
            if (group.frame == &where && where.operations.at(group.at).needs(name)) return true;
            const Frame* inner = group.frame;
            while (inner && inner->caller != &where) inner = inner->caller;
            if (inner && where.operations.at(inner->called_at + 1).needs(name) &&
                !name.equal(where.operations.at(inner->called_at).target)) {
                return true;
            }
        }
        return false;
    }

    nb::handle block_;
    RunningLanes& lanes_;
    AccessWatch& watch_;
    MaskedLanes& masked_lanes_;
    std::map<std::vector<int>, Group> groups_; // by place; the running threads are in none
    nb::object mask_;
    int64_t active_ = 0;
};

} // namespace
} // namespace simt

void bind_simt_interpreter(nb::module_& module)
{
    using simt::Frame, simt::Interpreter;
    module.def("either_lanes",
               [](nb::handle one, nb::handle other) { return simt::combined(one, other, std::bit_or<>()); });
    nb::class_<Frame>(module, "ThreadFrame")
        .def(nb::init<const nb::list&, const nb::list&, const nb::dict&, Frame*, int, std::vector<int>>(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
    nb::class_<Interpreter>(module, "ThreadInterpreter")
        .def(nb::init<nb::handle, simt::RunningLanes&, simt::AccessWatch&, simt::MaskedLanes&>())
        .def_prop_rw(
            "frame", [](const Interpreter& self) { return nb::find(self.frame); },
            [](Interpreter& self, Frame& frame) { self.frame = &frame; })
        .def_ro("at", &Interpreter::at)
        .def("has_threads", &Interpreter::has_threads)
        .def("groups", &Interpreter::groups)
        .def("wait_at", &Interpreter::wait_at)
        .def("wait_here", &Interpreter::wait_here)
        .def("assign", &Interpreter::assign, nb::arg(), nb::arg(), nb::arg().none())
        .def("run", &Interpreter::run);
}

} // namespace engine
